//! The tree in a job.

use std::io;
use std::process::ExitStatus;

use super::job::Job;
use super::status::{fatal_signal, unsupported};
use super::{console, signal_forwarder};
use crate::model::{Change, Identity, Listing, Proof, Signal, Tracker};
use crate::os::portable::job::{JobMembers, JobObject};

pub struct JobEnclosure {
    members: JobMembers<Job>,
    /// What the last Ctrl-Break stood for.
    asked_with: Option<Signal>,
}

impl JobEnclosure {
    pub fn new(members: JobMembers<Job>) -> Self {
        Self {
            members,
            asked_with: None,
        }
    }

    /// Sends Ctrl-Break for `signal`, to the root's group or to all, and returns whether it could.
    fn ask(&mut self, members: &[Identity], signal: Signal, only_group: Option<u32>) -> bool {
        use Signal::{Hangup, Interrupt, Quit, Terminate};
        let was_sent = matches!(signal, Hangup | Interrupt | Quit | Terminate)
            && console::interrupt(
                |pid| self.members.may_reach(pid, members),
                |group| only_group.is_none_or(|only| only == group),
            );
        self.asked_with = was_sent.then_some(signal).or(self.asked_with);
        was_sent
    }
}

impl Tracker for JobEnclosure {
    fn system(&self) -> &dyn crate::model::ProcessApi {
        &crate::os::System
    }

    fn proof(&self) -> Proof {
        Proof::Kernel
    }

    fn root_pid(&self) -> Option<u32> {
        self.members.root_pid()
    }

    fn changes(&mut self) -> Vec<Change> {
        self.members.changes()
    }

    fn is_empty(&mut self) -> bool {
        self.members.is_empty()
    }

    fn list(&mut self) -> io::Result<Listing> {
        self.members.list()
    }

    /// Nothing suspends a whole process here. A scope needs no freeze either: the child of a
    /// killed member stays in the job, with its tag.
    fn signal_each(&mut self, members: &[Identity], signals: &[Signal]) -> bool {
        match signals {
            [Signal::Kill, ..] => {
                self.members.kill(members);
                true
            }
            // After a Ctrl-C the members may be tidying up already, and have a right to the grace.
            [polite, ..] => {
                self.ask(members, *polite, None) || signal_forwarder::has_caught_event()
            }
            [] => false,
        }
    }

    fn kill_all(&mut self) -> bool {
        self.members.kill_all().is_ok()
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        let Some(root) = self.root_pid() else {
            return Ok(());
        };
        if signal == Signal::Kill {
            return self.members.kill_root();
        }
        let members = Vec::from_iter(self.list()?.processes.iter().map(|seen| seen.id));
        let has_exited = members.iter().all(|member| member.pid != root);
        if has_exited || self.ask(&members, signal, Some(root)) {
            Ok(())
        } else {
            Err(unsupported(signal))
        }
    }

    /// Ctrl-C and Ctrl-Break leave the same code.
    fn fatal_signal(&self, status: ExitStatus) -> Option<Signal> {
        fatal_signal(status, true).map(|interrupt| self.asked_with.unwrap_or(interrupt))
    }

    fn release(&mut self) -> io::Result<()> {
        self.members.job().release()
    }

    fn tag(&mut self, member: Identity, tag: u32) {
        self.members.tag(member, tag);
    }

    fn tag_of(&mut self, member: Identity) -> Option<u32> {
        self.members.tag_of(member)
    }

    fn spawn_counter(&mut self) -> Option<u64> {
        Some(self.members.job().counts().ok()?.total.into())
    }
}

/// There is none, and no need for one: a keeper that is lost closes the job.
pub enum FallbackReaper {}

impl FallbackReaper {
    pub fn arm() -> Option<Self> {
        None
    }

    pub fn take_over(self, _root: u32) -> io::Result<JobEnclosure> {
        match self {}
    }
}
