//! What the system can tell about a process.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Names one process for good: a later holder of the same pid has another identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    /// When it started, in the system's own unit, or [`Identity::UNKNOWN_START`].
    pub start: u64,
    /// A number that the system never gives out twice, or 0 where it has none.
    pub serial: u64,
}

impl Identity {
    pub const UNKNOWN_START: u64 = u64::MAX;

    /// For a process that is known to exist but cannot be looked at.
    pub fn hidden(pid: u32) -> Self {
        Self {
            pid,
            start: Self::UNKNOWN_START,
            serial: 0,
        }
    }

    /// Whether the two are certainly one process: the test before a signal.
    pub fn is(self, other: Self) -> bool {
        self.start != Self::UNKNOWN_START && self.start == other.start && self.may_be(other)
    }

    /// Whether nothing tells the two apart: the test before calling a process gone.
    pub fn may_be(self, other: Self) -> bool {
        let agree = |a, b, unknown| a == b || a == unknown || b == unknown;
        self.pid == other.pid
            && agree(self.start, other.start, Self::UNKNOWN_START)
            && agree(self.serial, other.serial, 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum State {
    Running,
    Sleeping,
    Suspended,
    /// Its last thread has exited and its files are closed, but nobody has waited for it.
    Zombie,
}

/// A process as one look found it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub id: Identity,
    pub ppid: u32,
    pub name: String,
    pub state: State,
    pub age: Duration,
    pub resident_bytes: u64,
    /// False from its fork until its first exec: so long, it has a copy of its parent's command
    /// line. `None` where the system does not say, or has no exec.
    pub has_run_exec: Option<bool>,
    /// A number that an exec changes and a new title does not, or 0 where there is none.
    pub image: u64,
}

impl Sighting {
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
            has_run_exec: None,
            image: 0,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.state != State::Zombie
    }
}

/// Processes, each after its parent, and no two with one pid.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub processes: Vec<Sighting>,
    /// False if there were signs that a process was missed.
    pub complete: bool,
}

impl Listing {
    /// The first complete one of at most `attempts` listings, or else the last. A process that
    /// exits during a listing may hide another from it.
    pub fn best_of(
        attempts: usize,
        mut list: impl FnMut() -> io::Result<Self>,
    ) -> io::Result<Self> {
        for _ in 1..attempts {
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

/// A facility that this machine lacks, so that the keeper used a fallback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Loss {
    /// Linux pidfds.
    Pidfd,
    /// Linux's `/proc/PID/task/TID/children`.
    ChildrenFile,
    /// Linux's child subreaper flag.
    Subreaper,
    /// A `/proc` for this PID namespace.
    Proc,
    /// macOS's list of processes, with their unique ids.
    ProcessList,
    /// macOS's coalition ids.
    Coalition,
    /// Signals by audit token, which came with macOS 14.2.
    AuditToken,
    /// macOS's responsibility tracking, where `NOSTRAY_RESPONSIBILITY` asks for it.
    Responsibility,
}

impl std::fmt::Display for Loss {
    /// What is missing, and what follows from that.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Pidfd => "no pidfds: only the keeper's own children are signalled free of any race",
            Self::ChildrenFile => "no children files in /proc: each listing reads all of /proc",
            Self::Subreaper => "no subreaper: orphans are found by a tag, and nothing proves the tree empty",
            Self::Proc => "no /proc: members have no names, rules match nothing, and only orphans are signalled",
            Self::ProcessList => "no list of processes: only the root is known",
            Self::Coalition => "no coalition ids: members are found by ancestry alone",
            Self::AuditToken => "no signals by audit token: only the root is signalled free of any race",
            Self::Responsibility => "no responsibility tracking: orphans are found by a variable and a descriptor",
        })
    }
}
