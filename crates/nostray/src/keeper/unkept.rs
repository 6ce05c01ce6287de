//! A tree that no keeper holds: some known processes, and whatever descends from them.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use super::stop_unattended;
use crate::policy::{EndedBy, Outcome, Patterns, Verdict};
use crate::process::Process;
use crate::protocol::Takeover;
use crate::sys::{self, Change, Enclosure, Identity, Listing, Proof, Signal, State};

/// After this many listings that each showed somebody new, the stop goes ahead anyway.
const MAX_FREEZE_ROUNDS: usize = 16;

/// How long a member may take to freeze while it waits for a processor, and while it is blocked.
/// A blocked one may never: the parent in a `vfork` waits for a child that is frozen too.
const RUNNABLE_PATIENCE: Duration = Duration::from_secs(1);
const BLOCKED_PATIENCE: Duration = Duration::from_millis(50);

/// Stops a tree that somebody else started, from the calling thread.
pub fn take_over(takeover: &Takeover) -> Outcome {
    let mut tree = Unkept::new(takeover.root, takeover.members.as_deref().unwrap_or(&[]));
    tree.is_root_alone = takeover.members.is_none();
    let mut ladder = takeover.ladder;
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
        let is_moving = |&member: &Identity| match Process(member).look() {
            Ok(Some(seen)) if seen.state == State::Running => start.elapsed() < RUNNABLE_PATIENCE,
            Ok(Some(seen)) if seen.state == State::Sleeping => start.elapsed() < BLOCKED_PATIENCE,
            _ => false,
        };
        loop {
            self.freezing.retain(is_moving);
            if self.freezing.is_empty() {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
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
        let listing = if self.is_root_alone {
            Listing {
                processes: Vec::from_iter(self.root.look()?),
                complete: true,
            }
        } else {
            sys::lineage(&self.known)?
        };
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
