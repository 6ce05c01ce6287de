//! Stand-ins for what only Linux has.

use std::io;

use super::tracker_api::TrackerApi;
use crate::model::{Blocked, LimitMethod, OpenEnd, Thread, ThreadCounts, Waits};

/// Only a subreaper can inherit a killed keeper's tree. Windows needs none, because the job kills
/// its members when the keeper's handle closes.
pub enum FallbackReaper {}

impl FallbackReaper {
    pub fn arm() -> Option<Self> {
        None
    }

    pub fn take_over(self, _root: u32) -> io::Result<TrackerApi> {
        match self {}
    }
}

/// How a tree is held to a limit on memory or processes.
pub fn limit_method() -> LimitMethod {
    match cfg!(windows) {
        true => LimitMethod::Job,
        false => LimitMethod::Polling,
    }
}

pub fn remove_keepers_cgroups() {}

/// Reads of another process's memory have no time limit on this system.
pub fn limit_blocking_reads() {}

/// Only a debugger may look at the threads of another process on this system.
pub fn thread_counts(_pid: u32) -> Vec<ThreadCounts> {
    Vec::new()
}

/// The system does not show what a process waits for, but it may show the pipes that it could be
/// reading. They are given as the uncertain reads of one thread.
pub fn waits(pid: u32) -> Waits {
    let seen = super::read_process(pid).ok().flatten();
    let details = seen.and_then(|seen| super::details(&[&seen]).pop());
    let pipes = details.unwrap_or_default().pipes;
    let reads = pipes.iter().filter(|end| !end.writes);
    let thread = Thread {
        counts: ThreadCounts::default(),
        blocked_on: Vec::from_iter(reads.map(|end| Blocked::Read {
            pipe: end.pipe,
            descriptor: end.descriptor,
            is_certain: false,
        })),
    };
    Waits {
        threads: vec![thread],
        ends: Vec::from_iter(pipes.iter().map(|end| OpenEnd {
            pipe: end.pipe,
            writes: end.writes,
        })),
    }
}

/// Processes outside a tree are not searched on this system.
pub fn holders_of(_ends: &[OpenEnd], _is_known: &dyn Fn(u32) -> bool) -> Vec<(u32, OpenEnd)> {
    Vec::new()
}
