//! Which problems fail a run, and how its possible results rank.

use clap::ValueEnum;

use crate::status;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Reaction {
    Fail,
    Warn,
    Ignore,
}

/// When a process that has outlived its test is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Reclaim {
    AfterTest,
    AfterRun,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub on_leak: Reaction,
    pub zombies: Reaction,
}

/// How a run went, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunResult {
    Passed,
    Leaked,
    Unconfirmed,
    /// A file that was asked for could not be written.
    Unsaved,
    CommandFailed,
    TimedOut,
    KeeperLost,
}

impl RunResult {
    pub fn code(self) -> i32 {
        match self {
            Self::Passed => 0,
            Self::Leaked => status::LEAKED,
            Self::Unconfirmed => status::UNCONFIRMED,
            Self::CommandFailed => 1,
            Self::TimedOut => status::TIMED_OUT,
            Self::Unsaved | Self::KeeperLost => status::OWN_FAILURE,
        }
    }
}
