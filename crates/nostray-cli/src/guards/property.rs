//! What must hold for a state file with any bytes in it. `scripts/fuzz` and a test supply those.

use serde_json::{Value, json};

use super::name::{Name, names_in};
use super::record::{Record, State};
use super::summary::Summary;

/// Tries the bytes as a whole record, and as each field of a sound one. It signals nobody.
pub fn state_file(bytes: &[u8]) {
    check(bytes);
    let text = || String::from_utf8_lossy(bytes).into();
    let value: Value = serde_json::from_slice(bytes).unwrap_or_else(|_| text());
    for field in FIELDS {
        let mut record = sound_record();
        if let Some(place) = record.pointer_mut(field) {
            place.clone_from(&value);
        }
        check(record.to_string().as_bytes());
    }
}

const FIELDS: [&str; 12] = [
    "/id",
    "/pid_space/boot",
    "/name",
    "/project",
    "/command",
    "/began/secs",
    "/began/nanos",
    "/guard/pid",
    "/root/start",
    "/end",
    "/end/report",
    "/end/left/0/pid",
];

fn sound_record() -> Value {
    let process = json!({ "pid": std::process::id(), "start": 1, "serial": 1 });
    json!({
        "id": "../other", "pid_space": super::record::pid_space(), "name": "dev", "project": "/app",
        "command": ["make"], "began": { "secs": 1, "nanos": 0 }, "owners": [],
        "guard": process, "root": process, "end": { "report": null, "left": [process] },
    })
}

/// Returns whether the bytes are a record.
fn check(bytes: &[u8]) -> bool {
    let Some(record) = Record::parse("1", bytes) else {
        return false;
    };
    assert_eq!(record.id, "1", "a file chose its own path");
    if !record.is_of_this_boot() {
        assert!(record.state() != State::Running && record.leftovers().is_empty());
    }
    assert!(record.how_it_ended().starts_with(&record.title()));
    assert_eq!(json!(Summary::from(&record))["pid"], record.guard.pid());
    let written = json!(record).to_string();
    let again = Record::parse("1", written.as_bytes()).expect("what was written can be read");
    assert_eq!((again.guard, again.began), (record.guard, record.began));

    // A shell gets the names as completions.
    let records = [record];
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    assert!(names_in(&records, "/app").concat().chars().all(is_plain));
    let typed: Name = "dew".parse().expect("a name");
    assert!(typed.unknown(&records, "/app").contains("'dew'"));
    true
}

#[test]
fn a_cut_or_changed_record_is_skipped_or_harmless() {
    let sound = sound_record().to_string().into_bytes();
    assert!(check(&sound));
    assert!((0..sound.len()).all(|length| !check(&sound[..length])));
    for value in ["0", "4294967295", "18446744073709551615", "$(x)", "{}"] {
        state_file(value.as_bytes());
    }
}
