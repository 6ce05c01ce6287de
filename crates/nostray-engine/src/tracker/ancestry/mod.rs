//! Holds a tree on macOS, by following each fork. Nothing there proves a tree empty.

mod membership;
mod older_processes;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use membership::Membership;

use super::freezes::PendingFreezes;
use crate::model::{
    Change, Freezing, Identity, Listing, Loss, PipeApi, ProcessApi, Proof, Signal, Tracker,
};
use crate::os::System;
use crate::os::tracker_api::AncestryApi;

/// An incomplete listing may leave a member unwatched, so another is made after this long.
const RELIST_AFTER: Duration = Duration::from_millis(20);

/// No `SIGCHLD` comes when a child is continued, so a suspended root is polled at this interval.
const POLL_SUSPENDED_ROOT: Duration = Duration::from_millis(250);

pub struct AncestryTracker {
    os: Box<dyn AncestryApi>,
    root: Option<u32>,
    root_is_suspended: bool,
    /// `None` where the proof is [`Proof::None`].
    membership: Option<Membership>,
    freezing: PendingFreezes,
}

impl AncestryTracker {
    pub fn new(os: Box<dyn AncestryApi>) -> Self {
        let (root, ids) = os.root();
        Self {
            os,
            root: Some(root),
            root_is_suspended: false,
            membership: ids.map(|ids| Membership::new(root, ids)),
            freezing: PendingFreezes::default(),
        }
    }

    /// Finds the children of new forks, and returns the members besides the root that have exited.
    fn follow_events(&mut self) -> Vec<Change> {
        let mut events = self.os.take_events();
        if events.needs_listing {
            let _ = self.list();
        }
        events.exited.retain(|&pid| Some(pid) != self.root);
        events.exited.into_iter().map(Change::Departed).collect()
    }
}

impl Tracker for AncestryTracker {
    fn system(&self) -> &dyn ProcessApi {
        &System
    }

    fn proof(&self) -> Proof {
        self.os.proof()
    }

    fn lost(&self) -> Vec<Loss> {
        let mut lost = self.os.lost();
        let is_weak = (self.membership.as_ref()).is_some_and(|it| !it.knows_first_parents());
        lost.extend(is_weak.then_some(Loss::FirstParent));
        lost
    }

    fn root_pid(&self) -> Option<u32> {
        self.root
    }

    fn changes(&mut self) -> Vec<Change> {
        // The events are taken first, so that a root that exits after the `wait` causes another.
        let mut changes = self.follow_events();
        if let Some((_, change)) = self.root.and_then(|root| self.os.wait(root)) {
            self.root_is_suspended = matches!(change, Change::RootSuspended(_));
            if matches!(change, Change::RootExited(_)) {
                // A child that the root has just waited for must not seem to have outlived it.
                changes.extend(self.follow_events());
                self.root = None;
            }
            changes.push(change);
        }
        if self.root_is_suspended {
            self.os.set_timer(POLL_SUSPENDED_ROOT);
        }
        changes
    }

    fn is_empty(&mut self) -> bool {
        false
    }

    fn list(&mut self) -> io::Result<Listing> {
        self.freezing.check(&System);
        // A SIGCONT, such as the one that comes with a terminal's hang-up, may have undone the
        // SIGSTOP. The stop would then wait in vain for that member.
        for member in self.freezing.members() {
            let _ = System.send(member, Signal::Stop);
        }
        let Some(membership) = &mut self.membership else {
            return Ok(super::only_the_root(self.root));
        };
        let listing = membership.list(self.os.membership());
        if !listing.as_ref().is_ok_and(|listing| listing.complete) {
            self.os.set_timer(RELIST_AFTER);
        }
        listing
    }

    fn signal(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        if self.root == Some(member.pid) {
            self.signal_root(signal)?;
        } else {
            System.send(member, signal)?;
        }
        self.freezing.note_sent(member, signal);
        Ok(())
    }

    fn freezing(&self, member: Identity) -> Freezing {
        self.freezing.progress_of(member)
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        self.root
            .map_or(Ok(()), |root| self.os.signal_child(root, signal))
    }

    fn root_shares_terminal_signals(&self) -> bool {
        // A root that is exiting has no group to ask for, but it takes no signal either.
        self.root
            .is_none_or(|root| self.os.is_in_owners_group(root))
    }

    fn pipes(&self) -> &dyn PipeApi {
        self.os.pipes()
    }

    fn tag(&mut self, member: Identity, tag: u32) {
        if let Some(membership) = &mut self.membership {
            membership.tag(self.os.membership().kernel().serial_of(member), tag);
        }
    }

    fn tag_of(&mut self, member: Identity) -> Option<u32> {
        let serial = self.os.membership().kernel().serial_of(member);
        self.membership.as_ref()?.tag_of(serial)
    }
}
