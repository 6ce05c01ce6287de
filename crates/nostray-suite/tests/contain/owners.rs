//! `--owner` and `--eof-wait`, as MCP clients and coding agents meet them.

use std::io::{self, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use nostray_suite::{FAILED, Guard, QUICK, TestDir, test_dir};

use crate::{contain, contained};

/// A server that never reads its input, and has started a daemon.
const UNHEEDING: &str = "shape=detached ready hang";

/// Runs [`UNHEEDING`] on this input, calls `close`, and checks that the tree is stopped for that.
#[track_caller]
fn assert_stopped_by(dir: &TestDir, input: impl Into<Stdio>, close: impl FnOnce()) {
    let options = format!("{QUICK} --owner stdin --eof-wait 50ms");
    let guard = contain(dir, &options, dir.stray(UNHEEDING));
    let guard = guard.with(|it| it.stdin(input)).start_ready();
    assert_eq!(dir.running().len(), 2);
    close();
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.report["ended_by"], "owner");
}

#[test]
fn server_saves_after_its_client_has_died() {
    // Without the option the wait is 2 s, which a loaded machine could outlast.
    let (dir, outside) = (test_dir!(), test_dir!());
    let mut client = outside.stray("say=request ready hang").bare();
    let mut client = client.stdout(Stdio::piped()).spawn().unwrap();
    let server = dir.stray("shape=detached ready read-all=input pause=150ms mark=saved");
    let options = format!("{QUICK} --owner stdin --eof-wait 1d");
    let guard = contain(&dir, &options, server).with(|it| it.stdin(client.stdout.take().unwrap()));
    let guard = guard.start_ready();
    outside.wait_ready();
    client.kill().unwrap();
    client.wait().unwrap();
    let run = guard.finish();
    run.assert_ended(0);
    assert!(dir.has("saved"));
    assert_eq!(dir.note("input"), "request\n", "the guard reads nothing");
}

#[test]
fn closed_input_leaves_the_command_time_by_default() {
    let dir = test_dir!();
    let (reader, writer) = io::pipe().unwrap();
    let server = dir.stray("ready read-all=input pause=150ms mark=saved");
    let guard = contain(&dir, "--owner stdin", server).with(|it| it.stdin(reader));
    let guard = guard.start_ready();
    let closed_at = Instant::now();
    drop(writer);
    let run = guard.finish();
    run.assert_left_nothing();
    // On a loaded machine the server may have needed the whole wait.
    assert!(dir.has("saved") || closed_at.elapsed() >= Duration::from_secs(2));
}

#[test]
fn server_that_ignores_its_closed_input_is_stopped() {
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(b"never read\n").unwrap();
    assert_stopped_by(&test_dir!(), reader, || drop(writer));
}

#[cfg(unix)]
#[test]
fn socket_whose_peer_stops_sending_counts_as_closed() {
    use std::os::fd::OwnedFd;
    let (mut client, server) = std::os::unix::net::UnixStream::pair().unwrap();
    client.write_all(b"never read\n").unwrap();
    assert_stopped_by(&test_dir!(), OwnedFd::from(server), || {
        client.shutdown(std::net::Shutdown::Write).unwrap()
    });
}

#[cfg(target_os = "linux")]
#[test]
fn closed_terminal_stops_a_command_that_ignores_the_hangup() {
    let (dir, terminal) = (test_dir!(), nostray_suite::sys::Terminal::open());
    let options = format!("{QUICK} --owner stdin --eof-wait 0");
    let guard = contain(&dir, &options, dir.stray("deaf shape=detached ready hang"));
    let guard = guard.with(|it| terminal.attach(it)).start_ready();
    drop(terminal);
    guard.finish().assert_left_nothing();
}

#[test]
fn unread_input_stops_nothing() {
    let dir = test_dir!();
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(b"first\n").unwrap();
    let server = dir.stray("ready await=go read-line=line exit=7");
    let guard = contain(&dir, "--owner stdin --eof-wait 0", server).with(|it| it.stdin(reader));
    let guard = guard.start_ready();
    dir.mark("go");
    let run = guard.finish();
    run.assert_ended(7);
    assert_eq!(run.report["ended_by"], "exit");
}

/// Wine's server can crash if a job is killed while a member is starting.
#[cfg(unix)]
#[test]
fn host_that_is_gone_before_the_guard_starts_leaves_nothing() {
    for _ in 0..40 {
        let dir = test_dir!();
        let (reader, _) = io::pipe().unwrap();
        let options = format!("{QUICK} --owner stdin --eof-wait 0");
        let guard = contain(&dir, &options, dir.stray(UNHEEDING));
        let run = guard.with(|it| it.stdin(reader)).run();
        run.assert_left_nothing();
        assert_eq!(run.report["ended_by"], "owner");
    }
}

#[test]
fn nothing_runs_for_a_named_owner_that_has_already_exited() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let mut host = outside.stray("name=host").bare().spawn().unwrap();
    let exited = outside.who("host");
    nostray_suite::wait_until("the host has exited", || !exited.is_running());
    let run = contain(
        &dir,
        &format!("--owner {}", host.id()),
        dir.stray(UNHEEDING),
    )
    .run();
    run.assert_ended(FAILED);
    assert!(!dir.has("ready"));
    host.wait().unwrap();
}

#[test]
fn input_that_nobody_can_close_is_refused() {
    let dir = test_dir!();
    let run = contain(&dir, "--owner stdin", dir.stray("ready")).run();
    run.assert_ended(FAILED);
    run.assert_says("standard input is not a pipe");
    assert!(!dir.has("ready"));
}

#[test]
fn tree_ends_with_an_agent_that_is_not_the_guards_parent() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let mut agent = outside.stray("hang").bare().spawn().unwrap();
    let options = format!("{QUICK} --owner {} --on-leak warn --known", agent.id());
    let line = contained(&dir, &options, &dir.stray(UNHEEDING));
    // This process stands for the `sh -c` in between, which survives the agent.
    let shell = Guard::new(&outside, outside.stray("call").block(&line)).start();
    dir.wait_ready();
    agent.kill().unwrap();
    agent.wait().unwrap();
    shell.finish();
    dir.assert_gone();
}
