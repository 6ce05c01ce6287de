use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Description, test_in_environment};
use crate::sys::{self, Identity, Machine, Sighting, ThisMachine};

/// One process, until the machine restarts: a later process with the same pid is another.
///
/// It holds no descriptor and works for any process that the system shows, in a tree or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process(pub(crate) Identity);

impl Process {
    /// The process that has this pid now.
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) if there is none, and another error if it is hidden.
    pub fn of(pid: u32) -> io::Result<Self> {
        Ok(Self(sys::sight(pid)?.ok_or_else(|| not_running(pid))?.id))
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
            let pid = sys::parent_pid().ok_or_else(missing)?;
            let parent = Self::of(pid);
            // A parent that died in between may have left its pid to a stranger.
            if sys::parent_pid() == Some(pid) {
                return parent;
            }
        }
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.0.pid
    }

    /// False only once it has certainly exited, so that its files, locks and ports are free.
    ///
    /// A zombie has exited once its last thread has. A query that fails counts as running. The
    /// keeper goes by the same rule.
    pub fn is_running(&self) -> bool {
        !ThisMachine.has_exited(self.0)
    }

    /// Waits until it is no longer running, and returns whether that came within `timeout`.
    pub fn wait_gone(&self, timeout: Duration) -> bool {
        sys::wait_gone(self.0, timeout).unwrap_or_else(|_| !self.is_running())
    }

    /// Describes it as reports do.
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) once it has been reaped, or on Windows once it has exited.
    pub fn describe(&self) -> io::Result<Description> {
        let look = || {
            self.look()?
                .filter(|seen| seen.is_alive() || sys::HAS_ZOMBIES)
                .ok_or_else(|| not_running(self.pid()))
        };
        let seen = look()?;
        let test = test_in_environment(&sys::variable_reader(&seen));
        let details = sys::details(&[&seen]).pop().unwrap_or_default();
        let description = Description::new(&seen, sys::command_line(&seen), test, details);
        // If it still has its pid, none of that was read from a successor.
        look().map(|_| description)
    }

    pub(crate) fn look(&self) -> io::Result<Option<Sighting>> {
        ThisMachine.look_for(self.0)
    }
}

pub fn not_running(pid: u32) -> io::Error {
    io::Error::new(
        io::ErrorKind::NotFound,
        format!("process {pid} is not running"),
    )
}
