//! A tree that no keeper holds: some known processes, and whatever descends from them.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use super::stop_unattended;
use crate::policy::{EndedBy, Outcome, Patterns, Verdict};
use crate::process::Process;
use crate::protocol::Takeover;
use crate::sys::{self, Change, Enclosure, Identity, Listing, Proof, Sighting, Signal, State};

/// After this many listings that each showed somebody new, the stop goes ahead anyway.
const MAX_FREEZE_ROUNDS: usize = 16;

/// A member that is busy in the kernel gets at least this long to freeze.
const FREEZE_CEILING: Duration = Duration::from_secs(5);

/// After this long, a member that is still blocked may be waiting for one that is frozen.
const BLOCKED_PATIENCE: Duration = Duration::from_millis(50);

/// Stops a tree that somebody else started, from the calling thread.
pub fn take_over(takeover: &Takeover) -> Outcome {
    let mut tree = Unkept::new(takeover.root, takeover.members.as_deref().unwrap_or(&[]));
    tree.is_root_alone = takeover.members.is_none();
    let mut ladder = takeover.ladder;
    tree.freeze_ceiling = FREEZE_CEILING.max(ladder.confirm_within);
    // Windows has only the kill for a stranger, so a grace would be a wait for nothing.
    if tree.freeze_all().is_err() {
        ladder.polite = None;
    }
    let mut outcome = stop_unattended(tree, &Patterns::default(), EndedBy::Stop, ladder);
    if takeover.members.is_none() {
        outcome.verdict = Verdict::Unconfirmed;
    }
    outcome
}

/// Dropping it thaws whom it still has frozen.
pub struct Unkept {
    root: Process,
    is_root_alone: bool,
    /// Once seen, a member stays one when it is reparented.
    known: Vec<Identity>,
    frozen: HashSet<Identity>,
    /// Frozen since the last listing.
    freezing: Vec<Identity>,
    freeze_ceiling: Duration,
    /// A member did not freeze in time, so no listing can vouch for its children.
    may_have_lost_a_child: bool,
    /// The signals that end a freeze, held back until every frozen member has one.
    releases: Vec<(Identity, Signal)>,
}

impl Unkept {
    pub fn new(root: Process, others: &[Process]) -> Self {
        Self {
            root,
            is_root_alone: false,
            known: [root]
                .iter()
                .chain(others)
                .map(|process| process.0)
                .collect(),
            frozen: HashSet::new(),
            freezing: Vec::new(),
            freeze_ceiling: FREEZE_CEILING,
            may_have_lost_a_child: false,
            releases: Vec::new(),
        }
    }

    /// The policy freezes before the kill. But a member that dies of the polite signal orphans a
    /// child that it has just forked in the same way, so this comes before that signal.
    ///
    /// It fails only on a system without such signals.
    fn freeze_all(&mut self) -> io::Result<()> {
        let mut tried = HashSet::new();
        for _ in 0..MAX_FREEZE_ROUNDS {
            let before = tried.len();
            for seen in self.list().unwrap_or_default().processes {
                if seen.is_alive()
                    && tried.insert(seen.id)
                    && let Err(error) = self.signal(seen.id, Signal::Stop)
                    && error.kind() == io::ErrorKind::Unsupported
                {
                    return Err(error);
                }
            }
            if tried.len() == before {
                break;
            }
        }
        Ok(())
    }

    /// A fork that was under way when the signal came still completes, so its child is sure to be
    /// listed only once the parent has come to rest.
    fn await_freeze(&mut self) {
        let start = Instant::now();
        let mut thawed = Vec::new();
        while start.elapsed() < self.freeze_ceiling {
            let state = |member| Some(Process(member).look().ok()??.state);
            let mut blocked = Vec::new();
            self.freezing.retain(|&member| match state(member) {
                Some(State::Sleeping) => {
                    blocked.push(member);
                    true
                }
                state => state == Some(State::Running),
            });
            if self.freezing.is_empty() {
                if thawed.is_empty() {
                    return;
                }
                self.freeze_again(&mut thawed);
            } else if start.elapsed() > BLOCKED_PATIENCE {
                thawed.extend(self.thaw_below(&blocked));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.freeze_again(&mut thawed);
        self.freezing.clear();
        self.may_have_lost_a_child = true;
    }

    /// The parent in a `vfork` comes to rest only when its child has run its exec.
    fn thaw_below(&mut self, blocked: &[Identity]) -> Vec<Identity> {
        let below = sys::lineage(blocked).unwrap_or_default().processes;
        let is_child = |seen: &Sighting| blocked.iter().any(|parent| parent.pid == seen.ppid);
        let mut thawed = Vec::from_iter(below.into_iter().filter(is_child).map(|seen| seen.id));
        thawed.retain(|child| !self.freezing.contains(child) && self.frozen.remove(child));
        for &child in &thawed {
            let _ = sys::signal(child, Signal::Continue);
        }
        thawed
    }

    fn freeze_again(&mut self, thawed: &mut Vec<Identity>) {
        for member in thawed.drain(..) {
            let _ = self.signal(member, Signal::Stop);
        }
    }

    /// Children go first. If a parent's death orphaned a group with a frozen member, the kernel
    /// would thaw that whole group and hang it up.
    fn release_children_first(&mut self) {
        while let Some((member, signal)) = self.releases.pop() {
            if sys::signal(member, signal).is_ok() {
                self.frozen.remove(&member);
            }
        }
    }
}

impl Drop for Unkept {
    fn drop(&mut self) {
        self.release_children_first();
        for &member in &self.frozen {
            let _ = sys::signal(member, Signal::Continue);
        }
    }
}

impl Enclosure for Unkept {
    fn proof(&self) -> Proof {
        Proof::Sight
    }

    fn root_pid(&self) -> Option<u32> {
        Some(self.root.pid())
    }

    /// Exit statuses go to the members' parents.
    fn changes(&mut self) -> Vec<Change> {
        Vec::new()
    }

    fn is_empty(&mut self) -> bool {
        false
    }

    fn list(&mut self) -> io::Result<Listing> {
        self.release_children_first();
        self.await_freeze();
        let mut listing = if self.is_root_alone {
            Listing {
                processes: Vec::from_iter(self.root.look()?),
                complete: true,
            }
        } else {
            sys::lineage(&self.known)?
        };
        listing.complete &= !self.may_have_lost_a_child;
        self.known = listing.processes.iter().map(|seen| seen.id).collect();
        Ok(listing)
    }

    fn signal(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        if matches!(signal, Signal::Continue | Signal::Kill) && self.frozen.contains(&member) {
            self.releases.push((member, signal));
            if self.releases.len() == self.frozen.len() {
                self.release_children_first();
            }
            return Ok(());
        }
        sys::signal(member, signal)?;
        if signal == Signal::Stop && self.frozen.insert(member) {
            self.freezing.push(member);
        }
        Ok(())
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        sys::signal(self.root.0, signal)
    }
}
