//! The liveness probe, which shares no code with the product. Fixtures write to a test directory and tests read it.
//!
//! There are two kinds of evidence. Every member holds the file [`LOCK`], so it is free exactly
//! when the last of them has closed its files. And every member adds itself to [`MEMBERS`], so that
//! the system can be asked about each one.

use std::fmt;
use std::fs;
use std::io;
use std::path::Path;

use crate::sys;

/// The file that every member holds.
pub const LOCK: &str = "lock";
/// The folder with one empty file for each member, named after its [`ProcessId`].
pub const MEMBERS: &str = "members";
/// Written by the fixture's `ready` step.
pub const READY: &str = "ready";
/// Written by a member that reached the end of its life, so nothing stopped it.
pub const OUTLASTED: &str = "outlasted";
/// Written by a test that is over: members leave when they see it.
pub const TEST_OVER: &str = "test-over";

/// A pid with its start time, which tells it from a later process with the same pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessId {
    pub pid: u32,
    birth: u64,
}

/// What the system says about a pid.
pub struct ProcessState {
    pub birth: u64,
    pub running: bool,
}

impl ProcessId {
    /// The process that has this pid now. One that cannot be seen never counts as running.
    pub fn of(pid: u32) -> Self {
        Self {
            pid,
            birth: sys::read_state(pid).map_or(0, |seen| seen.birth),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (pid, birth) = text.split_once('-')?;
        Some(Self {
            pid: pid.parse().ok()?,
            birth: birth.parse().ok()?,
        })
    }

    pub fn is_running(self) -> bool {
        self.state().is_some_and(|seen| seen.running)
    }

    /// Whether the system still lists it, running or not.
    pub fn is_listed(self) -> bool {
        self.state().is_some()
    }

    /// Adds this process to the member list in a test directory.
    pub fn register(self, dir: &Path) -> io::Result<()> {
        fs::write(dir.join(MEMBERS).join(self.to_string()), "")
    }

    fn state(self) -> Option<ProcessState> {
        sys::read_state(self.pid).filter(|seen| seen.birth == self.birth)
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.pid, self.birth)
    }
}

/// Every process that has registered, in order of pid.
pub fn read(dir: &Path) -> io::Result<Vec<ProcessId>> {
    let mut members = Vec::new();
    for entry in fs::read_dir(dir.join(MEMBERS))? {
        members.extend(ProcessId::parse(&entry?.file_name().to_string_lossy()));
    }
    members.sort();
    Ok(members)
}
