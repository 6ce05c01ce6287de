//! Waits for the end of a process that is not our child.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use super::kqueue::Kqueue;
use super::read_process;
use crate::model::{Identity, ProcessApi};
use crate::os::System;
use crate::os::unix::{await_exit, parent_pid};

/// Polling mostly waits for a process that has begun to exit, so the pause is short.
const POLLING_PAUSE: Duration = Duration::from_millis(20);

pub enum ExitWatch {
    /// Readable once the process has closed its files. Its one event is never taken.
    Notified(Kqueue),
    /// Our parent had this pid.
    Parent(u32),
    Polled(Identity),
}

impl ExitWatch {
    pub fn of(id: Identity) -> Self {
        // The watch comes first. If the process still has its pid afterwards, it is the one watched.
        let is_same = || matches!(read_process(id.pid), Ok(Some(seen)) if id.is(seen.id));
        match watch_exit(id.pid) {
            Ok(queue) if is_same() => Self::Notified(queue),
            _ => Self::Polled(id),
        }
    }

    /// Watches the process that started this one, which had the pid `parent`.
    pub fn of_parent(parent: u32) -> Self {
        match watch_exit(parent) {
            Ok(queue) if parent_pid() == Some(parent) => Self::Notified(queue),
            _ => Self::Parent(parent),
        }
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Notified(queue) => Some(queue.0.as_fd()),
            _ => None,
        }
    }

    /// How long one may sleep before asking again, where nothing would end the sleep.
    pub fn poll_interval(&self) -> Option<Duration> {
        match self {
            Self::Notified(_) => None,
            _ if self.has_ended(false) => Some(Duration::ZERO),
            _ => Some(POLLING_PAUSE),
        }
    }

    pub fn has_ended(&self, descriptor_is_ready: bool) -> bool {
        match *self {
            Self::Notified(_) => descriptor_is_ready,
            Self::Parent(parent) => parent_pid() != Some(parent),
            Self::Polled(id) => System.has_exited(id),
        }
    }
}

fn watch_exit(pid: u32) -> io::Result<Kqueue> {
    let queue = Kqueue::new()?;
    queue.watch_process(pid, libc::NOTE_EXIT)?;
    Ok(queue)
}

/// Returns whether the process ended within `timeout`.
pub fn wait_gone(id: Identity, timeout: Duration) -> io::Result<bool> {
    let start = std::time::Instant::now();
    // The event comes just before the process is a zombie, and `sight` must agree with the answer.
    Ok(await_exit(&ExitWatch::of(id), timeout)?
        && await_exit(
            &ExitWatch::Polled(id),
            timeout.saturating_sub(start.elapsed()),
        )?)
}
