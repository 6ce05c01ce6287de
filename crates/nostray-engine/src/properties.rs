//! What must hold of each parser for any bytes. The tests below feed these from a seed, and the
//! targets in `fuzz/` from a fuzzer.

use std::time::Duration;

use crate::os::parsers::proc_records::{Stat, line_after, sockets_in, split_arguments};
use crate::os::parsers::quoting::{batch_line, program_line, split};
use crate::protocol::launcher::{Event, Launch};
use crate::protocol::{
    LineBuffer, Request, control, decode, encode, encode_request, parse_request, scope,
};
use crate::text::escape;
use crate::text::parse_duration;

/// Nothing panics, and whatever a process calls itself, its record reads the same.
pub fn proc_records(bytes: &[u8]) {
    let _ = (
        Stat::parse(bytes),
        sockets_in(bytes, "0A"),
        line_after(bytes, "Pid:"),
    );

    let fields: Vec<String> = (4..=52).map(|column| column.to_string()).collect();
    let record = [b"7 (", bytes, b") S ", fields.join(" ").as_bytes(), b"\n"].concat();
    let stat = Stat::parse(&record).expect("a name cannot break the record");
    assert_eq!(stat.name, String::from_utf8_lossy(bytes));
    assert_eq!((stat.state, stat.ppid, stat.threads), (b'S', 4, 20));
    assert_eq!(
        (stat.start_ticks, stat.resident_pages, stat.code),
        (22, 24, 26..27)
    );

    let joined = split_arguments(bytes).join("\0");
    assert_eq!(
        joined.trim_end_matches('\0'),
        String::from_utf8_lossy(bytes).trim_end_matches('\0')
    );
}

/// Only zero reads as zero, units scale, and an error is one harmless line.
pub fn durations(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match parse_duration(&text) {
        Ok(duration) => {
            let number: f64 = text
                .trim_end_matches(['m', 's', 'h', 'd'])
                .parse()
                .expect("a number and a unit");
            assert_eq!(duration.is_zero(), number == 0.0);
        }
        Err(error) => assert_eq!(escape(&error.to_string()), error.to_string()),
    }
    let number = bytes
        .iter()
        .take(3)
        .fold(0, |number, &byte| number << 8 | u64::from(byte));
    for (unit, millis) in [
        ("ms", 1),
        ("", 1000),
        ("s", 1000),
        ("m", 60_000),
        ("h", 3_600_000),
    ] {
        let parsed = parse_duration(&format!("{number}{unit}")).expect("a whole number");
        assert!(parsed.abs_diff(Duration::from_millis(number * millis)) <= Duration::from_nanos(1));
    }
}

/// Nothing panics, any name arrives whole, and any text stays on its line.
pub fn protocol(bytes: &[u8]) {
    let _ = (
        parse_request(bytes),
        decode::<Event>(bytes),
        decode::<Launch>(bytes),
    );
    let mut lines = LineBuffer::default();
    bytes.chunks(3).for_each(|chunk| lines.push(chunk));
    let mut expected = Vec::from_iter(bytes.split(|&byte| byte == b'\n'));
    expected.pop();
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| lines.pop())), expected);

    let name = String::from_utf8_lossy(bytes);
    let line = encode(
        &serde_json::json!({ "v": 1, "id": name, "op": "begin", "name": name, "later": [name] }),
    );
    let (id, Ok(Request::Scope(scope::Request::Begin(begin)))) = parse_request(&line) else {
        panic!("the request was refused")
    };
    assert!(id == *name && begin.name == name && begin.is_test() && !line.contains(&b'\n'));

    let error = std::io::Error::other(name.to_string());
    let Ok(Event::CommandFailed(failure)) = decode(&encode(&Event::CommandFailed(error.into())))
    else {
        panic!("the event was lost")
    };
    assert_eq!(std::io::Error::from(failure).to_string(), name);
}

/// A control request means the same when it is written out again, and one that is refused keeps its
/// `id`. The bytes are tried as a line, and as the further keys of each kind of request.
pub fn control(bytes: &[u8]) {
    let starts = ["status", "processes", "signal", "stop", "wait", "detach"]
        .map(|op| format!(r#"{{"v":1,"id":7,"op":"{op}""#));
    let lines = starts.map(|start| [start.as_bytes(), bytes, b"}"].concat());
    for line in lines.iter().map(Vec::as_slice).chain([bytes]) {
        let (id, parsed) = parse_request(line);
        let json = decode::<serde_json::Value>(line).unwrap_or_default();
        assert_eq!(id, json["id"]);
        if let Ok(Request::Control(request)) = parsed {
            let written = encode_request(7, &request);
            let (_, Ok(Request::Control(again))) = parse_request(&written) else {
                panic!("the request was refused")
            };
            assert_eq!(format!("{request:?}"), format!("{again:?}"));
            assert!(json["v"] == 1 && !written.contains(&b'\n'));
            if let control::Request::Stop(stop) = request {
                assert_eq!(stop.grace_ms, json["grace_ms"].as_u64());
                assert_eq!(stop.eof_wait_ms, json["eof_wait_ms"].as_u64());
            }
        }
    }

    // However the stream is cut up, skipping a line loses that line and no other.
    let mut lines = LineBuffer::default();
    let (before, after) = bytes.split_at(bytes.len() / 2);
    lines.push(before);
    lines.skip_line();
    after.chunks(3).for_each(|chunk| lines.push(chunk));
    let mut expected = Vec::from_iter(bytes.split(|&byte| byte == b'\n').skip(1));
    expected.pop();
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| lines.pop())), expected);
}

/// Arguments, separated by the byte 1, come back from a Windows command line as they went in, and
/// `cmd.exe` meets no operator outside quotes.
pub fn windows_quoting(bytes: &[u8]) {
    let widen = |word: &[u8]| {
        word.iter()
            .map(|&byte| u16::from(byte))
            .collect::<Vec<u16>>()
    };
    let _ = split(&widen(bytes));
    let words: Vec<Vec<u16>> = bytes.split(|&byte| byte == 1).map(widen).collect();
    if let Ok(line) = program_line(&words[0], &words[1..], &[]) {
        assert_eq!(split(&line), words);
    }
    if let Ok(line) = batch_line(&words[0], &words[1..], &[]) {
        let line = String::from_utf16_lossy(&line);
        let (_, command) = line.split_once('"').expect("the command is in quotes");
        let mut unquoted = command.split('"').step_by(2);
        assert!(!unquoted.any(|text| text.contains(['&', '|', '<', '>', '^', '(', ')', '%', '!'])));
        assert!(!line.contains(['\r', '\n', '\0']) && !line.replace("%%cd:~,%", "").contains('%'));
    }
}

#[cfg(test)]
mod tests {
    /// Joins pieces that mean something to the parser, with a random byte here and there.
    fn holds(property: fn(&[u8]), pieces: &[&str]) {
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut bytes = Vec::new();
            for _ in 0..rng.usize(..1 << (seed % 6)) {
                match pieces.get(rng.usize(..=pieces.len())) {
                    Some(piece) => bytes.extend(piece.bytes()),
                    None => bytes.push(rng.u8(..)),
                }
            }
            let held = std::panic::catch_unwind(|| property(&bytes)).is_ok();
            assert!(held, "for the bytes {}", bytes.escape_ascii());
        }
    }

    #[test]
    fn proc_records() {
        holds(
            super::proc_records,
            &[
                "(",
                ")",
                ") ",
                " ",
                "Z",
                "1 ",
                "-1 ",
                "\n",
                "\0",
                "0A ",
                "0100007F:1F90 ",
                "Pid:",
            ],
        );
    }

    #[test]
    fn durations() {
        holds(
            super::durations,
            &[
                "0",
                "1",
                "99999999999",
                ".",
                "-",
                "+",
                "e",
                "ms",
                "s",
                "m",
                "d",
                "inf",
                "\x1b",
            ],
        );
    }

    #[test]
    fn protocol() {
        let pieces = [
            "{",
            "}",
            "[",
            ",",
            "\n",
            "\\",
            "\"",
            "\"v\":1",
            "\"op\":\"end\"",
            "\"scope\":",
            "-1",
            "1e999",
            "\"Detached\"",
        ];
        holds(super::protocol, &pieces);
    }

    #[test]
    fn control() {
        let pieces = [
            r#","grace_ms":1"#,
            r#","eof_wait_ms":18446744073709551615"#,
            r#","grace_ms":-1"#,
            r#","signal":15"#,
            r#","signal":"TERM\n""#,
            r#","signal":null"#,
            r#","id":[{}]"#,
            r#","v":2"#,
            r#","op":"_forward""#,
            r#","later":"#,
            "0",
            ".5",
            "\n",
        ];
        holds(super::control, &pieces);
    }

    #[test]
    fn windows_quoting() {
        holds(
            super::windows_quoting,
            &[
                "\x01", "\x01", "\"", "\\", " ", "\t", "a", "%", "&", "^", "!", "(", "\n",
            ],
        );
    }
}
