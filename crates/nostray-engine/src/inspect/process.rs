//! The methods of [`Process`] that ask the system.

use std::io;
use std::time::Duration;

use crate::model::{Description, Process};
use crate::model::{ProcessApi, ProcessInfo};
use crate::os;
use crate::os::System;
use crate::text::test_in_environment;

impl Process {
    /// The process that has this pid now.
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) if there is none, and another error if it is hidden.
    pub fn of(pid: u32) -> io::Result<Self> {
        Ok(Self(
            os::read_process(pid)?.ok_or_else(|| not_running(pid))?.id,
        ))
    }

    /// The calling process.
    pub fn current() -> io::Result<Self> {
        Self::of(std::process::id())
    }

    /// The parent that the calling process has now. An orphan's is the process that adopted it.
    pub fn parent() -> io::Result<Self> {
        let missing = || {
            io::Error::new(
                io::ErrorKind::NotFound,
                "this process has no parent in sight",
            )
        };
        loop {
            let pid = os::parent_pid().ok_or_else(missing)?;
            let parent = Self::of(pid);
            // A parent that died in between may have left its pid to a stranger.
            if os::parent_pid() == Some(pid) {
                return parent;
            }
        }
    }

    /// False only once it has certainly exited, so that its files, locks and ports are free.
    ///
    /// A zombie has exited once its last thread has. A query that fails counts as running. The
    /// keeper goes by the same rule.
    pub fn is_running(&self) -> bool {
        !System.has_exited(self.0)
    }

    /// Waits until it is no longer running, and returns whether that came within `timeout`.
    pub fn wait_gone(&self, timeout: Duration) -> bool {
        os::wait_gone(self.0, timeout).unwrap_or_else(|_| !self.is_running())
    }

    /// Describes it as reports do.
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) once it has been reaped, or on Windows once it has exited.
    pub fn describe(&self) -> io::Result<Description> {
        let look = || {
            self.read_process()?
                .filter(|seen| seen.is_alive() || os::HAS_ZOMBIES)
                .ok_or_else(|| not_running(self.pid()))
        };
        let seen = look()?;
        let test = test_in_environment(&os::variable_reader(&seen));
        let details = os::details(&[&seen]).pop().unwrap_or_default();
        let description = Description::new(&seen, os::command_line(&seen), test, details);
        // If it still has its pid, none of that was read from a successor.
        look().map(|_| description)
    }

    pub(crate) fn read_process(&self) -> io::Result<Option<ProcessInfo>> {
        System.reread_process(self.0)
    }
}

pub fn not_running(pid: u32) -> io::Error {
    io::Error::new(
        io::ErrorKind::NotFound,
        format!("process {pid} is not running"),
    )
}
