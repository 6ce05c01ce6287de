//! No peer harms a tree by what it sends, or by what it fails to read.

use std::io::Write;
use std::os::unix::net::UnixStream;

use nostray_suite::{QUICK, Running, TestDir, test_dir, wait_until};
use serde_json::json;

use crate::host::{CONTROL, Peer};

/// A tree with an owner. It runs until the file `leave` exists.
fn start(dir: &TestDir) -> (Peer, Running<'_>) {
    let command = dir.stray("name=root print-env=NOSTRAY_SOCKET ready await=leave exit=7");
    let (mut owner, guard) = Peer::owning(dir, dir.guard(&format!("{CONTROL} {QUICK}"), command));
    owner.event("started");
    dir.wait_ready();
    (owner, guard)
}

/// A connection that does not own the tree.
fn visitor(dir: &TestDir) -> Peer {
    let address = dir.note("stdout");
    #[cfg(target_os = "linux")]
    let stream = {
        use std::os::linux::net::SocketAddrExt;
        let name = address.trim().trim_start_matches('@');
        UnixStream::connect_addr(&std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap())
    };
    #[cfg(not(target_os = "linux"))]
    let stream = UnixStream::connect(address.trim());
    Peer::new(stream.unwrap())
}

#[track_caller]
fn assert_unharmed(dir: &TestDir, mut owner: Peer, guard: Running<'_>) {
    assert_eq!(owner.state(), "running");
    dir.mark("leave");
    assert_eq!(owner.event("finished")["report"]["ended_by"], "exit");
    drop(owner);
    guard.finish().assert_ended(7);
}

#[test]
fn malformed_request_gets_an_error() {
    let dir = test_dir!();
    let (mut owner, guard) = start(&dir);
    let deep = "[".repeat(10_000);
    let lines: [&[u8]; 15] = [
        b"",
        b"\xff\0",
        b"stop",
        br#"["stop"]"#,
        br#"{"op":"stop"}"#,
        br#"{"v":2,"op":"stop"}"#,
        br#"{"v":1,"op":"explode"}"#,
        br#"{"v":1,"op":3}"#,
        br#"{"v":1,"op":"stop","grace_ms":-1}"#,
        br#"{"v":1,"op":"stop","signal":"TREM"}"#,
        br#"{"v":1,"op":"stop","signal":999}"#,
        br#"{"v":1,"op":"signal","signal":0}"#,
        br#"{"v":1,"op":"_acknowledge"}"#,
        br#"{"v":1,"op":"_stop_on","signal":"Kill","from_terminal":false,"was_ignored":false}"#,
        deep.as_bytes(),
    ];
    for peer in [&mut owner, &mut visitor(&dir)] {
        for line in lines {
            peer.stream.write_all(&[line, b"\n"].concat()).unwrap();
            let answer = peer.receive().unwrap();
            assert!(answer["error"].is_string(), "{}", line.escape_ascii());
        }
    }
    assert!(visitor(&dir).ask(json!({ "op": "detach" }))["error"].is_string());
    assert_unharmed(&dir, owner, guard);
}

#[test]
fn oversized_request_gets_one_error_and_costs_no_owner_its_tree() {
    let dir = test_dir!();
    let (mut owner, guard) = start(&dir);
    // Its end would be a request by itself.
    let line = format!(
        "{}{}\n",
        " ".repeat(1 << 20),
        json!({ "v": 1, "op": "stop" })
    );
    let mut visitor = visitor(&dir);
    assert!(visitor.stream.write_all(line.as_bytes()).is_err());
    owner.stream.write_all(line.as_bytes()).unwrap();
    assert_eq!(owner.state(), "running");
    let errors = owner.traffic.iter().filter_map(|it| it["error"].as_str());
    assert_eq!(
        Vec::from_iter(errors),
        ["a request may have 65536 bytes at most"]
    );
    assert_unharmed(&dir, owner, guard);
}

#[test]
fn slow_peers_hold_up_nobody() {
    let dir = test_dir!();
    let (owner, guard) = start(&dir);
    let mut unfinished = visitor(&dir);
    write!(unfinished.stream, r#"{{"v":1,"op":"stop"}}"#).unwrap();
    let mut unread = visitor(&dir);
    unread.stream.set_nonblocking(true).unwrap();
    let request = format!(
        "{}\n",
        json!({ "v": 1, "op": "status", "id": "x".repeat(10_000) })
    );
    wait_until("the guard takes no more requests", || {
        (0..100).any(|_| unread.stream.write_all(request.as_bytes()).is_err())
    });
    // A request without its line feed does not count, even when the connection ends.
    unfinished
        .stream
        .shutdown(std::net::Shutdown::Write)
        .unwrap();
    assert_eq!(unfinished.receive(), None);
    let _silent = visitor(&dir);
    assert_unharmed(&dir, owner, guard);
}

#[cfg(target_os = "linux")]
#[test]
fn another_user_is_turned_away() {
    use nostray_suite::sys::sandbox::{CAP_SETUID, is_root_with};
    const ASK_TO_STOP: &str = r#"
import contextlib, os, socket, sys
os.setuid(65533)
guard = socket.socket(socket.AF_UNIX)
guard.connect(sys.argv[1].replace("@", "\0", 1))
with contextlib.suppress(BrokenPipeError):
    guard.sendall(b'{"v":1,"op":"stop"}\n')
print(guard.recv(1000).decode())
"#;
    nostray_suite::needs!("python3", "-c", "");
    nostray_suite::requires!(is_root_with(&[CAP_SETUID]), "root, to be another user");
    let dir = test_dir!();
    let (owner, guard) = start(&dir);
    let stranger = dir.program("python3").word("-c").word(ASK_TO_STOP);
    let heard = stranger
        .word(dir.note("stdout").trim())
        .bare()
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&heard.stdout).contains("only the user who started the guard"));
    assert_unharmed(&dir, owner, guard);
}
