//! The system calls behind `tracker::ancestry`.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};

use super::kernel::{Xnu, can_signal_by_token};
use super::markers::Markers;
use super::{inspect, responsibility};
use crate::model::{
    Activity, Loss, PipeApi, PipeEnd, ProcessInfo, Proof, RootSpec, Signal, Stream,
};
use crate::os::algorithms::xnu::XnuApi;
use crate::os::tracker_api::{
    AncestryApi, ChildChange, MembershipApi, ParentApi, ProcessEvents, RootIds, TrackerApi,
};
use crate::os::unix::{PreparedTracker, child_change, kill, native_pid, process_group};

pub struct NativeTracker {
    proof: Proof,
    root: (u32, Option<RootIds>),
    owners_group: i32,
    markers: Markers,
    output_pipes: Vec<(Stream, u64)>,
    own_input: Option<u64>,
}

impl PreparedTracker for NativeTracker {
    fn prepare(spec: &mut RootSpec) -> io::Result<Self> {
        let this = std::process::id();
        let output = |(stream, fd)| Some((stream, inspect::pipe_end(this, fd)?.pipe));
        let outputs = [(Stream::Stdout, 1), (Stream::Stderr, 2)];
        let output_pipes = outputs.into_iter().filter_map(output).collect();
        let sees_itself = Xnu.pids().is_ok_and(|pids| pids.contains(&this))
            && matches!(Xnu.ids(this), Ok(Some(ids)) if ids.serial != 0);
        let markers = Markers::add_to(spec)?;
        markers.queue.watch_signal(libc::SIGCHLD)?;
        Ok(Self {
            proof: if sees_itself {
                Proof::Listing
            } else {
                Proof::None
            },
            root: (0, None),
            owners_group: process_group(0),
            markers,
            output_pipes,
            own_input: inspect::input_pipe(this).map(|end| end.handle),
        })
    }

    fn marker_fd(&self) -> Option<RawFd> {
        self.markers.descriptor().map(AsRawFd::as_raw_fd)
    }

    fn admit(&mut self, root: Pid, _spec: &RootSpec) -> io::Result<()> {
        let root = root.as_raw_pid().unsigned_abs();
        let read_ids = || RootIds::read(std::process::id(), root, &self.markers);
        self.root = (
            root,
            (self.proof == Proof::Listing).then(read_ids).transpose()?,
        );
        Ok(())
    }

    fn wake_fd(&self) -> Arc<OwnedFd> {
        Arc::clone(&self.markers.queue.0)
    }

    fn into_api(self) -> TrackerApi {
        TrackerApi::Ancestry(Box::new(self))
    }
}

impl ParentApi for NativeTracker {
    fn proof(&self) -> Proof {
        self.proof
    }

    fn lost(&self) -> Vec<Loss> {
        let mut lost = Vec::new();
        lost.extend((self.proof == Proof::None).then_some(Loss::ProcessList));
        lost.extend((!self.markers.are_usable()).then_some(Loss::Coalition));
        lost.extend((!can_signal_by_token()).then_some(Loss::AuditToken));
        lost.extend(responsibility::has_failed().then_some(Loss::Responsibility));
        lost
    }

    fn signal_child(&self, pid: u32, signal: Signal) -> io::Result<()> {
        kill(pid, signal)
    }

    fn is_in_owners_group(&self, pid: u32) -> bool {
        process_group(pid) == self.owners_group
    }

    fn pipes(&self) -> &dyn PipeApi {
        self
    }
}

impl AncestryApi for NativeTracker {
    fn membership(&self) -> &dyn MembershipApi {
        &self.markers
    }

    fn root(&self) -> (u32, Option<RootIds>) {
        self.root
    }

    fn take_events(&self) -> ProcessEvents {
        self.markers.queue.take_events()
    }

    fn set_timer(&self, after: Duration) {
        let _ = self.markers.queue.set_timer(after);
    }

    fn wait(&self, child: u32) -> Option<ChildChange> {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        waitpid(Some(native_pid(child)?), options)
            .ok()?
            .map(child_change)
    }
}

impl PipeApi for NativeTracker {
    fn outputs(&self) -> &[(Stream, u64)] {
        &self.output_pipes
    }

    fn inputs_of(&self, members: &[&ProcessInfo]) -> Vec<Option<u64>> {
        let input_of = |member: &&ProcessInfo| {
            let end = inspect::input_pipe(member.id.pid)?;
            (Some(end.handle) != self.own_input).then_some(end.peer_handle)
        };
        members.iter().map(input_of).collect()
    }

    fn held_by(&self, member: &ProcessInfo) -> Vec<PipeEnd> {
        inspect::details_of(member.id.pid).pipes
    }

    fn activity(&self, member: &ProcessInfo) -> Activity {
        inspect::activity(member.id.pid)
    }
}
