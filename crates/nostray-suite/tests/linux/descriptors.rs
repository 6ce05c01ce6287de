//! The command has the caller's descriptors, and the guard keeps none of them.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};

use nostray_suite::{Guard, LEAKED, QUICK, stage, sys, wait_until};

/// The descriptors of a root that was started this way, first unguarded and then guarded.
fn bare_and_guarded(prepare: impl Fn(&mut Command) -> &mut Command) -> [Vec<u32>; 2] {
    [false, true].map(|guarded| {
        let stage = stage!();
        let script = stage.stray("name=root ready hang");
        let guard = if guarded {
            stage.guard(QUICK, script)
        } else {
            Guard::new(&stage, script)
        };
        let _running = guard.with(&prepare).start_ready();
        sys::numbered(&format!("/proc/{}/fd", stage.who("root").pid))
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
    let stage = stage!();
    let _host = Guard::new(
        &stage,
        stage.stray("spawn [ name=bare hang ] own [ name=owned hang ] ready hang"),
    )
    .start_ready();
    let [bare, owned] =
        ["bare", "owned"].map(|name| sys::numbered(&format!("/proc/{}/fd", stage.who(name).pid)));
    assert!(owned.len() <= bare.len(), "{owned:?} against {bare:?}");
}

#[test]
fn run_works_with_a_standard_stream_closed() {
    for stream in 0..3 {
        let stage = stage!();
        let run = stage
            .guard(QUICK, stage.stray("shape=daemon"))
            .with(|command| sys::closing(command, stream))
            .run();
        run.assert_ended(LEAKED);
        assert_eq!(run.report["tree"], "confirmed");
    }
}

#[test]
fn closed_stdout_is_seen_at_once() {
    let stage = stage!();
    let mut guard = stage
        .guard(QUICK, stage.stray("name=root close=1 hang"))
        .with(|c| c.stdout(Stdio::piped()))
        .start();
    assert_eq!(
        io::read_to_string(guard.child.stdout.take().unwrap()).unwrap(),
        ""
    );
    stage.assert_only_running(&["root"]);
}

#[test]
fn closed_stdin_is_seen_at_once() {
    let stage = stage!();
    let mut guard = stage
        .guard(QUICK, stage.stray("name=root close=0 ready hang"))
        .with(|c| c.stdin(Stdio::piped()))
        .start_ready();
    let mut input = guard.child.stdin.take().unwrap();
    wait_until("nobody holds the other end", || {
        input.write_all(b"x").is_err()
    });
    stage.assert_only_running(&["root"]);
}

#[test]
fn closed_extra_descriptor_is_seen_at_once() {
    let stage = stage!();
    let (reader, writer) = io::pipe().unwrap();
    let script = stage.stray(&format!("name=root close={} hang", writer.as_raw_fd()));
    let _guard = stage
        .guard(QUICK, script)
        .with(|command| sys::inheriting(command, writer.as_raw_fd()))
        .start();
    drop(writer);
    assert_eq!(io::read_to_string(reader).unwrap(), "");
    stage.assert_only_running(&["root"]);
}

#[test]
fn more_members_than_descriptors() {
    let stage = stage!();
    let run = stage
        .guard(QUICK, stage.stray("wide=100"))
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
        let stage = stage!();
        // Not the fixture, whose runtime would reopen it.
        let probe = stage.program("ls").word("/proc/self/fd");
        let [bare, guarded] = [probe.clone(), stage.guarded("", &probe)].map(|line| {
            Guard::new(&stage, line)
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
    let stage = stage!();
    let probe = stage.program("cat").word("/proc/self/limits");
    let [bare, guarded] = [probe.clone(), stage.guarded("", &probe)]
        .map(|line| Guard::new(&stage, line).run().stdout);
    assert!(bare.contains("Max open files"));
    assert_eq!(guarded, bare);
}

#[test]
fn guard_with_hardly_any_descriptors_reclaims_or_says_that_it_cannot() {
    for limit in 8..20 {
        let stage = stage!();
        let guard = stage.guard(
            QUICK,
            stage.stray("fork [ own-session fork [ hang ] hang ]"),
        );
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
