//! The liveness probe, which shares no code with the product. Fixtures write to a stage's folder and tests read it.
//!
//! There are two kinds of evidence. Every member holds the file [`LOCK`], so it is free exactly when the last of them
//! has closed its files. And every member signs the [`ROLL`], so that the system can be asked about each one.

use std::fmt;
use std::fs;
use std::io;
use std::path::Path;

use crate::sys;

/// The file that every member holds.
pub const LOCK: &str = "lock";
/// The folder with one empty file for each member, named after its [`Witness`].
pub const ROLL: &str = "roll";
/// Written by the fixture's `ready` step.
pub const READY: &str = "ready";
/// Written by a member that reached the end of its life, so nothing stopped it.
pub const OUTLASTED: &str = "outlasted";
/// Written by a test that is over: members leave when they see it.
pub const DISMISSED: &str = "dismissed";

/// A pid with its start time, which tells it from a later process with the same pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Witness {
    pub pid: u32,
    birth: u64,
}

/// What the system says about a pid.
pub struct Sighting {
    pub birth: u64,
    pub running: bool,
}

impl Witness {
    /// The process that has this pid now. One that cannot be seen never counts as running.
    pub fn of(pid: u32) -> Self {
        Self {
            pid,
            birth: sys::sight(pid).map_or(0, |seen| seen.birth),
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
        self.sighting().is_some_and(|seen| seen.running)
    }

    /// Whether the system still lists it, running or not.
    pub fn is_listed(self) -> bool {
        self.sighting().is_some()
    }

    /// Adds this process to the roll in a stage's folder.
    pub fn enrol(self, dir: &Path) -> io::Result<()> {
        fs::write(dir.join(ROLL).join(self.to_string()), "")
    }

    fn sighting(self) -> Option<Sighting> {
        sys::sight(self.pid).filter(|seen| seen.birth == self.birth)
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.pid, self.birth)
    }
}

/// Everyone who has signed the roll, in order of pid.
pub fn read(dir: &Path) -> io::Result<Vec<Witness>> {
    let mut members = Vec::new();
    for entry in fs::read_dir(dir.join(ROLL))? {
        members.extend(Witness::parse(&entry?.file_name().to_string_lossy()));
    }
    members.sort();
    Ok(members)
}
