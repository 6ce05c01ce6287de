//! What the system can tell about a process.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Identity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Sleeping,
    Suspended,
    /// Its last thread has exited and its files are closed, but nobody has waited for it.
    Zombie,
}

/// A process as one look found it.
#[derive(Clone, Debug)]
pub struct ProcessInfo {
    pub id: Identity,
    pub ppid: u32,
    pub name: String,
    pub state: State,
    pub age: Duration,
    pub resident_bytes: u64,
    /// The processor time that it has used itself, where a listing gives that at no cost.
    pub cpu: Option<Duration>,
    /// False from its fork until its first exec: so long, it has a copy of its parent's command
    /// line. `None` where the system does not say, or has no exec.
    pub has_run_exec: Option<bool>,
    /// A number that an exec changes and a new title does not, or 0 where there is none.
    pub image: u64,
}

impl ProcessInfo {
    /// All that can be said of a process that exists but cannot be looked at.
    pub fn hidden(id: Identity, ppid: u32) -> Self {
        let (name, age) = (String::new(), Duration::ZERO);
        Self {
            id,
            ppid,
            name,
            state: State::Running,
            age,
            resident_bytes: 0,
            cpu: None,
            has_run_exec: None,
            image: 0,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.state != State::Zombie
    }

    /// On Windows an orphan keeps its dead parent's pid as its `ppid`. A process that has been given
    /// that pid since is younger than the orphan, which a true parent never is.
    pub fn is_parent_of(&self, child: &Self) -> bool {
        self.id.pid == child.ppid && self.id != child.id && self.id.start <= child.id.start
    }
}

/// What a process is to its user, as far as the system shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A service manager runs it.
    Service,
    /// It can show windows.
    Application,
    Other,
}

/// Processes, each after its parent, and no two with one pid.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub processes: Vec<ProcessInfo>,
    /// False if there were signs that a process was missed.
    pub complete: bool,
}

impl Listing {
    /// A process that exits during a listing may hide another from it. Whoever needs a complete
    /// listing therefore tries this many times.
    pub const ATTEMPTS: usize = 8;

    /// The first complete listing, or else the last attempt.
    pub fn first_complete(mut list: impl FnMut() -> io::Result<Self>) -> io::Result<Self> {
        for _ in 1..Self::ATTEMPTS {
            let listing = list()?;
            if listing.complete {
                return Ok(listing);
            }
        }
        list()
    }
}

/// Facts that cost too much to gather for every listing.
#[derive(Clone, Debug, Default)]
pub struct Details {
    pub cwd: Option<PathBuf>,
    pub ports: Vec<u16>,
    pub pipes: Vec<PipeEnd>,
    /// It has an io_uring, which keeps its files open for a moment after its death.
    pub has_io_uring: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tcp,
    Udp,
}

/// Who holds a socket that listens on one port, over IPv4 or IPv6.
#[derive(Clone, Debug, Default)]
pub struct Listeners {
    pub pids: Vec<u32>,
    /// There is such a socket whose holder cannot be seen. macOS does not tell.
    pub has_hidden: bool,
}

/// An open end of a pipe or of a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PipeEnd {
    /// The same number for every holder of this pipe.
    pub pipe: u64,
    pub writes: bool,
    pub descriptor: u32,
}

/// The signs that a filter is still passing its input on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Activity {
    /// Its output is full, and the reader has yet to make room.
    pub waits_to_write: bool,
    /// A number that changes when it reads or writes.
    pub progress: u64,
}

/// One of the command's output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}
