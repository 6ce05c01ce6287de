//! The library leaves its host as it found it. The host is a fixture, so that other tests do not blur the picture.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nostray_suite::{Guard, stage, sys, wait_until};

#[derive(Debug, PartialEq)]
struct Footprint {
    signals: Vec<String>,
    descriptors: Vec<u32>,
    threads: u32,
    children: Vec<u32>,
}

impl Footprint {
    fn of(host: u32) -> Self {
        Self {
            signals: sys::status_lines(host, &["SigBlk", "SigIgn", "SigCgt"]),
            descriptors: sys::numbered(&format!("/proc/{host}/fd")),
            threads: sys::stat(host).unwrap().threads,
            children: sys::children_of(host),
        }
    }
}

#[track_caller]
fn assert_no_trace_of(steps: &str) {
    let stage = stage!();
    // glibc installs a handler of its own with the first thread, so one runs beforehand.
    let script = stage.stray(&format!("thread [ ] ready await=go {steps} say=done hang"));
    let mut host = Guard::new(&stage, script)
        .with(|command| command.stdout(Stdio::piped()))
        .start_ready();
    // A joined thread is still listed for a moment.
    let one_thread = |host| {
        wait_until("the host has one thread", || {
            sys::stat(host).unwrap().threads == 1
        })
    };
    one_thread(host.pid());
    let before = Footprint::of(host.pid());
    stage.mark("go");
    let said = BufReader::new(host.child.stdout.take().unwrap())
        .lines()
        .next();
    assert!(said.is_some(), "the host failed: {}", host.finish().stderr);
    one_thread(host.pid());
    assert_eq!(Footprint::of(host.pid()), before);
}

#[test]
fn one_tree_leaves_no_trace() {
    assert_no_trace_of("own [ shape=daemon hang ] stop-tree=outcome");
}

#[test]
fn two_hundred_trees_from_sixteen_threads_leave_no_trace() {
    assert_no_trace_of("churn=16x200");
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn five_thousand_trees_in_sequence_leave_no_trace() {
    assert_no_trace_of("churn=1x5000");
}

#[test]
fn live_tree_costs_the_host_no_handler_and_no_thread() {
    let stage = stage!();
    let host = Guard::new(
        &stage,
        stage.stray("mark=alone await=go own [ hang ] ready hang"),
    )
    .start();
    stage.wait_for("alone");
    let before = Footprint::of(host.pid());
    stage.mark("go");
    stage.wait_ready();
    let after = Footprint::of(host.pid());
    assert_eq!(
        (after.signals, after.threads),
        (before.signals, before.threads)
    );
}

#[test]
fn host_adopts_no_orphan() {
    let stage = stage!();
    let host = Guard::new(
        &stage,
        stage.stray("own [ hang ] run [ detach [ name=orphan hang ] ] ready hang"),
    )
    .start_ready();
    assert_ne!(sys::parent_of(stage.who("orphan").pid), host.pid());
}

#[test]
fn host_that_ignores_sigchld_still_gets_an_outcome() {
    let stage = stage!();
    let host = Guard::new(
        &stage,
        stage.stray("own [ detach [ hang ] ] wait-tree=outcome"),
    );
    host.with(|command| sys::with_signals(command, &[libc::SIGCHLD], &[]))
        .run()
        .assert_ended(0);
    assert_eq!(stage.note("outcome"), "Confirmed []");
}

#[test]
fn tree_ends_with_the_host_though_a_fork_holds_the_lifeline() {
    for lacking in ["", "pidfd"] {
        let stage = stage!();
        let script = stage
            .stray("own [ shape=daemon shape=stubborn hang ] fork [ name=fork hang ] ready hang");
        Guard::new(&stage, script)
            .env("NOSTRAY_WITHOUT", lacking)
            .start_ready()
            .kill();
        wait_until("only the fork is left", || {
            stage.running() == [stage.who("fork")]
        });
    }
}

#[test]
fn tree_ends_when_the_hosts_group_is_killed() {
    let stage = stage!();
    let host = Guard::new(&stage, stage.stray("own [ shape=daemon hang ] ready hang"))
        .with(sys::in_new_session)
        .start_ready();
    sys::signal_group(host.pid(), libc::SIGKILL);
    stage.wait_gone();
}

#[test]
fn root_has_the_signal_state_that_std_would_give_it() {
    let stage = stage!();
    let host = Guard::new(
        &stage,
        stage.stray("spawn [ name=bare hang ] own [ name=owned hang ] ready hang"),
    );
    let _host = host
        .with(|command| sys::with_signals(command, &[libc::SIGHUP], &[libc::SIGUSR2]))
        .start_ready();
    // Above 31, glibc's `posix_spawn` leaves two signals of its own ignored.
    let standard = |line: String| line[line.len() - 7..].to_owned();
    let state = |name| {
        sys::status_lines(stage.who(name).pid, &["SigBlk", "SigIgn"])
            .into_iter()
            .map(standard)
            .collect::<Vec<_>>()
    };
    assert_eq!(state("owned"), state("bare"));
}

#[test]
fn detached_tree_leaves_no_trace() {
    assert_no_trace_of("own [ hang ] detach-tree");
}

#[test]
fn async_trees_need_no_thread_and_end_with_their_runtime() {
    let stage = stage!();
    let host =
        Guard::new(&stage, stage.stray("name=host juggle=8 mark=dropped hang")).start_ready();
    assert_eq!(
        (
            stage.running().len(),
            sys::stat(host.pid()).unwrap().threads
        ),
        (9, 1)
    );
    stage.mark("go");
    stage.wait_for("dropped");
    stage.assert_only_running(&["host"]);
    assert_eq!(sys::children_of(host.pid()), [0; 0]);
}

#[test]
fn host_with_its_standard_streams_closed_can_own_a_tree() {
    let stage = stage!();
    let script = stage.stray("close=0 close=1 close=2 own [ shape=daemon hang ] stop-tree=outcome");
    Guard::new(&stage, script).run().assert_ended(0);
    assert_eq!(stage.note("outcome"), "Confirmed []");
}
