//! `output` ends with the root, not with the pipes.

use nostray::{Stdio, Stream};
use nostray_suite::{skip_unless, sys, test_dir};

#[test]
fn both_streams_are_captured_with_the_status() {
    let dir = test_dir!();
    let output = dir
        .stray("say=out complain=err exit=7")
        .command()
        .output()
        .unwrap();
    assert_eq!(
        (&output.stdout[..], &output.stderr[..]),
        (&b"out\n"[..], &b"err\n"[..])
    );
    assert_eq!(output.outcome.status.unwrap().code(), Some(7));
}

#[test]
fn more_than_a_pipe_holds_does_not_deadlock() {
    let dir = test_dir!();
    let output = dir
        .stray("flood=1000000 flood=1000000")
        .command()
        .output()
        .unwrap();
    assert_eq!(
        (output.stdout.len(), output.stderr.len()),
        (2_000_000, 2_000_000)
    );
}

#[test]
fn leak_that_holds_the_pipes_cannot_hang_it() {
    let dir = test_dir!();
    let output = dir
        .stray("spawn [ say=leak deaf hang ] say=root")
        .command()
        .output()
        .unwrap();
    dir.assert_gone();
    assert_eq!(output.stdout, b"leak\nroot\n");
    let leak = output.outcome.leaks().next().unwrap();
    assert!(
        !sys::HAS_SIGNALS || leak.holds == [Stream::Stdout, Stream::Stderr],
        "{leak:?}"
    );
}

#[test]
fn last_words_of_a_leak_are_kept() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    let mut command = dir.stray("spawn [ await-term flood=500000 ]").command();
    assert_eq!(
        command
            .grace(nostray_suite::FOREVER)
            .output()
            .unwrap()
            .stdout
            .len(),
        500_000
    );
}

#[test]
fn spared_holder_cannot_hang_it() {
    let dir = test_dir!();
    let output = dir
        .stray("spawn [ name=daemon tag=shared hang ] say=root")
        .command()
        .spare("tag=shared")
        .output();
    skip_unless!(
        sys::HAS_SIGNALS || output.is_ok(),
        "this system cannot spare"
    );
    dir.assert_only_running(&["daemon"]);
    assert_eq!(output.unwrap().stdout, b"root\n");
}

#[test]
fn tree_gives_what_was_piped() {
    let dir = test_dir!();
    let mut command = dir.stray("read-all=input say=out complain=err").command();
    let output = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
        .output()
        .unwrap();
    assert_eq!(
        (&output.stdout[..], &output.stderr[..]),
        (&b"out\n"[..], &b""[..])
    );
}
