//! The command has the caller's descriptors, and the guard keeps none of them.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};

use nostray_suite::{Guard, LEAKED, QUICK, sys, test_dir, wait_until};

/// The descriptors of a root that was started this way, first unguarded and then guarded.
fn bare_and_guarded(prepare: impl Fn(&mut Command) -> &mut Command) -> [Vec<u32>; 2] {
    [false, true].map(|guarded| {
        let dir = test_dir!();
        let script = dir.stray("name=root ready hang");
        let guard = if guarded {
            dir.guard(QUICK, script)
        } else {
            Guard::new(&dir, script)
        };
        let _running = guard.with(&prepare).start_ready();
        sys::numbered(&format!("/proc/{}/fd", dir.who("root").pid))
    })
}

#[test]
fn extra_descriptor_is_passed_and_none_is_added() {
    let (jobserver, _writer) = io::pipe().unwrap();
    let [bare, guarded] =
        bare_and_guarded(|command| sys::inheriting(command, jobserver.as_raw_fd()));
    assert!(bare.contains(&(jobserver.as_raw_fd() as u32)));
    assert_eq!(guarded, bare);
}

#[test]
fn library_adds_no_descriptor() {
    let dir = test_dir!();
    let _host = Guard::new(
        &dir,
        dir.stray("spawn [ name=bare hang ] own [ name=owned hang ] ready hang"),
    )
    .start_ready();
    let [bare, owned] =
        ["bare", "owned"].map(|name| sys::numbered(&format!("/proc/{}/fd", dir.who(name).pid)));
    assert!(owned.len() <= bare.len(), "{owned:?} against {bare:?}");
}

#[test]
fn run_works_with_a_standard_stream_closed() {
    for stream in 0..3 {
        let dir = test_dir!();
        let run = dir
            .guard(QUICK, dir.stray("shape=daemon"))
            .with(|command| sys::closing(command, stream))
            .run();
        run.assert_ended(LEAKED);
        assert_eq!(run.report["tree"], "confirmed");
    }
}

#[test]
fn closed_stdout_is_seen_at_once() {
    let dir = test_dir!();
    let mut guard = dir
        .guard(QUICK, dir.stray("name=root close=1 hang"))
        .with(|c| c.stdout(Stdio::piped()))
        .start();
    assert_eq!(
        io::read_to_string(guard.child.stdout.take().unwrap()).unwrap(),
        ""
    );
    dir.assert_only_running(&["root"]);
}

#[test]
fn closed_stdin_is_seen_at_once() {
    let dir = test_dir!();
    let mut guard = dir
        .guard(QUICK, dir.stray("name=root close=0 ready hang"))
        .with(|c| c.stdin(Stdio::piped()))
        .start_ready();
    let mut input = guard.child.stdin.take().unwrap();
    wait_until("nobody holds the other end", || {
        input.write_all(b"x").is_err()
    });
    dir.assert_only_running(&["root"]);
}

#[test]
fn closed_extra_descriptor_is_seen_at_once() {
    let dir = test_dir!();
    let (reader, writer) = io::pipe().unwrap();
    let script = dir.stray(&format!("name=root close={} hang", writer.as_raw_fd()));
    let _guard = dir
        .guard(QUICK, script)
        .with(|command| sys::inheriting(command, writer.as_raw_fd()))
        .start();
    drop(writer);
    assert_eq!(io::read_to_string(reader).unwrap(), "");
    dir.assert_only_running(&["root"]);
}

#[test]
fn more_members_than_descriptors() {
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("wide=100"))
        .with(|command| sys::with_descriptor_limit(command, 32))
        .run();
    run.assert_ended(LEAKED);
    assert_eq!(
        (run.processes().len(), &run.report["tree"]),
        (100, &"confirmed".into())
    );
}

#[test]
fn closed_standard_stream_stays_closed() {
    for stream in [0, 2] {
        let dir = test_dir!();
        // Not the fixture, whose runtime would reopen it.
        let probe = dir.program("ls").word("/proc/self/fd");
        let [bare, guarded] = [probe.clone(), dir.guarded("", &probe)].map(|line| {
            Guard::new(&dir, line)
                .with(|command| sys::closing(command, stream))
                .run()
                .stdout
        });
        assert!(!bare.is_empty());
        assert_eq!(guarded, bare);
    }
}

#[test]
fn resource_limits_are_inherited() {
    let dir = test_dir!();
    let probe = dir.program("cat").word("/proc/self/limits");
    let [bare, guarded] =
        [probe.clone(), dir.guarded("", &probe)].map(|line| Guard::new(&dir, line).run().stdout);
    assert!(bare.contains("Max open files"));
    assert_eq!(guarded, bare);
}

#[test]
fn guard_with_hardly_any_descriptors_stops_or_says_that_it_cannot() {
    for limit in 8..20 {
        let dir = test_dir!();
        let guard = dir.guard(QUICK, dir.stray("fork [ own-session fork [ hang ] hang ]"));
        let run = guard
            .with(|command| sys::with_descriptor_limit(command, limit))
            .run();
        if run.report["tree"] == "unguarded" {
            run.assert_says("unguarded");
        } else {
            run.assert_ended(LEAKED);
        }
    }
}
