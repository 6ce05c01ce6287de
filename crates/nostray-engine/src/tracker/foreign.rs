//! A tree that no keeper holds: some known processes, and whatever descends from them.
//!
//! An orphan leaves such a tree unnoticed. So the stop machine freezes a member, and lists its
//! children, before any signal that the member may die of. This tracker checks that the freeze took
//! effect, and reports it if a member was signalled without one.

use std::collections::HashSet;
use std::io;

use super::freezes::PendingFreezes;
use crate::model::{Change, Freezing, Identity, Listing, Process, ProcessApi};
use crate::model::{Proof, Signal, Tracker};

/// Dropping it thaws the members that it still has frozen.
pub struct ForeignTree<S: ProcessApi> {
    system: S,
    root: Process,
    is_root_alone: bool,
    /// A member that has been listed once stays a member when it is reparented.
    known: Vec<Identity>,
    /// The members that were sent SIGSTOP, and no SIGCONT since.
    frozen: HashSet<Identity>,
    freezing: PendingFreezes,
    /// The members that have been suspended since before a complete listing, which therefore showed
    /// all their children.
    with_known_children: HashSet<Identity>,
    may_have_lost_members: bool,
}

impl<S: ProcessApi> ForeignTree<S> {
    /// `others` is `None` if the root's descendants could not be listed; then only the root is stopped.
    pub fn new(system: S, root: Process, others: Option<&[Process]>) -> Self {
        let known = [&[root], others.unwrap_or_default()].concat();
        Self {
            system,
            root,
            is_root_alone: others.is_none(),
            known: known.iter().map(|process| process.0).collect(),
            frozen: HashSet::new(),
            freezing: PendingFreezes::default(),
            with_known_children: HashSet::new(),
            may_have_lost_members: others.is_none(),
        }
    }

    /// For what is left when a keeper has been killed. The orphans that the keeper had adopted are
    /// out of reach, unless they are among `known`.
    pub fn without_its_keeper(system: S, root: Process, known: &[Process]) -> Self {
        let mut tree = Self::new(system, root, Some(known));
        tree.may_have_lost_members = true;
        tree
    }

    fn send(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        self.system.send(member, signal)?;
        self.freezing.note_sent(member, signal);
        if signal == Signal::Stop {
            self.frozen.insert(member);
            return Ok(());
        }
        if signal == Signal::Continue {
            self.frozen.remove(&member);
            self.with_known_children.remove(&member);
        } else if self.system.can_freeze() && !self.with_known_children.contains(&member) {
            self.may_have_lost_members = true;
        }
        Ok(())
    }
}

impl<S: ProcessApi> Drop for ForeignTree<S> {
    fn drop(&mut self) {
        for &member in self.known.iter().rev() {
            if self.frozen.contains(&member) {
                let _ = self.system.send(member, Signal::Continue);
            }
        }
    }
}

impl<S: ProcessApi> Tracker for ForeignTree<S> {
    fn system(&self) -> &dyn ProcessApi {
        &self.system
    }

    fn proof(&self) -> Proof {
        match self.system.can_freeze() {
            true => Proof::FrozenListing,
            false => Proof::Listing,
        }
    }

    fn root_pid(&self) -> Option<u32> {
        Some(self.root.pid())
    }

    /// There are none to report, since exit statuses go to the members' parents.
    fn changes(&mut self) -> Vec<Change> {
        Vec::new()
    }

    fn is_empty(&mut self) -> bool {
        false
    }

    fn list(&mut self) -> io::Result<Listing> {
        self.freezing.check(&self.system);
        let listing = if self.is_root_alone {
            Listing {
                processes: Vec::from_iter(self.system.reread_process(self.root.0)?),
                complete: true,
            }
        } else {
            Listing::first_complete(|| self.system.subtrees(&self.known))?
        };
        let listed = listing.processes.iter().map(|info| info.id);
        let mut earlier = std::mem::replace(&mut self.known, listed.collect());
        if listing.complete {
            self.with_known_children.clone_from(&self.frozen);
            (self.with_known_children)
                .retain(|&member| self.freezing.progress_of(member) == Freezing::No);
        } else {
            // A member that is missing may still be there, and need to be thawed.
            let listed = HashSet::<Identity>::from_iter(self.known.iter().copied());
            earlier.retain(|member| !listed.contains(member));
            self.known.extend(earlier);
        }
        Ok(listing)
    }

    fn freezing(&self, member: Identity) -> Freezing {
        self.freezing.progress_of(member)
    }

    fn may_have_lost_members(&self) -> bool {
        self.may_have_lost_members
    }

    /// While members are frozen, children are signalled before their parents. If a parent's death
    /// orphaned a process group with a frozen member, the kernel would send that whole group SIGHUP
    /// and SIGCONT; and on macOS the polite signal can kill a parent that is still frozen.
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
        self.system.can_freeze()
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        self.send(self.root.0, signal)
    }
}
