//! Holds a tree on Linux, where the keeper adopts its orphans as a child subreaper.
//!
//! If orphans can leave the keeper's subtree, the tracker falls back to following known members.

use std::collections::HashSet;
use std::io;

use crate::model::{
    Change, Details, Enforcer, EnvironmentQuery, Identity, Listing, Loss, PipeApi, ProcessApi,
    ProcessInfo, Proof, Signal, Tracker,
};
use crate::os::algorithms::proc_walk::OwnChildren;
use crate::os::tracker_api::SubreaperApi;
use crate::os::{System, limit_blocking_reads};

/// The limit keeps a stream of dying orphans from making the keeper deaf to its owner.
const REAPS_PER_BATCH: usize = 1024;

/// Beyond these limits, a listing is used to find out whether any member is new.
const MOST_PIDS_TO_CHECK: u64 = 256;
const MOST_ANCESTORS_TO_CHECK: usize = 32;

pub struct SubreaperTracker {
    os: Box<dyn SubreaperApi>,
    proof: Proof,
    root: Option<u32>,
    children: OwnChildren,
    /// What the last `wait` said, unless the batch was cut short.
    has_children: Option<bool>,
    /// The members of the last listing. Where orphans leave the subtree, the next starts from them.
    known: Vec<Identity>,
    /// The keeper is a subreaper, but the init of another PID namespace may have adopted a member.
    has_namespace_orphans: bool,
    /// The members whose descriptors have been searched for an io_uring.
    searched: HashSet<Identity>,
}

impl SubreaperTracker {
    pub fn new(os: Box<dyn SubreaperApi>) -> Self {
        Self {
            proof: os.proof(),
            root: os.root().map(|root| root.pid),
            children: OwnChildren::default(),
            has_children: None,
            known: Vec::from_iter(os.root()),
            has_namespace_orphans: false,
            searched: HashSet::new(),
            os,
        }
    }
}

impl Tracker for SubreaperTracker {
    fn system(&self) -> &dyn ProcessApi {
        &System
    }

    fn proof(&self) -> Proof {
        self.proof
    }

    fn lost(&self) -> Vec<Loss> {
        self.os.lost()
    }

    fn root_pid(&self) -> Option<u32> {
        self.root
    }

    fn changes(&mut self) -> Vec<Change> {
        // The wakeup is cleared first, so that a child that exits after the last `wait` causes another.
        self.os.clear_wakeup();
        let mut changes = Vec::new();
        self.has_children = None;
        while changes.len() < REAPS_PER_BATCH {
            let waited = self.os.wait();
            let Ok(Some((pid, change))) = waited else {
                self.has_children = Some(waited.is_ok());
                break;
            };
            let has_exited = matches!(change, Change::RootExited(_));
            if has_exited {
                self.children.note_reaped(pid);
            }
            if self.root != Some(pid) {
                changes.extend(has_exited.then_some(Change::Departed(pid)));
                continue;
            }
            changes.push(change);
            if has_exited {
                self.root = None;
                break;
            }
        }
        changes
    }

    /// A subreaper with no child has no descendant: an orphan becomes its child before the
    /// orphan's parent can be reaped. The exception is an orphan in another's PID namespace. Once
    /// one of those has been found, only listings can tell when the tree is gone.
    fn is_empty(&mut self) -> bool {
        if self.proof != Proof::Kernel
            || self.has_children.unwrap_or_else(|| self.os.has_children())
            || !self.os.io_urings_are_closed()
        {
            return false;
        }
        limit_blocking_reads();
        let orphans = self.os.namespace_orphans();
        if orphans.has_doubt || !orphans.members.is_empty() {
            self.known = orphans.members;
            (self.proof, self.has_namespace_orphans) = (Proof::Listing, true);
        }
        !self.has_namespace_orphans
    }

    fn list(&mut self) -> io::Result<Listing> {
        limit_blocking_reads();
        let orphans = match self.proof {
            Proof::None if self.os.lost().contains(&Loss::Proc) => {
                return Ok(super::only_the_root(self.root));
            }
            // Nothing leads to an orphan, but a stop can still reach what is below the root.
            Proof::None => Vec::new(),
            Proof::Kernel => {
                let (listing, children) = self.os.own_descendants()?;
                self.children = children;
                return Ok(listing);
            }
            _ if self.has_namespace_orphans => self.os.namespace_orphans().members,
            _ => self.os.tagged_processes()?,
        };
        let listing = System.subtrees(&[&self.known[..], &orphans].concat())?;
        self.known = listing.processes.iter().map(|member| member.id).collect();
        Ok(listing)
    }

    fn prepare_to_stop(&mut self, members: &[Identity]) {
        // A member's descriptors can be read only while it lives.
        let unsearched = members
            .iter()
            .filter(|&&member| self.searched.insert(member));
        self.os
            .search_for_io_urings(unsearched.map(|member| member.pid).collect());
    }

    fn signal_each(&mut self, members: &[Identity], signals: &[Signal]) -> bool {
        self.prepare_to_stop(members);
        for &member in members {
            // A member that cannot be signalled stays in the listings, and ends up a survivor.
            let _ = if self.root == Some(member.pid) || self.children.contains(member) {
                signals
                    .iter()
                    .try_for_each(|&signal| self.os.signal_child(member.pid, signal))
            } else {
                self.os.signal_in_turn(member, signals)
            };
        }
        !members.is_empty()
    }

    fn enforcer(&self) -> Option<&dyn Enforcer> {
        self.os.enforcer()
    }

    fn release(&mut self) -> io::Result<()> {
        self.os.remove_enforcer();
        Ok(())
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        self.root
            .map_or(Ok(()), |root| self.os.signal_child(root, signal))
    }

    fn root_shares_terminal_signals(&self) -> bool {
        self.root
            .is_none_or(|root| self.os.is_in_owners_group(root))
    }

    fn command_lines(&mut self, members: &[&ProcessInfo], room: usize) -> Vec<Vec<String>> {
        self.os.command_lines(members, room)
    }

    fn in_environments(
        &mut self,
        members: &[&ProcessInfo],
        read: EnvironmentQuery,
    ) -> Vec<Vec<Option<String>>> {
        self.os.in_environments(members, read)
    }

    fn details(&mut self, members: &[&ProcessInfo]) -> Vec<Details> {
        self.searched.extend(members.iter().map(|member| member.id));
        self.os.details(members)
    }

    fn pipes(&self) -> &dyn PipeApi {
        self.os.pipes()
    }

    fn is_orphan(&mut self, member: &ProcessInfo) -> bool {
        member.ppid == std::process::id() && self.root != Some(member.id.pid)
    }

    fn tag(&mut self, member: Identity, tag: u32) {
        self.os.tag(member, tag);
    }

    fn tag_of(&mut self, member: Identity) -> Option<u32> {
        self.os.tag_of(member)
    }

    fn spawn_counter(&mut self) -> Option<u64> {
        self.os.spawn_counter()
    }

    /// The counter is the newest pid, so only the pids up to it need a look, however large the tree.
    ///
    /// They are looked at oldest first. A process that is found gone has finished its forks, so each
    /// of its children has a pid that is still to be looked at, or has moved the counter again.
    fn counter_if_nobody_is_new(&mut self, since: u64) -> Option<u64> {
        let mut checked = since;
        loop {
            let now = self.os.spawn_counter()?;
            if now == checked {
                return Some(now);
            }
            let is_few = checked < now && now - since <= MOST_PIDS_TO_CHECK;
            let is_clear = |pid| u32::try_from(pid).is_ok_and(is_no_live_descendant);
            if self.proof != Proof::Kernel || !is_few || !(checked + 1..=now).all(is_clear) {
                return None;
            }
            checked = now;
        }
    }

    fn session_of(&mut self, member: Identity) -> Option<u32> {
        self.os.session_of(member.pid)
    }
}

/// True only if whoever has this pid has exited, or certainly does not descend from this process.
fn is_no_live_descendant(pid: u32) -> bool {
    let mut process = match System.read_process(pid) {
        Ok(Some(process)) if process.is_alive() => process,
        gone => return gone.is_ok(),
    };
    for _ in 0..MOST_ANCESTORS_TO_CHECK {
        if process.ppid == 0 || process.ppid == std::process::id() {
            return process.ppid == 0;
        }
        match System.read_process(process.ppid) {
            Ok(Some(parent)) if parent.is_parent_of(&process) => process = parent,
            _ => break,
        }
    }
    false
}
