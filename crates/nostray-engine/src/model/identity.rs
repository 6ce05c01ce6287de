//! Names for a process that survive the reuse of its pid.

use serde::{Deserialize, Serialize};

/// One process, until the machine restarts: a later process with the same pid is another.
///
/// It holds no descriptor and works for any process that the system shows, in a tree or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process(pub(crate) Identity);

impl Process {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.0.pid
    }
}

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

/// Where an identity has its meaning. One that was stored elsewhere may name a stranger here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PidSpace {
    /// It changes when the machine restarts.
    pub boot: String,
    pub namespace: String,
}

/// This is a function because a method would be part of the `nostray` crate's public API.
pub fn identity_of(process: Process) -> Identity {
    process.0
}

pub fn process_of(identity: Identity) -> Process {
    Process(identity)
}
