//! The invariants, under seeded schedules. `NOSTRAY_SEEDS` picks others: `0..1000000`, or `4711`.

use std::collections::HashSet;
use std::ops::Range;

use super::scenario::Scenario;
use super::*;
use crate::keeper::simulator::Life;
use crate::model::Signal;
use crate::model::{Fate, START_UP, StopOrder, Verdict};

/// For the keeper's own system calls, which take up to 3 ms each.
pub const SLACK: Duration = Duration::from_millis(150);

pub fn seeds() -> Range<u64> {
    let seeds = std::env::var("NOSTRAY_SEEDS").unwrap_or("0..1000".into());
    let number = |text: &str| {
        text.parse::<u64>()
            .expect("NOSTRAY_SEEDS is a number, or two with .. between")
    };
    seeds.split_once("..").map_or_else(
        || number(&seeds)..number(&seeds) + 1,
        |(from, to)| number(from)..number(to),
    )
}

/// Returns the verdicts that were reached, unless the seeds are too few to reach them all.
pub fn under_every_seed(check: fn(u64) -> Verdict) -> Option<HashSet<Verdict>> {
    let mut verdicts = HashSet::new();
    let fails = |&seed: &u64| {
        let verdict = std::panic::catch_unwind(|| check(seed));
        verdict.map(|verdict| verdicts.insert(verdict)).is_err()
    };
    // A long run goes on after a failure, so that it need not be repeated for each one.
    let failed = Vec::from_iter(seeds().filter(fails).take(30));
    assert!(
        failed.is_empty(),
        "replay each of {failed:?} with NOSTRAY_SEEDS"
    );
    (seeds().count() >= 1000).then_some(verdicts)
}

pub fn show_if_replayed(kernel: &Kernel, settings: &impl std::fmt::Debug, outcome: &Outcome) {
    if seeds().count() == 1 {
        println!("{settings:?}\n{outcome:?}");
        kernel
            .deliveries
            .iter()
            .for_each(|delivery| println!("{delivery:?}"));
    }
}

#[test]
fn invariants_hold_under_every_schedule() {
    let verdicts = under_every_seed(check);
    assert!(verdicts.is_none_or(|verdicts| verdicts.len() == 3));
}

/// In these, a query about a daemon's fork fails before that fork's exec. About one seed in 80,000 does that.
#[test]
fn a_fork_that_could_not_be_looked_at_is_not_spared_for_good() {
    for seed in [127_163, 177_236, 225_767, 245_243] {
        check(seed);
    }
}

fn check(seed: u64) -> Verdict {
    check_scenario(&Scenario::from_seed(seed)).verdict
}

pub fn check_scenario(scenario: &Scenario) -> Outcome {
    let mut io = scenario.system.clone();
    let keeper = new_keeper(&mut io, scenario.config);
    let end = run_and_check(keeper, |end| check_outcome(scenario, &end.outcome));
    end.unwrap().outcome
}

fn check_outcome(scenario: &Scenario, outcome: &Outcome) {
    let kernel = scenario.system.kernel();
    show_if_replayed(&kernel, &scenario.config, outcome);
    the_verdict_is_true(&kernel, outcome);
    only_targets_are_signalled(&kernel, scenario);
    nobody_is_signalled_inside_the_settle(&kernel, scenario);
    if scenario.is_calm {
        children_are_signalled_after_their_parents(&kernel, scenario);
        nobody_is_signalled_before_the_wait_after_the_owner(&kernel, scenario);
    }
    every_member_is_counted_once(&kernel, scenario, outcome);
    the_answer_comes_within_the_bounds(&kernel, scenario, outcome);
}

/// Whether it is the daemon that the rules spare, or will be once its exec is over. A shell that
/// was started with the daemon's name counts as that, but its subshells do not.
fn is_daemon(kernel: &Kernel, id: Identity) -> bool {
    let history = &kernel.histories[&id];
    let is_named =
        history.program == "spared" || (history.program == MENTIONS_SPARED && history.runs_exec);
    is_named && kernel.root != Some(id)
}

/// Whether it was a daemon, or below one, at that time.
fn was_spared(kernel: &Kernel, id: Identity, at: Duration) -> bool {
    let is_there = |id: &Identity| {
        kernel.histories[id]
            .exited
            .is_none_or(|exited| exited >= at)
    };
    std::iter::successors(Some(id), |id| kernel.histories[id].parent.filter(is_there))
        .any(|id| is_daemon(kernel, id))
}

/// Whether `observed` may be said while it runs. Only the kernel's own records decide that.
fn may_be_left(kernel: &Kernel, id: Identity) -> bool {
    let (process, history) = (&kernel.processes[&id.pid], &kernel.histories[&id]);
    // Without a subreaper, nothing leads to an orphan that has no tag and was never seen. If it is
    // no orphan, its topmost ancestor has to answer for it.
    let is_lost =
        kernel.proof == Proof::Listing && process.nature.is_untagged && !history.was_listed;
    // An exiting process has no command line, and keeps the ruling that it once had.
    let once_had_name = |id| kernel.histories[&id].program.contains("spared");
    let mut lineage = std::iter::successors(Some(id), |id| kernel.histories[id].parent);
    let exits_spared = process.life == Life::Dying && lineage.any(once_had_name);
    // A member that a stop has spared stays so when the daemon above it exits.
    let stop_began = kernel.first_listing_began.unwrap_or_default();
    is_lost || exits_spared || was_spared(kernel, id, stop_began)
}

fn the_verdict_is_true(kernel: &Kernel, outcome: &Outcome) {
    let running = || {
        kernel
            .processes
            .values()
            .filter(|process| process.is_member && kernel.is_running(process.id))
    };
    match outcome.verdict {
        Verdict::Confirmed => assert_eq!(running().count(), 0, "confirmed with a live member"),
        Verdict::Observed => {
            let could_be_seen =
                running().filter(|process| process.born < kernel.last_listing_began);
            let missed: Vec<_> = could_be_seen
                .filter(|process| !may_be_left(kernel, process.id))
                .collect();
            assert!(missed.is_empty(), "observed with live members: {missed:?}");
        }
        _ => {}
    }
    assert!(
        outcome.status.is_some() || !outcome.verdict.is_gone(),
        "the root's status was lost"
    );
}

fn only_targets_are_signalled(kernel: &Kernel, scenario: &Scenario) {
    let mut asked_politely = HashSet::new();
    for delivery in &kernel.deliveries {
        assert!(delivery.is_member, "a stranger was signalled");
        // A dying process has no command line to be spared by, and no use for it.
        let is_dying = delivery.life != Life::Alive;
        // The stop waits for the exec of a daemon that was forked before it, but not for later ones.
        let history = &kernel.histories[&delivery.to];
        let is_in_time = scenario.is_fair && Some(history.born) < kernel.first_listing_began;
        let is_known = is_in_time || !history.runs_exec;
        assert!(
            !(is_daemon(kernel, delivery.to) && is_known) || is_dying,
            "a spared member was signalled"
        );
        assert!(
            delivery.signal != Signal::Terminate || asked_politely.insert(delivery.to),
            "asked twice"
        );
    }
}

fn nobody_is_signalled_inside_the_settle(kernel: &Kernel, scenario: &Scenario) {
    let Some((exited, members)) = kernel
        .at_root_exit
        .as_ref()
        .filter(|_| scenario.is_left_alone)
    else {
        return assert!(!scenario.is_left_alone, "the run ended before its root");
    };
    for delivery in kernel
        .deliveries
        .iter()
        .filter(|delivery| delivery.life != Life::Zombie)
    {
        let is_expected = delivery.nature.argv == "allowed" || !members.contains(&delivery.to);
        let earliest = if is_expected {
            *exited
        } else {
            *exited + scenario.config.timeouts.settle
        };
        assert!(
            delivery.at >= earliest,
            "{:?} was signalled inside the settle",
            delivery.to
        );
    }
}

fn children_are_signalled_after_their_parents(kernel: &Kernel, scenario: &Scenario) {
    let steps = scenario.config.steps();
    let polite = || (kernel.deliveries.iter()).filter(|it| it.signal == Signal::Terminate);
    let Some(first) = (polite().next()).filter(|_| steps.order == StopOrder::ParentsFirst) else {
        return;
    };
    for early in polite().filter(|delivery| delivery.at < first.at + steps.grace / 2) {
        let has_gone = |parent| (kernel.histories[&parent].exited).is_some_and(|at| at <= early.at);
        let parent = kernel.histories[&early.to].parent;
        assert!(
            parent.is_none_or(has_gone),
            "{early:?} came before its parent's exit"
        );
    }
}

fn nobody_is_signalled_before_the_wait_after_the_owner(kernel: &Kernel, scenario: &Scenario) {
    let (Some(died), Some(first)) = (scenario.only_owner_dies_at, kernel.deliveries.first()) else {
        return;
    };
    let wait_ends = died + scenario.config.eof_wait.unwrap_or_default();
    let has_root_ended_the_run = !scenario.config.until_empty
        && (kernel.at_root_exit.as_ref()).is_some_and(|(exited, _)| *exited <= first.at);
    assert!(
        first.at >= wait_ends || has_root_ended_the_run,
        "{first:?} came too early"
    );
}

fn every_member_is_counted_once(kernel: &Kernel, scenario: &Scenario, outcome: &Outcome) {
    let mut listed = HashSet::new();
    for member in &outcome.processes {
        let id = member.process.0;
        assert!(listed.insert(id), "{id:?} is listed twice");
        assert!(
            kernel.members.iter().any(|&real| id.may_be(real)),
            "a stranger is listed"
        );
        assert!(
            member.fate == Fate::Running || !kernel.is_running(id),
            "{id:?} is called gone, and runs"
        );
    }
    let counted = outcome.forgiven + outcome.unreaped.len() + outcome.processes.len();
    if scenario.is_calm && scenario.is_left_alone {
        assert_eq!(counted, kernel.at_root_exit.as_ref().unwrap().1.len());
    } else if kernel.failure_odds == 0 {
        assert!(counted <= kernel.members.len());
    }
}

fn the_answer_comes_within_the_bounds(kernel: &Kernel, scenario: &Scenario, outcome: &Outcome) {
    let Timeouts {
        settle,
        grace,
        confirm_within,
        ..
    } = scenario.config.timeouts;
    // Janitors have a grace and a confirmation of their own, and so has the search for a member
    // that does not show. Members that are starting are awaited twice: before the first signal, and
    // before they are left running.
    let ceiling = if scenario.is_calm {
        settle + grace + confirm_within
    } else {
        settle + 2 * grace + 3 * confirm_within + 2 * START_UP
    };
    let owner_wait = scenario.config.eof_wait.unwrap_or_default();
    assert!(
        kernel.now <= scenario.trigger + owner_wait + ceiling + SLACK,
        "the answer came after {:?}",
        kernel.now
    );
    // A daemon that keeps replacing itself is never killed, and may spoil every listing that could end the stop.
    let has_respawning_daemon = (kernel.processes.values()).any(|process| {
        let nature = &process.nature;
        let respawns = nature.forks_every.is_some() && (nature.hops || nature.lifetime.is_some());
        process.is_member && respawns && is_daemon(kernel, process.id)
    });
    assert!(
        !scenario.is_fair || has_respawning_daemon || outcome.verdict.is_gone(),
        "a tree that could be stopped was not"
    );
}
