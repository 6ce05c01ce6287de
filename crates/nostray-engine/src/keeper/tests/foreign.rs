//! The stop of a tree that no keeper holds, where an orphan is lost unless its parent was frozen.

use std::io;

use fastrand::Rng;

use super::scenario::any_time;
use super::schedules::{show_if_replayed, under_every_seed};
use super::*;
use crate::keeper::simulator::{Life, OnSignal};
use crate::model::Process;
use crate::model::{Listing, ProcessApi, ProcessInfo, Signal, State, Tracker};
use crate::model::{Patterns, StopSteps, Verdict};
use crate::tracker::ForeignTree;

const OUTSIDE: u32 = 0;

/// Its parent is outside the simulation, and never reaps it.
fn start_root(kernel: &mut Kernel, nature: Nature) -> Identity {
    let root = kernel.start_root(nature);
    kernel.processes.get_mut(&root.pid).unwrap().ppid = OUTSIDE;
    root
}

fn take_over(system: &Simulated, root: Identity, timeouts: &Timeouts) -> Outcome {
    stop(system, tree_of(system.clone(), root), timeouts)
}

fn tree_of<S: ProcessApi>(system: S, root: Identity) -> ForeignTree<S> {
    ForeignTree::new(system, Process(root), Some(&[]))
}

fn stop(system: &Simulated, tree: ForeignTree<impl ProcessApi>, timeouts: &Timeouts) -> Outcome {
    let steps = StopSteps::unasked(timeouts);
    system
        .kernel()
        .schedule(Duration::ZERO, stop_request(steps, b""));
    let (mut io, classifier) = (system.clone(), Patterns::default());
    let connections = Connections::new(&mut io, &[LAUNCHER]);
    let keeper = Keeper::new(
        Box::new(tree),
        connections,
        &classifier,
        KeeperConfig::default(),
    );
    run_to_end(keeper).unwrap().outcome
}

/// It never abandons a child of its own accord, since nothing could find that one.
fn any_nature(rng: &mut Rng, is_fair: bool) -> Nature {
    let forks = rng.bool();
    Nature {
        on_signal: [OnSignal::Dies, OnSignal::Ignores][rng.usize(..2)],
        forks_every: forks.then(|| any_time(rng)),
        exit_takes: any_time(rng) * u32::from(rng.u8(..4) == 0),
        reaps: rng.bool(),
        freeze_takes: any_time(rng) / 10 * rng.u32(..2),
        awaits_exec: (forks && rng.u8(..4) == 0).then(|| any_time(rng) / 10),
        is_foreign: !is_fair && rng.u8(..8) == 0,
        ..Nature::default()
    }
}

fn check(seed: u64) -> Verdict {
    let rng = &mut Rng::with_seed(seed);
    let is_fair = rng.bool();
    let mut kernel = Kernel::new(rng.u64(..), Proof::Listing);
    kernel.kills_suspended = rng.bool();
    kernel.highest_pid = rng.u32(12..40);
    kernel.forks_left = rng.u32(..if is_fair { 14 } else { 200 });
    kernel.failure_odds = if is_fair {
        0
    } else {
        [0, 5, 50][rng.usize(..3)]
    };
    let mut family = vec![start_root(&mut kernel, any_nature(rng, is_fair))];
    for _ in 0..rng.u8(..6) {
        let parent = family[rng.usize(..family.len())];
        family.extend(kernel.spawn(parent.pid, any_nature(rng, is_fair)));
    }
    kernel.start_stranger(Nature {
        forks_every: Some(any_time(rng)),
        lifetime: Some(any_time(rng)),
        reaps: true,
        ..Nature::default()
    });
    let timeouts = Timeouts {
        grace: any_time(rng) * rng.u32(..2),
        confirm_within: ms(if is_fair { 5000 } else { 300 }),
        ..Timeouts::default()
    };
    let system = Simulated::new(kernel);
    let outcome = take_over(&system, family[0], &timeouts);

    let kernel = system.kernel();
    show_if_replayed(&kernel, &timeouts, &outcome);
    let members = || {
        kernel
            .processes
            .values()
            .filter(|process| process.is_member)
    };
    assert!(
        kernel.deliveries.iter().all(|delivery| delivery.is_member),
        "a stranger was signalled"
    );
    if outcome.verdict.is_gone() {
        let missed = Vec::from_iter(members().filter(|member| kernel.is_running(member.id)));
        assert!(missed.is_empty(), "observed with live members: {missed:?}");
    }
    if kernel.failure_odds == 0 {
        let mut alive = members().filter(|member| member.life == Life::Alive);
        assert!(
            alive.all(|member| !member.is_suspended),
            "a member was left frozen"
        );
    }
    if is_fair {
        assert_eq!(outcome.verdict, Verdict::Observed);
        assert_eq!(
            kernel.orphaned_frozen, 0,
            "a parent went before its frozen child"
        );
    }
    outcome.verdict
}

#[test]
fn invariants_hold_without_a_keeper() {
    let verdicts = under_every_seed(check);
    assert!(verdicts.is_none_or(|verdicts| verdicts.len() == 2));
}

#[test]
fn one_incomplete_listing_does_not_cost_the_verdict() {
    assert_eq!(check(43509), Verdict::Observed);
}

fn parent_and_child(parent: Nature) -> (Simulated, [Identity; 2]) {
    let mut kernel = Kernel::new(0, Proof::Listing);
    let root = start_root(&mut kernel, parent);
    let child = kernel.spawn(root.pid, Nature::default()).unwrap();
    (Simulated::new(kernel), [root, child])
}

fn deliveries(system: &Simulated) -> Vec<(Identity, Signal)> {
    let kernel = system.kernel();
    let made = kernel.deliveries.iter();
    made.map(|delivery| (delivery.to, delivery.signal))
        .collect()
}

#[test]
fn a_tree_that_is_given_up_is_thawed() {
    let (system, [root, child]) = parent_and_child(Nature::default());
    let mut tree = tree_of(system.clone(), root);
    tree.list().unwrap();
    tree.signal_each(&[root, child], &[Signal::Stop]);
    assert_eq!(tree.root_pid(), Some(root.pid));
    assert_eq!(
        tree.read_process(child.pid).unwrap().unwrap().state,
        State::Suspended
    );
    tree.signal_root(Signal::Continue).unwrap();
    drop(tree);
    let (stop, thaw) = (Signal::Stop, Signal::Continue);
    assert_eq!(
        deliveries(&system),
        [(root, stop), (child, stop), (root, thaw), (child, thaw)]
    );
}

#[test]
fn without_a_capture_only_the_root_is_stopped() {
    let (system, members) = parent_and_child(Nature::default());
    let tree = ForeignTree::new(system.clone(), Process(members[0]), None);
    let outcome = stop(&system, tree, &Timeouts::default());
    assert_eq!(outcome.verdict, Verdict::Unconfirmed);
    assert_eq!(
        members.map(|member| system.kernel().is_running(member)),
        [false, true]
    );
}

#[test]
fn a_member_has_the_longer_of_two_ceilings_to_freeze() {
    for (freeze_takes, confirm_within, verdict) in [
        (4000, 10, Verdict::Observed),
        (6000, 10, Verdict::Unconfirmed),
        (6000, 7000, Verdict::Observed),
    ] {
        let (system, [root, child]) = parent_and_child(Nature {
            freeze_takes: ms(freeze_takes),
            ..Nature::default()
        });
        let timeouts = Timeouts {
            confirm_within: ms(confirm_within),
            ..Timeouts::default()
        };
        // The ceiling counts from the stop, not from the start of the clock.
        system.kernel().advance(ms(10_000));
        assert_eq!(take_over(&system, root, &timeouts).verdict, verdict);
        assert!(!system.kernel().is_running(root) && !system.kernel().is_running(child));
    }
}

#[test]
fn only_the_children_of_a_member_that_stays_blocked_are_thawed_for_it() {
    let (system, [root, bystander]) = parent_and_child(Nature {
        forks_every: Some(ms(1)),
        awaits_exec: Some(ms(10)),
        ..Nature::default()
    });
    let grandchild = system.kernel().spawn(bystander.pid, Nature::default());
    system.kernel().forks_left = 1;
    system.kernel().advance(ms(5));
    let outcome = take_over(&system, root, &Timeouts::default());
    assert_eq!(outcome.verdict, Verdict::Observed);
    let kernel = system.kernel();
    let thaws = (kernel.deliveries.iter())
        .take_while(|delivery| delivery.signal != Signal::Terminate)
        .filter(|delivery| delivery.signal == Signal::Continue);
    let thaws = Vec::from_iter(thaws);
    assert!(thaws.iter().any(|thaw| thaw.to == bystander));
    assert!((thaws.iter()).all(|thaw| thaw.at > ms(55) && Some(thaw.to) != grandchild));
}

struct Lacking(Simulated, Lack);

#[derive(PartialEq)]
enum Lack {
    /// As Windows does for a stranger.
    AllButTheKill,
    /// As macOS may: a listing passes over a member whose query fails. Here that is a frozen child.
    FrozenChildren,
}

impl ProcessApi for Lacking {
    fn can_freeze(&self) -> bool {
        self.1 != Lack::AllButTheKill
    }

    fn subtrees(&self, tops: &[Identity]) -> io::Result<Listing> {
        let mut listing = self.0.subtrees(tops)?;
        let before = listing.processes.len();
        listing.processes.retain(|seen| {
            self.1 != Lack::FrozenChildren || seen.state != State::Suspended || seen.ppid == OUTSIDE
        });
        listing.complete &= listing.processes.len() == before;
        Ok(listing)
    }

    fn read_process(&self, pid: u32) -> io::Result<Option<ProcessInfo>> {
        self.0.read_process(pid)
    }

    fn send(&self, process: Identity, signal: Signal) -> io::Result<()> {
        if !self.can_freeze() && signal != Signal::Kill {
            return Err(io::ErrorKind::Unsupported.into());
        }
        self.0.send(process, signal)
    }
}

#[test]
fn where_nothing_can_be_frozen_parents_are_killed_first_and_at_once() {
    let (system, [root, child]) = parent_and_child(Nature::default());
    let tree = tree_of(Lacking(system.clone(), Lack::AllButTheKill), root);
    let outcome = stop(&system, tree, &Timeouts::default());
    assert_eq!(outcome.verdict, Verdict::Observed);
    assert!(outcome.elapsed < Timeouts::default().grace);
    assert_eq!(
        deliveries(&system),
        [(root, Signal::Kill), (child, Signal::Kill)]
    );
}

#[test]
fn a_frozen_member_that_listings_miss_is_thawed_all_the_same() {
    let (system, [root, child]) = parent_and_child(Nature::default());
    let mut tree = tree_of(Lacking(system.clone(), Lack::FrozenChildren), root);
    tree.list().unwrap();
    tree.signal_each(&[root, child], &[Signal::Stop]);
    assert!(!tree.list().unwrap().complete);
    drop(tree);
    assert!(!system.kernel().get(child).unwrap().is_suspended);
}
