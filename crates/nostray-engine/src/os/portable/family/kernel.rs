//! What the decisions need from macOS, or from a simulation of it.

use std::io;

use crate::model::{Identity, ProcessInfo, Signal};

/// The numbers that the kernel keeps for a process, and shows to every user.
#[derive(Clone, Copy, Debug)]
pub struct Numbers {
    /// Counts births since boot, and survives exec.
    pub serial: u64,
    /// It survives the parent's death, but since macOS 13 not an exec after that.
    pub parent_serial: u64,
    /// Each fork and each exec takes a new one from a single counter.
    pub version: i32,
    /// The parent's version at the fork, for good. Before macOS 15.4 the field is reserved.
    pub first_parent_version: i32,
}

pub struct Look {
    pub info: ProcessInfo,
    /// It is a zombie, or on its way: it forks no more, and shows no clue.
    pub is_ending: bool,
}

/// The serial stands for the start too: a start time is shown to the process's own user alone.
pub fn identity(pid: u32, serial: u64) -> Identity {
    Identity {
        pid,
        start: serial,
        serial,
    }
}

/// Zombies count as processes. `None` means that the pid is free.
pub trait Kernel {
    /// All that there were at one instant.
    fn pids(&self) -> io::Result<Vec<u32>>;

    fn numbers(&self, pid: u32) -> io::Result<Option<Numbers>>;

    fn look(&self, pid: u32) -> io::Result<Option<Look>>;

    /// Signals the process if it has this version, and returns whether it had. `None` where the
    /// system cannot do that.
    fn signal_version(&self, pid: u32, version: i32, signal: Signal) -> Option<io::Result<bool>>;

    fn signal_pid(&self, pid: u32, signal: Signal) -> io::Result<()>;
}

/// Something that descendants inherit from the root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    Descriptor,
    Responsibility,
    Marker,
}

/// The kernel, as the keeper of one tree asks it.
pub trait Tracker {
    fn kernel(&self) -> &impl Kernel;

    /// Has the keeper woken when this process forks, runs an exec or exits.
    fn watch(&self, pid: u32);

    /// Whether it is in the keeper's coalition, which no unprivileged descendant can leave.
    fn shares_coalition(&self, pid: u32) -> Option<bool>;

    fn shows(&self, pid: u32, clue: Clue) -> bool;
}
