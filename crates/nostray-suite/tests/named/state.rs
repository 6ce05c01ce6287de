//! The records of guards: what they keep, and what happens when they are wrong.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use nostray_suite::{FAILED, UNCONFIRMED, test_dir};

use crate::*;

pub fn only_record(dir: &TestDir) -> (PathBuf, Value) {
    let mut files = state_files(dir);
    files.retain(|path| path.extension().unwrap() == "json");
    assert_eq!(files.len(), 1);
    let record = serde_json::from_slice(&fs::read(&files[0]).unwrap()).unwrap();
    (files.remove(0), record)
}

#[test]
fn an_unnamed_guard_is_listed_with_its_secrets_masked_and_leaves_no_file() {
    let dir = test_dir!();
    assert!(guards(&dir).is_empty());
    let fixture = dir.stray("set=TOKEN=hunter2hunter2 ready await=go");
    let guard = running(
        &dir,
        around(
            &dir,
            "run",
            &fixture.words("print-args [ --password hunter3hunter3 ]"),
        ),
    );
    let listed = &guards(&dir)[0];
    assert!(listed["name"].is_null() && listed["pid"] == guard.pid());
    assert!(!format!("{listed}{}", only_record(&dir).1).contains("hunter3"));
    dir.mark("go");
    guard.finish().assert_ended(0);
    assert!(state_files(&dir).is_empty());
}

#[test]
fn a_spared_process_is_remembered_for_as_long_as_it_runs() {
    let dir = test_dir!();
    let fixture = dir.stray("detach [ name=kept tag=kept hang ]");
    let guard = Guard::new(&dir, around(&dir, "run --spare tag=kept", &fixture));
    assert_eq!(guard.env(STATE, dir.as_path()).run().code(), 0);
    assert!(guards(&dir).is_empty());
    let kept = dir.who("kept").pid;
    assert_eq!(only_record(&dir).1["end"]["left"][0]["pid"], kept);
    nostray(&dir, &format!("stop --grace 50ms {kept}")).passed();
    assert!(guards(&dir).is_empty());
    assert!(state_files(&dir).is_empty());
}

#[test]
fn a_run_whose_state_cannot_be_written_still_runs() {
    let dir = test_dir!();
    dir.mark("file");
    let attempt = |arguments| {
        let line = around(&dir, arguments, &dir.stray("exit=3"));
        Answer::of(command(&dir, &line).env(STATE, dir.path("file")))
    };
    let unnamed = attempt("run");
    assert_eq!((unnamed.code, &*unnamed.stderr), (Some(3), ""));
    attempt("run --name dev").assert_failed(3, "running without the name");
    attempt("start --name dev --owner none").assert_failed(FAILED, STATE);
}

#[test]
fn damaged_records_are_skipped_and_only_our_old_files_are_removed() {
    let dir = test_dir!();
    start(&dir, "--name old", "say=bye").passed();
    nostray(&dir, "wait old").passed();
    let folder = state_folder(&dir);
    for (name, text) in [
        ("guard-1.json", "{\"na"),
        ("guard-2.json", ""),
        ("notes.txt", "mine"),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    assert!(guards(&dir).is_empty());
    assert!(nostray(&dir, "logs old").passed().stdout.contains("bye"));

    start_server(&dir);
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 24 * 60 * 60);
    for path in state_files(&dir) {
        let file = File::options().write(true).open(path).unwrap();
        file.set_modified(long_ago).unwrap();
    }
    assert_eq!(guards(&dir).len(), 1);
    assert_eq!(only_record(&dir).1["name"], "dev");
    assert!(folder.join("notes.txt").exists());
    nostray(&dir, "stop dev").passed();
}

/// The record of a running guard is made to say what it would if a stranger had its pids.
#[test]
fn a_record_from_another_boot_or_with_recycled_pids_stops_nobody() {
    let dir = test_dir!();
    start_server(&dir);
    let (path, record) = only_record(&dir);
    let (mut rebooted, mut recycled) = (record.clone(), record.clone());
    rebooted["pid_space"]["boot"] = "earlier".into();
    for process in ["guard", "keeper", "root", "logger"] {
        recycled[process]["start"] = 1.into();
        recycled[process]["serial"] = 1.into();
    }
    for (changed, code, text) in [
        (rebooted, 0, "restarted"),
        (recycled, UNCONFIRMED, "without a report"),
    ] {
        fs::write(&path, changed.to_string()).unwrap();
        assert!(guards(&dir).is_empty());
        nostray(&dir, "stop dev").assert_failed(code, text);
        dir.assert_only_running(&["server", "daemon"]);
    }
    fs::write(&path, record.to_string()).unwrap();
    nostray(&dir, "stop dev").passed();
    dir.assert_gone();
}

#[test]
fn a_record_with_the_address_of_another_guard_does_not_stop_that_one() {
    let (dir, other) = (test_dir!(), test_dir!());
    for dir in [&dir, &other] {
        start_server(dir);
    }
    let (path, mut record) = only_record(&dir);
    record["address"] = only_record(&other).1["address"].clone();
    fs::write(path, record.to_string()).unwrap();
    let answer = nostray(&dir, "stop dev --grace 50ms");
    assert!(answer.stderr.contains("another process has its socket"));
    other.assert_only_running(&["server", "daemon"]);
    nostray(&other, "stop dev").passed();
}

#[test]
fn a_chosen_folder_that_is_missing_is_created() {
    let dir = test_dir!();
    let line = dir
        .nostray("run --name dev --")
        .word(&dir.stray("").argv()[0]);
    Answer::of(command(&dir, &line).env(STATE, dir.path("new/state"))).passed();
    assert!(dir.has("new/state"));
}
