//! The library leaves its host as it found it. The host is a fixture process, so that other tests
//! cannot affect it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nostray_suite::{Guard, sys, test_dir, wait_until};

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
    let dir = test_dir!();
    // glibc installs a handler of its own with the first thread, so one runs beforehand.
    let script = dir.stray(&format!("thread [ ] ready await=go {steps} say=done hang"));
    let mut host = Guard::new(&dir, script)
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
    dir.mark("go");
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
    let dir = test_dir!();
    let host = Guard::new(
        &dir,
        dir.stray("mark=alone await=go own [ hang ] ready hang"),
    )
    .start();
    dir.wait_for("alone");
    let before = Footprint::of(host.pid());
    dir.mark("go");
    dir.wait_ready();
    let after = Footprint::of(host.pid());
    assert_eq!(
        (after.signals, after.threads),
        (before.signals, before.threads)
    );
}

#[test]
fn host_adopts_no_orphan() {
    let dir = test_dir!();
    let host = Guard::new(
        &dir,
        dir.stray("own [ hang ] run [ detach [ name=orphan hang ] ] ready hang"),
    )
    .start_ready();
    assert_ne!(sys::parent_of(dir.who("orphan").pid), host.pid());
}

#[test]
fn host_that_ignores_sigchld_still_gets_an_outcome() {
    let dir = test_dir!();
    let host = Guard::new(&dir, dir.stray("own [ detach [ hang ] ] wait-tree=outcome"));
    host.with(|command| sys::with_signals(command, &[libc::SIGCHLD], &[]))
        .run()
        .assert_ended(0);
    assert_eq!(dir.note("outcome"), "Confirmed []");
}

#[test]
fn tree_ends_with_the_host_though_a_fork_holds_the_lifeline() {
    for lacking in ["", "pidfd"] {
        let dir = test_dir!();
        let script = dir
            .stray("own [ shape=daemon shape=stubborn hang ] fork [ name=fork hang ] ready hang");
        Guard::new(&dir, script)
            .env("NOSTRAY_WITHOUT", lacking)
            .start_ready()
            .kill();
        wait_until("only the fork is left", || {
            dir.running() == [dir.who("fork")]
        });
    }
}

#[test]
fn tree_ends_when_the_hosts_group_is_killed() {
    let dir = test_dir!();
    let host = Guard::new(&dir, dir.stray("own [ shape=daemon hang ] ready hang"))
        .with(sys::in_new_session)
        .start_ready();
    sys::signal_group(host.pid(), libc::SIGKILL);
    dir.wait_gone();
}

#[test]
fn root_has_the_signal_state_that_std_would_give_it() {
    let dir = test_dir!();
    let host = Guard::new(
        &dir,
        dir.stray("spawn [ name=bare hang ] own [ name=owned hang ] ready hang"),
    );
    let _host = host
        .with(|command| sys::with_signals(command, &[libc::SIGHUP], &[libc::SIGUSR2]))
        .start_ready();
    // Above 31, glibc's `posix_spawn` leaves two signals of its own ignored.
    let standard = |line: String| line[line.len() - 7..].to_owned();
    let state = |name| {
        sys::status_lines(dir.who(name).pid, &["SigBlk", "SigIgn"])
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
    let dir = test_dir!();
    let host = Guard::new(&dir, dir.stray("name=host juggle=8 mark=dropped hang")).start_ready();
    assert_eq!(
        (dir.running().len(), sys::stat(host.pid()).unwrap().threads),
        (9, 1)
    );
    dir.mark("go");
    dir.wait_for("dropped");
    dir.assert_only_running(&["host"]);
    assert_eq!(sys::children_of(host.pid()), [0; 0]);
}

#[test]
fn host_with_its_standard_streams_closed_can_own_a_tree() {
    let dir = test_dir!();
    let script = dir.stray("close=0 close=1 close=2 own [ shape=daemon hang ] stop-tree=outcome");
    Guard::new(&dir, script).run().assert_ended(0);
    assert_eq!(dir.note("outcome"), "Confirmed []");
}
