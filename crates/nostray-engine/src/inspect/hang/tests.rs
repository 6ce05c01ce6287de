//! The choice of a cause, on trees that are hard to set up with real processes.

use super::*;
use crate::model::Thread;

/// A sleeping process with one thread. Its parent is `pid / 10`.
fn process(pid: u32, blocked_on: &[Blocked], ends: &[(u64, bool)]) -> Evidence {
    let counts = ThreadCounts::default();
    let blocked_on = blocked_on.to_vec();
    Evidence {
        pid,
        parent: (pid >= 10).then_some(pid / 10),
        state: State::Sleeping,
        is_orphan: false,
        is_outside: false,
        is_keeper: false,
        has_ports: false,
        before: vec![counts],
        waits: Waits {
            threads: vec![Thread { counts, blocked_on }],
            ends: Vec::from_iter(ends.iter().map(|&(pipe, writes)| OpenEnd { pipe, writes })),
        },
        cpu_percent: Some(0),
    }
}

fn read(pipe: u64, descriptor: u32) -> Blocked {
    Blocked::Read {
        pipe,
        descriptor,
        is_certain: true,
    }
}

fn culprit(evidence: &[Evidence]) -> Option<u32> {
    cause::likeliest(evidence, &states::of(evidence), &[1]).map(|cause| cause.pid)
}

#[test]
fn a_busy_process_that_nobody_waits_for_is_not_the_cause() {
    let mut tree = [
        process(1, &[Blocked::Child(Some(10))], &[]),
        process(10, &[Blocked::Timer], &[]),
        process(11, &[], &[]),
    ];
    tree[2].cpu_percent = Some(100);
    assert_eq!(culprit(&tree), Some(10));
    tree[0] = process(1, &[Blocked::Child(None)], &[]);
    assert_eq!(culprit(&tree), Some(11));
}

#[test]
fn a_full_pipe_counts_at_the_end_of_a_pipeline_and_only_while_nothing_moves() {
    let mut tree = [
        process(1, &[Blocked::Child(None)], &[]),
        process(10, &[Blocked::Write(Some(7))], &[(7, true)]),
        process(11, &[Blocked::Write(Some(8))], &[(7, false), (8, true)]),
        process(12, &[Blocked::Timer], &[(8, false)]),
    ];
    assert_eq!(culprit(&tree), Some(11));
    for writer in &mut tree[1..3] {
        writer.waits.threads[0].counts.sleeps += 1;
    }
    assert_eq!(culprit(&tree), Some(12));
}

#[test]
fn a_port_says_more_than_a_helper_that_reads_its_input() {
    let mut tree = [
        process(1, &[read(8, 20), Blocked::Events], &[(7, true), (8, false)]),
        process(10, &[read(7, 0)], &[(7, false), (8, true)]),
    ];
    assert_eq!(culprit(&tree), Some(10));
    tree[0].has_ports = true;
    assert_eq!(culprit(&tree), Some(1));
}

#[test]
fn an_orphan_is_not_blamed_while_a_child_holds_the_pipe_too() {
    let mut tree = vec![
        process(1, &[read(7, 3)], &[(7, false)]),
        process(2, &[Blocked::Timer], &[(7, true)]),
        process(10, &[Blocked::Timer], &[(7, true)]),
    ];
    tree[1].is_orphan = true;
    assert_eq!(culprit(&tree), Some(10));
    tree.pop();
    assert_eq!(culprit(&tree), Some(2));
}

#[test]
fn the_server_of_a_test_that_sleeps_is_not_blamed() {
    let mut tree = [
        process(1, &[Blocked::Timer], &[]),
        process(10, &[Blocked::Events], &[]),
    ];
    tree[1].has_ports = true;
    assert_eq!(culprit(&tree), Some(1));
}

#[test]
fn without_evidence_there_is_no_cause() {
    assert_eq!(
        culprit(&[process(1, &[], &[]), process(10, &[], &[])]),
        None
    );
}
