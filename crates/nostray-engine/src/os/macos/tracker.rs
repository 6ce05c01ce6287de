//! The tree below a keeper.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};

use super::clues::Clues;
use super::kernel::{Xnu, can_signal_by_token};
use super::{inspect, responsibility};
use crate::model::{
    Activity, Change, Identity, Listing, Loss, PipeEnd, ProcessInfo, Proof, RootSpec, Signal,
    Stream, Tracker,
};
use crate::os::portable::family::{AncestryTracker, Kernel};
use crate::os::signal_from_number;
use crate::os::unix::{kill, native_pid, process_group};

/// After an incomplete listing, a member may be unwatched.
const RELIST_AFTER: Duration = Duration::from_millis(20);

/// No `SIGCHLD` comes when a child is continued, so a suspended root is asked at this pace.
const ASK_SUSPENDED_ROOT_AFTER: Duration = Duration::from_millis(250);

pub struct NativeTracker {
    proof: Proof,
    root: Option<u32>,
    root_is_suspended: bool,
    owners_group: i32,
    clues: Clues,
    /// `None` before the root is admitted, and where the proof is [`Proof::None`].
    family: Option<AncestryTracker>,
    output_pipes: Vec<(Stream, u64)>,
    own_input: Option<u64>,
}

impl NativeTracker {
    /// Comes before the root is forked.
    pub fn prepare(spec: &mut RootSpec) -> io::Result<Self> {
        let this = std::process::id();
        let output = |(stream, fd)| Some((stream, inspect::pipe_end(this, fd)?.pipe));
        let outputs = [(Stream::Stdout, 1), (Stream::Stderr, 2)];
        let output_pipes = outputs.into_iter().filter_map(output).collect();
        let sees_itself = Xnu.pids().is_ok_and(|pids| pids.contains(&this))
            && matches!(Xnu.numbers(this), Ok(Some(numbers)) if numbers.serial != 0);
        let clues = Clues::plant(spec)?;
        clues.queue.watch_signal(libc::SIGCHLD)?;
        Ok(Self {
            proof: if sees_itself {
                Proof::Listing
            } else {
                Proof::None
            },
            root: None,
            root_is_suspended: false,
            owners_group: process_group(0),
            clues,
            family: None,
            output_pipes,
            own_input: inspect::input_pipe(this).map(|end| end.handle),
        })
    }

    /// A descriptor of ours that the root is to inherit.
    pub fn marker_fd(&self) -> Option<std::os::fd::RawFd> {
        self.clues.descriptor().map(std::os::fd::AsRawFd::as_raw_fd)
    }

    /// The root has been forked, and waits for this call before it runs any code.
    pub fn admit(&mut self, root: Pid, _spec: &RootSpec) -> io::Result<()> {
        let root = root.as_raw_pid().unsigned_abs();
        self.root = Some(root);
        if self.proof == Proof::Listing {
            self.family = Some(AncestryTracker::new(std::process::id(), root, &self.clues)?);
        }
        Ok(())
    }

    /// Readable when `changes` may have something to say.
    pub fn wake_fd(&self) -> Arc<OwnedFd> {
        Arc::clone(&self.clues.queue.0)
    }

    /// Silences the bell, follows the forks that rang it, and returns who else has left.
    fn follow_events(&mut self) -> Vec<Change> {
        let events = self.clues.queue.take_events();
        if events.calls_for_listing {
            let _ = self.list();
        }
        let others = events
            .exited
            .into_iter()
            .filter(|&pid| Some(pid) != self.root);
        others.map(Change::Departed).collect()
    }

    fn root_change(&self) -> Option<Change> {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        let (_, status) = waitpid(Some(native_pid(self.root?)?), options).ok()??;
        // "Continued" is encoded as a stop by `SIGCONT`, so it is tested first.
        Some(match status.stopping_signal() {
            _ if status.continued() => Change::RootResumed,
            Some(number) => Change::RootSuspended(signal_from_number(number)),
            None => Change::RootExited(ExitStatus::from_raw(status.as_raw())),
        })
    }
}

impl Tracker for NativeTracker {
    fn system(&self) -> &dyn crate::model::ProcessApi {
        &crate::os::System
    }

    fn proof(&self) -> Proof {
        self.proof
    }

    fn lost(&self) -> Vec<Loss> {
        let mut lost = Vec::new();
        lost.extend((self.proof == Proof::None).then_some(Loss::ProcessList));
        lost.extend((!self.clues.are_usable()).then_some(Loss::Coalition));
        lost.extend((!can_signal_by_token()).then_some(Loss::AuditToken));
        lost.extend(responsibility::has_failed().then_some(Loss::Responsibility));
        lost
    }

    fn root_pid(&self) -> Option<u32> {
        self.root
    }

    fn changes(&mut self) -> Vec<Change> {
        // The events come first: a root that exits after the `waitpid` rings the bell again.
        let mut changes = self.follow_events();
        if let Some(change) = self.root_change() {
            self.root_is_suspended = matches!(change, Change::RootSuspended(_));
            if matches!(change, Change::RootExited(_)) {
                // A child that the root has just waited for must not seem to have outlived it.
                changes.extend(self.follow_events());
                self.root = None;
            }
            changes.push(change);
        }
        if self.root_is_suspended {
            let _ = self.clues.queue.set_alarm(ASK_SUSPENDED_ROOT_AFTER);
        }
        changes
    }

    fn is_empty(&mut self) -> bool {
        false
    }

    fn list(&mut self) -> io::Result<Listing> {
        let Some(family) = &mut self.family else {
            let unseen = |pid| ProcessInfo::hidden(Identity::hidden(pid), std::process::id());
            return Ok(Listing {
                processes: Vec::from_iter(self.root.map(unseen)),
                complete: true,
            });
        };
        let listing = family.list(&self.clues);
        if !listing.as_ref().is_ok_and(|listing| listing.complete) {
            let _ = self.clues.queue.set_alarm(RELIST_AFTER);
        }
        listing
    }

    fn signal(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        if self.root == Some(member.pid) {
            self.signal_root(signal)
        } else {
            super::signal(member, signal)
        }
    }

    /// Nobody else can reap the root, so its pid is its own.
    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        self.root.map_or(Ok(()), |root| kill(root, signal))
    }

    fn root_shares_terminal_signals(&self) -> bool {
        // A root that is exiting has no group to ask for, and takes no signal either.
        self.root
            .is_none_or(|root| process_group(root) == self.owners_group)
    }

    fn output_pipes(&self) -> &[(Stream, u64)] {
        &self.output_pipes
    }

    fn input_pipe(&mut self, member: &ProcessInfo) -> Option<u64> {
        let end = inspect::input_pipe(member.id.pid)?;
        (Some(end.handle) != self.own_input).then_some(end.peer_handle)
    }

    fn pipes(&mut self, member: &ProcessInfo) -> Vec<PipeEnd> {
        inspect::details_of(member.id.pid).pipes
    }

    fn activity(&mut self, member: &ProcessInfo) -> Activity {
        inspect::activity(member.id.pid)
    }

    fn tag(&mut self, member: Identity, tag: u32) {
        if let Some(family) = &mut self.family {
            family.tag(member, tag);
        }
    }

    fn tag_of(&mut self, member: Identity) -> Option<u32> {
        self.family.as_ref()?.tag_of(member)
    }
}

/// There is none: without a subreaper, the `nostray` command cannot inherit a killed keeper's tree.
pub enum FallbackReaper {}

impl FallbackReaper {
    pub fn arm() -> Option<Self> {
        None
    }

    pub fn take_over(self, _root: u32) -> io::Result<NativeTracker> {
        match self {}
    }
}
