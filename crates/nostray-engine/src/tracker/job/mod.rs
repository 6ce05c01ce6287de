//! Holds a tree on Windows, in a job object.
//!
//! The job's own count and list drop a process as it begins to exit, while its files are still
//! open. Only its handle tells when they are closed, so the tracker holds one for every member. An
//! open handle also keeps the pid from being given out again.

mod relations;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::ExitStatus;

use relations::{Attached, groups_to_interrupt, parents_first};

use crate::model::{
    Change, Enforcer, Identity, Listing, ProcessApi, ProcessInfo, Proof, Signal, StatusExt, Tracker,
};
use crate::os::System;
use crate::os::tracker_api::{Counts, JobApi, JobProcess, unsupported_signal};

struct Member {
    handle: Box<dyn JobProcess>,
    tag: Option<u32>,
    /// False if it had exited when it was found, which may have been before the root did.
    was_seen_running: bool,
}

impl Member {
    /// A failed query counts as running.
    fn exit_status(&self) -> Option<ExitStatus> {
        self.handle.exit_status().unwrap_or(None)
    }
}

pub struct JobTracker {
    job: Box<dyn JobApi>,
    root: Option<u32>,
    members: BTreeMap<u32, Member>,
    /// Pids that the job has named, and whose processes could not be examined.
    unexamined: BTreeSet<u32>,
    /// Every pid that a member is known to have had.
    past_pids: BTreeSet<u32>,
    /// How many of [`Counts::total`] are watched, or known to be gone.
    accounted: u32,
    last_listed: Vec<Identity>,
    /// The signal that the last Ctrl-Break stood for.
    interrupted_with: Option<Signal>,
}

impl JobTracker {
    pub fn new(job: Box<dyn JobApi>, root_pid: u32, root: Box<dyn JobProcess>) -> Self {
        let mut members = Self {
            job,
            root: Some(root_pid),
            members: BTreeMap::new(),
            unexamined: BTreeSet::new(),
            past_pids: BTreeSet::new(),
            accounted: 0,
            last_listed: Vec::new(),
            interrupted_with: None,
        };
        members.enter(root_pid, root);
        members
    }

    fn kill(&self, targets: &[Identity]) {
        for member in targets.iter().filter_map(|&target| self.find(target)) {
            // A member that cannot be killed stays in the listings, and ends up a survivor.
            let _ = member.handle.kill();
        }
    }

    /// Sends Ctrl-Break in place of `signal`, to one process group or to all that hold only targets.
    /// Returns whether any group got it.
    fn interrupt(&mut self, targets: &[Identity], signal: Signal, only_group: Option<u32>) -> bool {
        use Signal::{Hangup, Interrupt, Quit, Terminate};
        if !matches!(signal, Hangup | Interrupt | Quit | Terminate) {
            return false;
        }
        let console = Vec::from_iter(self.job.console_processes().into_iter().map(
            |(pid, group)| Attached {
                group,
                is_target: self.may_reach(pid, targets),
            },
        ));
        let mut was_sent = false;
        for group in groups_to_interrupt(&console) {
            was_sent |=
                only_group.is_none_or(|only| only == group) && self.job.send_ctrl_break(group);
        }
        self.interrupted_with = was_sent.then_some(signal).or(self.interrupted_with);
        was_sent
    }

    /// Whether a signal that is meant for `targets` may reach this process: it is one of them, or
    /// a member that was born since they were listed.
    fn may_reach(&mut self, pid: u32, targets: &[Identity]) -> bool {
        self.take_announcements();
        let has_pid = |id: &Identity| id.pid == pid;
        self.members.contains_key(&pid)
            && (targets.iter().any(has_pid) || !self.last_listed.iter().any(has_pid))
    }

    fn find(&self, id: Identity) -> Option<&Member> {
        let member = self.members.get(&id.pid)?;
        let info = member.handle.read_process().ok()?;
        id.is(info.id).then_some(member)
    }

    /// The root never counts as a console host, even if the command is `conhost.exe`.
    fn is_console_host(&self, pid: u32, member: &Member) -> bool {
        self.root != Some(pid) && member.handle.is_console_host()
    }

    fn running(&self) -> impl Iterator<Item = (u32, &Member)> {
        let members = self.members.iter().map(|(&pid, member)| (pid, member));
        members.filter(|(_, member)| member.exit_status().is_none())
    }

    fn take_announcements(&mut self) {
        self.admit(self.job.announced_pids());
    }

    fn admit(&mut self, pids: Vec<u32>) {
        for pid in pids {
            self.past_pids.insert(pid);
            self.unexamined.remove(&pid);
            match self.examine(pid) {
                Ok(Some(handle)) => self.enter(pid, handle),
                Ok(None) => {}
                Err(_) => drop(self.unexamined.insert(pid)),
            }
        }
    }

    /// The handle of a member that the tracker does not hold yet.
    fn examine(&self, pid: u32) -> io::Result<Option<Box<dyn JobProcess>>> {
        if self.members.contains_key(&pid) {
            return Ok(None);
        }
        // The pid may have been recycled since the job named it, so the handle is asked too.
        match self.job.open(pid)? {
            Some(handle) if handle.is_in_job()? => Ok(Some(handle)),
            _ => Ok(None),
        }
    }

    fn enter(&mut self, pid: u32, mut handle: Box<dyn JobProcess>) {
        self.past_pids.insert(pid);
        handle.watch();
        let mut member = Member {
            tag: self.inherited_tag(&*handle),
            handle,
            was_seen_running: false,
        };
        member.was_seen_running = member.exit_status().is_none();
        // A process that has exited may have been counted before, so it is not counted now. A count
        // that is too low only costs a search of the system.
        self.accounted = self.accounted.wrapping_add(member.was_seen_running.into());
        self.members.insert(pid, member);
    }

    fn inherited_tag(&self, child: &dyn JobProcess) -> Option<u32> {
        let child = child.read_process().ok()?;
        let parent = self.members.get(&child.ppid)?;
        let tag = parent.tag?;
        parent
            .handle
            .read_process()
            .ok()?
            .is_parent_of(&child)
            .then_some(tag)
    }

    /// A member may exit before it is opened, and its pid go to a service that is closed to us.
    /// That service would be waited for in vain. Its parent tells it from a member that is closed
    /// to us and still exiting, because a member is started by a member.
    fn forget_strangers(&mut self) {
        let may_be_member = |parent| self.past_pids.contains(&parent);
        (self.unexamined).retain(|&pid| self.job.parent_of(pid).is_none_or(may_be_member));
    }

    /// Searches the system for a member that is still exiting, and whose announcement was lost.
    fn search_system(&mut self) -> io::Result<()> {
        for pid in self.job.all_pids()? {
            match self.examine(pid) {
                Ok(Some(handle)) => self.enter(pid, handle),
                // Most of the system's own processes are closed to us.
                Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Kills the console hosts once no other member is left. A host is never listed, so no stop
    /// kills it, and a stranger that is attached to its console would keep it and the job alive.
    fn kill_idle_console_hosts(&mut self) {
        let is_host = |&(&pid, member): &(&u32, &Member)| self.is_console_host(pid, member);
        // Every member is asked now, so that its handle caches the program's path. Windows no longer
        // gives the path once the process has exited.
        let hosts = self.members.iter().filter(is_host).count();
        if hosts == 0 || hosts < self.members.len() {
            return;
        }
        let is_known = |pid: &u32| self.members.contains_key(pid);
        if self
            .job
            .active_pids()
            .is_ok_and(|pids| pids.iter().all(is_known))
        {
            for host in self.members.values() {
                let _ = host.handle.kill();
            }
        }
    }
}

impl Tracker for JobTracker {
    fn system(&self) -> &dyn ProcessApi {
        &System
    }

    fn proof(&self) -> Proof {
        Proof::Kernel
    }

    fn root_pid(&self) -> Option<u32> {
        self.root
    }

    fn changes(&mut self) -> Vec<Change> {
        // The root is asked first and reported last, so whoever exited before it is reported before it.
        let root_status = self.root.and_then(|root| self.members[&root].exit_status());
        let is_over = |&(&pid, member): &(&u32, &Member)| match self.root {
            Some(root) if root == pid => root_status.is_some(),
            _ => member.exit_status().is_some(),
        };
        let exited = Vec::from_iter(self.members.iter().filter(is_over).map(|(&pid, _)| pid));
        // A member's children are announced before it exits. They must inherit its tag now, before
        // the member is removed below.
        self.take_announcements();
        let mut changes = Vec::new();
        for pid in exited {
            let is_reported = self.members.remove(&pid).is_some_and(|member| {
                member.was_seen_running && !self.is_console_host(pid, &member)
            });
            changes
                .extend((is_reported && self.root != Some(pid)).then_some(Change::Departed(pid)));
        }
        if let Some(status) = root_status {
            self.root = None;
            changes.push(Change::RootExited(status));
        }
        self.kill_idle_console_hosts();
        changes
    }

    fn is_empty(&mut self) -> bool {
        if self.root.is_some() {
            return false;
        }
        // The count comes first. Once it is zero nobody is left to start a process, so every
        // announcement that will ever come is there.
        let Ok(Counts { active: 0, total }) = self.job.counts() else {
            return false;
        };
        self.take_announcements();
        self.admit(Vec::from_iter(self.unexamined.iter().copied()));
        if self.accounted != total {
            if self.search_system().is_err() {
                return false;
            }
            self.accounted = total;
        }
        self.forget_strangers();
        self.unexamined.is_empty() && self.running().next().is_none()
    }

    /// The members that have not finished exiting, without the console hosts.
    fn list(&mut self) -> io::Result<Listing> {
        self.take_announcements();
        let active = self.job.active_pids()?;
        self.admit(active.clone());
        let hidden = |pid| ProcessInfo::hidden(Identity::hidden(pid), 0);
        let examined = self
            .running()
            .filter(|&(pid, member)| !self.is_console_host(pid, member))
            .map(|(pid, member)| member.handle.read_process().unwrap_or(hidden(pid)));
        // An unexamined pid that the job does not list may be a stranger's by now.
        let unexamined = active.iter().filter(|pid| self.unexamined.contains(pid));
        let processes = parents_first(examined.chain(unexamined.map(|&pid| hidden(pid))).collect());
        self.last_listed = processes.iter().map(|info| info.id).collect();
        Ok(Listing {
            processes,
            // One that began to exit during the listing may have started another first.
            complete: self
                .job
                .active_pids()?
                .iter()
                .all(|pid| active.contains(pid)),
        })
    }

    /// Windows cannot suspend a whole process. A scope needs no freeze either, because the child of
    /// a killed member stays in the job, with its tag.
    fn signal_each(&mut self, members: &[Identity], signals: &[Signal]) -> bool {
        match signals {
            [Signal::Kill, ..] => {
                self.kill(members);
                true
            }
            // After a Ctrl-C the members may be tidying up already, so they get the grace anyway.
            [polite, ..] => {
                self.interrupt(members, *polite, None) || self.job.has_caught_console_event()
            }
            [] => false,
        }
    }

    fn kill_all(&mut self) -> bool {
        self.job.kill_all().is_ok()
    }

    fn enforcer(&self) -> Option<&dyn Enforcer> {
        self.job.enforcer()
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        let Some(root) = self.root else {
            return Ok(());
        };
        if signal == Signal::Kill {
            return self.members[&root].handle.kill();
        }
        let members = Vec::from_iter(self.list()?.processes.iter().map(|member| member.id));
        let has_exited = members.iter().all(|member| member.pid != root);
        if has_exited || self.interrupt(&members, signal, Some(root)) {
            Ok(())
        } else {
            Err(unsupported_signal(signal))
        }
    }

    /// Ctrl-C and Ctrl-Break leave the same exit code, so the signal that we sent decides.
    fn fatal_signal(&self, status: ExitStatus) -> Option<Signal> {
        status
            .fatal_signal(true)
            .map(|interrupt| self.interrupted_with.unwrap_or(interrupt))
    }

    fn release(&mut self) -> io::Result<()> {
        self.job.release()
    }

    /// Windows has no mark that children inherit, so the tracker copies this tag to each new child.
    fn tag(&mut self, member: Identity, tag: u32) {
        // Whoever has been born so far inherits the old tag.
        self.take_announcements();
        if self.find(member).is_some() {
            let entry = self.members.entry(member.pid);
            entry.and_modify(|member| member.tag = Some(tag));
        }
    }

    fn tag_of(&mut self, member: Identity) -> Option<u32> {
        self.find(member)?.tag
    }

    fn spawn_counter(&mut self) -> Option<u64> {
        Some(self.job.counts().ok()?.total.into())
    }
}
