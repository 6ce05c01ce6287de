//! A tree that no keeper holds: some known processes, and whatever descends from them.
//!
//! An orphan leaves such a tree. So a member is frozen, and its children listed, before it gets a
//! signal that it may die of. Where that fails, no later listing counts as complete.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use crate::model::Process;
use crate::model::{
    Change, Identity, Listing, ProcessApi, ProcessInfo, Proof, Signal, State, Tracker,
};
use crate::model::{StopSteps, Takeover};

/// After this many listings that each showed somebody new, the stop goes ahead anyway.
const MAX_FREEZE_ROUNDS: usize = 16;

/// An incomplete listing would cost the verdict.
const LISTING_ATTEMPTS: usize = 3;

/// A member that is busy in the kernel gets at least this long to freeze.
const FREEZE_CEILING: Duration = Duration::from_secs(5);

/// After this long, a member that is still blocked may be waiting for one that is frozen.
const BLOCKED_PATIENCE: Duration = Duration::from_millis(50);

/// Dropping it thaws whom it still has frozen.
pub struct ForeignTree<M: ProcessApi> {
    machine: M,
    root: Process,
    is_root_alone: bool,
    /// Once seen, a member stays one when it is reparented.
    known: Vec<Identity>,
    frozen: HashSet<Identity>,
    /// Frozen since the last listing.
    freezing: Vec<Identity>,
    /// At rest ever since a complete listing, so that all their children are known.
    sealed: HashSet<Identity>,
    /// Not where nothing can be frozen, nor after a keeper's death, which has lost orphans already.
    requires_seal: bool,
    freeze_ceiling: Duration,
    may_have_lost_a_child: bool,
}

impl<M: ProcessApi> ForeignTree<M> {
    pub fn new(machine: M, root: Process, others: &[Process]) -> Self {
        Self {
            machine,
            root,
            is_root_alone: false,
            known: Vec::from_iter([root].iter().chain(others).map(|process| process.0)),
            frozen: HashSet::new(),
            freezing: Vec::new(),
            sealed: HashSet::new(),
            requires_seal: false,
            freeze_ceiling: FREEZE_CEILING,
            may_have_lost_a_child: false,
        }
    }

    /// Returns the tree frozen, with the ladder that this system allows. The policy freezes only
    /// before the kill, but a member may die of the polite signal too.
    pub fn freeze(machine: M, takeover: &Takeover) -> (Self, StopSteps) {
        let members = takeover.members.as_deref();
        let mut tree = Self::new(machine, takeover.root, members.unwrap_or(&[]));
        tree.is_root_alone = members.is_none();
        let mut steps = takeover.steps;
        tree.freeze_ceiling = FREEZE_CEILING.max(steps.confirm_within);
        tree.freeze_all();
        tree.requires_seal = tree.machine.can_freeze();
        // Windows has only the kill for a stranger, so a grace would be a wait for nothing.
        steps.polite = steps.polite.filter(|_| tree.machine.can_freeze());
        (tree, steps)
    }

    fn freeze_all(&mut self) {
        let mut tried = HashSet::new();
        for _ in 0..MAX_FREEZE_ROUNDS {
            let listed = self.list().unwrap_or_default().processes;
            let alive = listed.iter().filter(|seen| seen.is_alive());
            let newcomers =
                Vec::from_iter(alive.map(|seen| seen.id).filter(|&id| tried.insert(id)));
            if newcomers.is_empty() {
                break;
            }
            self.signal_each(&newcomers, &[Signal::Stop]);
        }
    }

    /// A fork that was under way when the signal came still completes, so its child is sure to be
    /// listed only once the parent has come to rest.
    fn await_freeze(&mut self) {
        let start = self.machine.clock();
        let mut thawed = Vec::new();
        while self.machine.clock() - start < self.freeze_ceiling {
            let mut blocked = Vec::new();
            self.freezing.retain(|&member| {
                let state = self
                    .machine
                    .reread_process(member)
                    .map(|seen| Some(seen?.state));
                blocked.extend(matches!(state, Ok(Some(State::Sleeping))).then_some(member));
                !matches!(state, Ok(None | Some(State::Suspended | State::Zombie)))
            });
            if self.freezing.is_empty() {
                if thawed.is_empty() {
                    return;
                }
                self.signal_each(&std::mem::take(&mut thawed), &[Signal::Stop]);
            } else if self.machine.clock() - start > BLOCKED_PATIENCE {
                thawed.extend(self.thaw_below(&blocked));
            }
            self.machine.pause(Duration::from_millis(1));
        }
        self.signal_each(&thawed, &[Signal::Stop]);
        self.freezing.clear();
        self.may_have_lost_a_child = true;
    }

    /// The parent in a `vfork` comes to rest only when its child has run its exec.
    fn thaw_below(&mut self, blocked: &[Identity]) -> Vec<Identity> {
        let below = self.machine.subtrees(blocked).unwrap_or_default().processes;
        let is_child = |seen: &ProcessInfo| blocked.iter().any(|parent| parent.pid == seen.ppid);
        let mut thawed = Vec::from_iter(below.into_iter().filter(is_child).map(|seen| seen.id));
        thawed.retain(|child| self.frozen.contains(child) && !self.freezing.contains(child));
        self.signal_each(&thawed, &[Signal::Continue]);
        thawed
    }

    fn send(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        self.machine.send(member, signal)?;
        match signal {
            Signal::Stop => self
                .freezing
                .extend(self.frozen.insert(member).then_some(member)),
            Signal::Continue => {
                self.frozen.remove(&member);
                self.sealed.remove(&member);
            }
            _ => self.may_have_lost_a_child |= self.requires_seal && !self.sealed.contains(&member),
        }
        Ok(())
    }
}

impl<M: ProcessApi> Drop for ForeignTree<M> {
    fn drop(&mut self) {
        for &member in self.known.iter().rev() {
            if self.frozen.contains(&member) {
                let _ = self.machine.send(member, Signal::Continue);
            }
        }
    }
}

impl<M: ProcessApi> Tracker for ForeignTree<M> {
    fn system(&self) -> &dyn crate::model::ProcessApi {
        &self.machine
    }

    fn proof(&self) -> Proof {
        Proof::Listing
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
        self.await_freeze();
        let mut listing = if self.is_root_alone {
            Listing {
                processes: Vec::from_iter(self.machine.reread_process(self.root.0)?),
                complete: true,
            }
        } else {
            Listing::best_of(LISTING_ATTEMPTS, || self.machine.subtrees(&self.known))?
        };
        let listed = listing.processes.iter().map(|seen| seen.id);
        let earlier = std::mem::replace(&mut self.known, listed.collect());
        if !listing.complete {
            // One that is missing may be there, and frozen.
            let listed = HashSet::<Identity>::from_iter(self.known.iter().copied());
            self.known.extend(
                earlier
                    .into_iter()
                    .filter(|member| !listed.contains(member)),
            );
        }
        listing.complete &= !self.may_have_lost_a_child;
        if listing.complete {
            self.sealed.clone_from(&self.frozen);
        }
        Ok(listing)
    }

    fn read_process(&mut self, pid: u32) -> io::Result<Option<ProcessInfo>> {
        self.machine.read_process(pid)
    }

    /// Children are let go first. If a parent's death orphaned a group with a frozen member, the
    /// kernel would thaw that whole group and hang it up; and on macOS the polite signal can kill
    /// a parent that is still frozen.
    fn signal_each(&mut self, members: &[Identity], signals: &[Signal]) -> bool {
        let mut members = members.to_vec();
        if !self.frozen.is_empty() && signals != [Signal::Stop] {
            members.reverse();
        }
        for member in members {
            for &signal in signals {
                // A member that cannot be signalled stays in the listings, and ends up a survivor.
                let _ = self.send(member, signal);
            }
        }
        self.machine.can_freeze()
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        self.send(self.root.0, signal)
    }
}
