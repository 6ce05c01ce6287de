//! Who is a member of a Windows job, and when the job is empty.
//!
//! The job's own count and list drop a process as it begins to exit, while its files are still
//! open. Only its handle tells when they are closed, so the ledger holds one for every member. An
//! open handle also keeps the pid from being given out again.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::ExitStatus;

use super::job_kinship::{is_parent, parents_first};
use crate::model::{Change, Identity, Listing, ProcessInfo};

#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// The members that have not begun to exit.
    pub active: u32,
    /// All that the job ever had.
    pub total: u32,
}

/// A job, and the system around it. No method blocks.
pub trait JobObject {
    type Handle;

    fn counts(&self) -> io::Result<Counts>;

    /// The members that have not begun to exit.
    fn active_pids(&self) -> io::Result<Vec<u32>>;

    /// The pids that joined since the last call. Some may be missing, and some recycled by now.
    fn announced_pids(&self) -> Vec<u32>;

    /// Every process of the system.
    fn all_pids(&self) -> io::Result<Vec<u32>>;

    /// `None` if no process has this pid.
    fn open(&self, pid: u32) -> io::Result<Option<Self::Handle>>;

    fn contains(&self, process: &Self::Handle) -> io::Result<bool>;

    /// Has the keeper woken when the process exits.
    fn watch(&self, process: &mut Self::Handle);

    /// `None` until its handle is signalled.
    fn exit_status(&self, process: &Self::Handle) -> io::Result<Option<ExitStatus>>;

    fn read_process(&self, process: &Self::Handle) -> io::Result<ProcessInfo>;

    /// Whether it is the system's `conhost.exe`, which joins the job with a member's new console.
    fn is_console_host(&self, process: &Self::Handle) -> bool;

    fn kill(&self, process: &Self::Handle) -> io::Result<()>;

    fn kill_all(&self) -> io::Result<()>;
}

struct Member<H> {
    handle: H,
    tag: Option<u32>,
    /// False if it had exited when it was found, which may have been before the root did.
    was_seen_running: bool,
}

pub struct JobMembers<J: JobObject> {
    job: J,
    root: Option<u32>,
    members: BTreeMap<u32, Member<J::Handle>>,
    /// Pids that the job has named, and whose processes could not be examined.
    unexamined: BTreeSet<u32>,
    /// How many of [`Counts::total`] are watched, or known to be gone.
    accounted: u32,
    last_listed: Vec<Identity>,
}

impl<J: JobObject> JobMembers<J> {
    pub fn new(job: J, root_pid: u32, root: J::Handle) -> Self {
        let mut members = Self {
            job,
            root: Some(root_pid),
            members: BTreeMap::new(),
            unexamined: BTreeSet::new(),
            accounted: 0,
            last_listed: Vec::new(),
        };
        members.enter(root_pid, root);
        members
    }

    pub fn job(&self) -> &J {
        &self.job
    }

    pub fn root_pid(&self) -> Option<u32> {
        self.root
    }

    pub fn changes(&mut self) -> Vec<Change> {
        // The root is asked first and reported last, so whoever exited before it is reported before it.
        let root_status = self
            .root
            .and_then(|root| self.status_of(&self.members[&root]));
        let is_over = |&(&pid, member): &(&u32, &Member<_>)| match self.root {
            Some(root) if root == pid => root_status.is_some(),
            _ => self.status_of(member).is_some(),
        };
        let exited = Vec::from_iter(self.members.iter().filter(is_over).map(|(&pid, _)| pid));
        // Their children were announced before they exited, and inherit before they are forgotten.
        self.take_announcements();
        let mut changes = Vec::new();
        for pid in exited {
            let is_news = self.members.remove(&pid).is_some_and(|member| {
                member.was_seen_running && !self.is_console_host(pid, &member)
            });
            changes.extend((is_news && self.root != Some(pid)).then_some(Change::Departed(pid)));
        }
        if let Some(status) = root_status {
            self.root = None;
            changes.push(Change::RootExited(status));
        }
        self.dismiss_console_hosts();
        changes
    }

    pub fn is_empty(&mut self) -> bool {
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
            if self.sweep().is_err() {
                return false;
            }
            self.accounted = total;
        }
        self.unexamined.is_empty() && self.running().next().is_none()
    }

    /// The members that have not finished exiting, without the console hosts.
    pub fn list(&mut self) -> io::Result<Listing> {
        self.take_announcements();
        let active = self.job.active_pids()?;
        self.admit(active.clone());
        let hidden = |pid| ProcessInfo::hidden(Identity::hidden(pid), 0);
        let examined = self
            .running()
            .filter(|&(pid, member)| !self.is_console_host(pid, member))
            .map(|(pid, member)| self.job.read_process(&member.handle).unwrap_or(hidden(pid)));
        // An unexamined pid that the job does not list may be a stranger's by now.
        let unexamined = active.iter().filter(|pid| self.unexamined.contains(pid));
        let processes = parents_first(examined.chain(unexamined.map(|&pid| hidden(pid))).collect());
        self.last_listed = processes.iter().map(|seen| seen.id).collect();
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

    pub fn kill(&self, targets: &[Identity]) {
        for member in targets.iter().filter_map(|&target| self.find(target)) {
            // One that cannot be killed stays in the listings, and ends up a survivor.
            let _ = self.job.kill(&member.handle);
        }
    }

    /// Kills the job, which no newcomer can outrun.
    pub fn kill_all(&self) -> io::Result<()> {
        self.job.kill_all()
    }

    pub fn kill_root(&self) -> io::Result<()> {
        self.root
            .map_or(Ok(()), |root| self.job.kill(&self.members[&root].handle))
    }

    /// Whether a signal that is meant for `targets` may reach this process: it is one of them, or
    /// a member that was born since they were listed.
    pub fn may_reach(&mut self, pid: u32, targets: &[Identity]) -> bool {
        self.take_announcements();
        let has_pid = |id: &Identity| id.pid == pid;
        self.members.contains_key(&pid)
            && (targets.iter().any(has_pid) || !self.last_listed.iter().any(has_pid))
    }

    /// Windows has no mark that children inherit, so the ledger hands this one down at each birth.
    pub fn tag(&mut self, member: Identity, tag: u32) {
        // Whoever has been born so far inherits the old tag.
        self.take_announcements();
        if self.find(member).is_some() {
            let entry = self.members.entry(member.pid);
            entry.and_modify(|member| member.tag = Some(tag));
        }
    }

    pub fn tag_of(&self, member: Identity) -> Option<u32> {
        self.find(member)?.tag
    }

    fn find(&self, id: Identity) -> Option<&Member<J::Handle>> {
        let member = self.members.get(&id.pid)?;
        let seen = self.job.read_process(&member.handle).ok()?;
        id.is(seen.id).then_some(member)
    }

    /// The root is the command, whatever program it is.
    fn is_console_host(&self, pid: u32, member: &Member<J::Handle>) -> bool {
        self.root != Some(pid) && self.job.is_console_host(&member.handle)
    }

    /// A failed query counts as running.
    fn status_of(&self, member: &Member<J::Handle>) -> Option<ExitStatus> {
        self.job.exit_status(&member.handle).unwrap_or(None)
    }

    fn running(&self) -> impl Iterator<Item = (u32, &Member<J::Handle>)> {
        let members = self.members.iter().map(|(&pid, member)| (pid, member));
        members.filter(|(_, member)| self.status_of(member).is_none())
    }

    fn take_announcements(&mut self) {
        self.admit(self.job.announced_pids());
    }

    fn admit(&mut self, pids: Vec<u32>) {
        for pid in pids {
            self.unexamined.remove(&pid);
            match self.examine(pid) {
                Ok(Some(handle)) => self.enter(pid, handle),
                Ok(None) => {}
                Err(_) => drop(self.unexamined.insert(pid)),
            }
        }
    }

    /// The handle of a member that is not in the ledger yet.
    fn examine(&self, pid: u32) -> io::Result<Option<J::Handle>> {
        if self.members.contains_key(&pid) {
            return Ok(None);
        }
        // The pid may have been recycled since the job named it, so the handle is asked too.
        match self.job.open(pid)? {
            Some(handle) if self.job.contains(&handle)? => Ok(Some(handle)),
            _ => Ok(None),
        }
    }

    fn enter(&mut self, pid: u32, mut handle: J::Handle) {
        self.job.watch(&mut handle);
        let mut member = Member {
            tag: self.inherited_tag(&handle),
            handle,
            was_seen_running: false,
        };
        member.was_seen_running = self.status_of(&member).is_none();
        // One that has exited may have been here before. A low count only costs a sweep.
        self.accounted = self.accounted.wrapping_add(member.was_seen_running.into());
        self.members.insert(pid, member);
    }

    fn inherited_tag(&self, child: &J::Handle) -> Option<u32> {
        let child = self.job.read_process(child).ok()?;
        let parent = self.members.get(&child.ppid)?;
        let tag = parent.tag?;
        is_parent(&self.job.read_process(&parent.handle).ok()?, &child).then_some(tag)
    }

    /// Searches the system for a member that is still exiting, and whose announcement was lost.
    fn sweep(&mut self) -> io::Result<()> {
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

    /// A console host is never listed, so no stop kills it; but a stranger that is attached to its
    /// console would keep it, and with it the job, alive.
    fn dismiss_console_hosts(&mut self) {
        let is_host = |&(&pid, member): &(&u32, &Member<_>)| self.is_console_host(pid, member);
        // Every member is asked, since its image has no name any more once it has exited.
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
                let _ = self.job.kill(&host.handle);
            }
        }
    }
}

#[cfg(test)]
#[path = "job_simulation.rs"]
mod simulation;
#[cfg(test)]
#[path = "job_tests.rs"]
mod tests;
