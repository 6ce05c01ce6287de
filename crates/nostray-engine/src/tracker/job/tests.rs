//! Tests of the job tracker against a simulated Windows.

use std::cell::RefMut;

use super::simulation::{Call, Life, Simulation, World};
use super::*;

const ROOT: u32 = 4;

struct Trial {
    tracker: JobTracker,
    system: Simulation,
}

impl Trial {
    fn new() -> Self {
        let system = Simulation::default();
        system.0.borrow_mut().start(ROOT, 0);
        let root = system.open(ROOT).unwrap().unwrap();
        Self {
            tracker: JobTracker::new(Box::new(system.clone()), ROOT, root),
            system,
        }
    }

    /// With these children of the root, which the tracker has process.
    fn with_children(pids: &[u32]) -> Self {
        let mut trial = Self::new();
        for &pid in pids {
            trial.world().start(pid, ROOT);
        }
        assert_eq!(trial.tracker.changes(), []);
        trial
    }

    fn world(&self) -> RefMut<'_, World> {
        self.system.0.borrow_mut()
    }

    fn end_root(&mut self) -> Vec<Change> {
        self.world().exit(ROOT);
        self.tracker.changes()
    }

    fn listed(&mut self) -> Vec<u32> {
        let listing = self.tracker.list().unwrap();
        listing
            .processes
            .iter()
            .map(|process| process.id.pid)
            .collect()
    }

    fn id(&mut self, pid: u32) -> Identity {
        let listing = self.tracker.list().unwrap();
        listing
            .processes
            .iter()
            .find(|process| process.id.pid == pid)
            .unwrap()
            .id
    }

    /// The job's count is zero, and this member alone holds the confirmation back.
    #[track_caller]
    fn assert_waits_for(&mut self, pid: u32) {
        assert_eq!(self.system.counts().unwrap().active, 0);
        assert!(!self.tracker.is_empty());
        self.world().exit(pid);
        assert!(self.tracker.is_empty());
    }
}

fn root_exit() -> Change {
    Change::RootExited(ExitStatus::default())
}

#[test]
fn count_of_zero_waits_for_an_unsignalled_handle() {
    let mut trial = Trial::with_children(&[8]);
    trial.end_root();
    trial.world().get(8).life = Life::Exiting;
    assert_eq!(trial.listed(), [8]);
    assert!(trial.world().get(8).is_watched);
    trial.assert_waits_for(8);
}

#[test]
fn signalled_handles_wait_for_a_count_of_zero() {
    let mut trial = Trial::new();
    trial.world().start_unannounced(8, ROOT).is_protected = true;
    trial.end_root();
    assert!(!trial.tracker.is_empty());
}

#[test]
fn nothing_is_confirmed_before_the_roots_exit_is_reported() {
    let mut trial = Trial::new();
    trial.world().exit(ROOT);
    assert!(!trial.tracker.is_empty());
    assert_eq!(trial.tracker.changes(), [root_exit()]);
    assert!(trial.tracker.is_empty());
    assert_eq!((trial.tracker.root_pid(), trial.world().sweeps), (None, 0));
}

#[test]
fn member_that_came_and_left_between_listings_is_watched() {
    let mut trial = Trial::with_children(&[8]);
    trial.end_root();
    assert_eq!(trial.listed(), [8]);
    // As late as it can be: while the count is being asked for.
    let last_word = |world: &mut World| {
        world.start(12, 8).life = Life::Exiting;
        world.exit(8);
    };
    trial.world().before = Some((Call::Counts, 0, Box::new(last_word)));
    assert!(!trial.tracker.is_empty());
    trial.assert_waits_for(12);
    assert_eq!(trial.world().sweeps, 0);
}

#[test]
fn running_member_whose_message_was_lost_is_listed() {
    let mut trial = Trial::new();
    trial.world().start_unannounced(8, ROOT);
    assert_eq!(trial.listed(), [ROOT, 8]);
}

#[test]
fn exiting_member_whose_message_was_lost_is_searched_for() {
    let mut trial = Trial::new();
    trial.world().start_unannounced(8, ROOT).life = Life::Exiting;
    trial.world().start_unannounced(12, 0).is_stranger = true;
    trial.world().start_unannounced(16, 0).is_stranger = true;
    trial.world().get(16).is_protected = true;
    trial.world().start_unannounced(20, ROOT).life = Life::Exited;
    trial.end_root();
    trial.assert_waits_for(8);
    assert_eq!(trial.world().sweeps, 1);
}

#[test]
fn member_that_is_met_twice_does_not_stand_in_for_a_lost_one() {
    let mut trial = Trial::with_children(&[8]);
    let _parents_handle = trial.system.open(8).unwrap();
    trial.world().exit(8);
    assert_eq!(trial.tracker.changes(), [Change::Departed(8)]);
    trial.world().announced.push(8);
    trial.world().start_unannounced(12, ROOT).life = Life::Exiting;
    assert_eq!(trial.end_root(), [root_exit()]);
    assert_eq!(trial.tracker.changes(), []);
    trial.assert_waits_for(12);
}

#[test]
fn stranger_with_an_announced_pid_is_no_member() {
    let mut trial = Trial::new();
    trial.world().start(8, ROOT).life = Life::Exited;
    trial.world().start_unannounced(8, ROOT).is_stranger = true;
    assert_eq!(trial.listed(), [ROOT]);
    trial.end_root();
    assert!(trial.tracker.is_empty());
}

#[test]
fn protected_stranger_with_an_announced_pid_is_not_waited_for() {
    let mut trial = Trial::new();
    trial.world().start(8, ROOT).life = Life::Exited;
    trial.world().start_unannounced(8, 600).is_stranger = true;
    trial.world().get(8).is_protected = true;
    trial.end_root();
    assert_eq!(trial.listed(), [0; 0]);
    assert!(trial.tracker.is_empty());
}

#[test]
fn protected_member_whose_parent_was_never_opened_is_waited_for() {
    let mut trial = Trial::new();
    trial.world().start(8, ROOT).life = Life::Exited;
    trial.world().start(12, 8).life = Life::Exiting;
    trial.world().get(12).is_protected = true;
    trial.end_root();
    trial.assert_waits_for(12);
}

#[test]
fn kill_passes_over_a_later_member_with_the_same_pid() {
    let mut trial = Trial::with_children(&[8]);
    let earlier = trial.id(8);
    trial.world().exit(8);
    trial.tracker.changes();
    trial.world().start(8, ROOT);
    trial.tracker.changes();
    trial.tracker.kill(&[earlier]);
    trial.tracker.tag(earlier, 7);
    let later = trial.id(8);
    assert!(!trial.world().get(8).was_killed);
    assert_eq!(trial.tracker.tag_of(later), None);
}

#[test]
fn failed_query_means_still_running() {
    for call in [
        Call::Counts,
        Call::AllPids,
        Call::Open,
        Call::Contains,
        Call::ExitStatus,
    ] {
        for is_announced in [true, false] {
            let mut trial = Trial::new();
            trial.end_root();
            trial.world().start_unannounced(8, ROOT).life = Life::Exiting;
            trial.world().announced.extend(is_announced.then_some(8));
            trial.world().failing = Some(call);
            assert!(!trial.tracker.is_empty(), "{call:?}");
            trial.world().failing = None;
            trial.assert_waits_for(8);
        }
    }
}

#[test]
fn member_that_cannot_be_opened_is_listed_and_waited_for() {
    let mut trial = Trial::new();
    trial.world().start(8, ROOT).is_protected = true;
    trial.end_root();
    assert_eq!(trial.id(8), Identity::hidden(8));
    trial.world().get(8).life = Life::Exiting;
    assert_eq!(trial.listed(), [0; 0]);
    trial.assert_waits_for(8);
}

#[test]
fn listing_fails_with_the_jobs_list_and_is_incomplete_after_a_birth() {
    let mut trial = Trial::new();
    trial.world().failing = Some(Call::ActivePids);
    assert!(trial.tracker.list().is_err());
    trial.world().failing = None;
    let birth = |world: &mut World| world.start(8, ROOT).life = Life::Running;
    trial.world().before = Some((Call::ActivePids, 1, Box::new(birth)));
    assert!(!trial.tracker.list().unwrap().complete);
    assert!(trial.tracker.list().unwrap().complete);
}

#[test]
fn whoever_exited_before_the_root_is_reported_before_it() {
    let mut trial = Trial::with_children(&[8, 12]);
    let both_exit = |world: &mut World| [8, ROOT].into_iter().for_each(|pid| world.exit(pid));
    trial.world().before = Some((Call::ExitStatus, 2, Box::new(both_exit)));
    let changes = [trial.tracker.changes(), trial.tracker.changes()].concat();
    assert_eq!(changes, [Change::Departed(8), root_exit()]);
}

#[test]
fn console_host_is_never_listed_or_counted_but_is_waited_for() {
    let mut trial = Trial::new();
    trial.world().start(8, ROOT).is_console_host = true;
    assert_eq!(trial.listed(), [ROOT]);
    trial.end_root();
    trial.world().get(8).life = Life::Exiting;
    trial.assert_waits_for(8);
    assert_eq!(trial.tracker.changes(), []);
}

#[test]
fn console_host_is_killed_only_when_nobody_else_is_left() {
    let mut trial = Trial::with_children(&[8]);
    trial.world().start(12, 8).is_console_host = true;
    trial.end_root();
    trial.world().start_unannounced(16, 8);
    trial.world().exit(8);
    trial.tracker.changes();
    assert!(!trial.world().get(12).was_killed);
    trial.world().exit(16);
    trial.tracker.changes();
    assert!(trial.world().get(12).was_killed);
}

#[test]
fn root_is_never_taken_for_a_console_host() {
    let mut trial = Trial::new();
    trial.world().get(ROOT).is_console_host = true;
    trial.tracker.changes();
    assert_eq!(trial.listed(), [ROOT]);
    assert!(!trial.world().get(ROOT).was_killed);
}

#[test]
fn members_are_killed_one_by_one_or_with_the_job() {
    let mut trial = Trial::with_children(&[8]);
    let child = trial.id(8);
    trial.tracker.kill(&[child]);
    assert!(trial.world().get(8).was_killed);
    assert!(!trial.world().get(ROOT).was_killed);
    trial.world().failing = Some(Call::KillAll);
    assert!(!trial.tracker.kill_all());
    assert!(!trial.world().was_killed);
    trial.world().failing = None;
    assert!(trial.tracker.kill_all());
    assert!(trial.world().was_killed);
}

#[test]
fn root_is_killed_alone() {
    let mut trial = Trial::new();
    trial.listed();
    trial.tracker.signal_root(Signal::Kill).unwrap();
    assert!(trial.world().get(ROOT).was_killed);
    assert!(!trial.world().was_killed);
}

#[test]
fn signal_may_reach_targets_and_newborns_only() {
    let mut trial = Trial::with_children(&[8]);
    let targets = [trial.id(8)];
    trial.world().start(12, 8);
    trial.world().start_unannounced(16, 0).is_stranger = true;
    let reached = [ROOT, 8, 12, 16].map(|pid| trial.tracker.may_reach(pid, &targets));
    assert_eq!(reached, [false, true, true, false]);
}

#[test]
fn orphan_has_the_tag_under_which_its_parent_was_born() {
    let mut trial = Trial::new();
    let root = trial.id(ROOT);
    trial.tracker.tag(root, 1);
    trial.world().start(8, ROOT);
    trial.tracker.tag(root, 2);
    trial.world().start(12, 8);
    trial.world().exit(8);
    trial.tracker.changes();
    let orphan = trial.id(12);
    assert_eq!(trial.tracker.tag_of(orphan), Some(1));
}

#[test]
fn later_holder_of_a_parents_pid_hands_down_no_tag() {
    let mut trial = Trial::new();
    let root = trial.id(ROOT);
    trial.tracker.tag(root, 1);
    trial.world().start_unannounced(8, ROOT);
    trial.world().start_unannounced(12, 8);
    trial.world().exit(8);
    trial.world().start(8, ROOT);
    let (later, orphan) = (trial.id(8), trial.id(12));
    assert_eq!(
        [later, orphan].map(|id| trial.tracker.tag_of(id)),
        [Some(1), None]
    );
}
