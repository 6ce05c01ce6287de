//! Waits for the end of a process that is not our child.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::process::{PidfdFlags, Signal, getppid, pidfd_open, set_parent_process_death_signal};

use super::{facilities, pidfd};
use crate::model::{Identity, ProcessApi};
use crate::os::System;
use crate::os::unix::{await_exit, native_pid};

pub enum ExitWatch {
    /// Readable once the last thread has exited.
    Pidfd(OwnedFd),
    /// Our parent had this pid, and the keeper gets `SIGCONT` when one of its threads ends.
    Parent(u32),
    Polled(Identity),
    Ended,
}

impl ExitWatch {
    pub fn of(id: Identity) -> Self {
        match pidfd::reopen(id) {
            Ok(None) => Self::Ended,
            Ok(Some(pidfd::PidHandle {
                pidfd: Some(pidfd), ..
            })) => Self::Pidfd(pidfd),
            _ => Self::Polled(id),
        }
    }

    /// Watches the process that started this one, which had the pid `parent`.
    pub fn of_parent(parent: u32) -> Self {
        // The parent's death also continues a keeper that somebody has stopped.
        let _ = set_parent_process_death_signal(Some(Signal::CONT));
        let native = native_pid(parent).filter(|_| facilities::has_pidfd());
        let opened = native.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        // If the parent died before the open, its pid may be a stranger's; but then we have
        // another parent by now.
        match opened {
            Some(pidfd) if !has_another_parent(parent) => Self::Pidfd(pidfd),
            _ => Self::Parent(parent),
        }
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Pidfd(pidfd) => Some(pidfd.as_fd()),
            _ => None,
        }
    }

    /// How long one may sleep before asking again, where nothing would end the sleep.
    pub fn poll_interval(&self) -> Option<Duration> {
        match self {
            Self::Polled(_) => Some(Duration::from_millis(100)),
            _ => self.has_ended(false).then_some(Duration::ZERO),
        }
    }

    pub fn has_ended(&self, descriptor_is_ready: bool) -> bool {
        match *self {
            Self::Pidfd(_) => descriptor_is_ready,
            Self::Parent(parent) => has_another_parent(parent),
            Self::Polled(id) => System.has_exited(id),
            Self::Ended => true,
        }
    }
}

/// A parent in an outer PID namespace has no pid here, and only the lifeline can tell of its end.
fn has_another_parent(parent: u32) -> bool {
    getppid().is_some_and(|now| Some(now) != native_pid(parent))
}

/// Returns whether the process ended within `timeout`.
pub fn wait_gone(id: Identity, timeout: Duration) -> io::Result<bool> {
    await_exit(&ExitWatch::of(id), timeout)
}
