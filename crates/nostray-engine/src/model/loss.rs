//! The facilities that a machine may lack.

use serde::{Deserialize, Serialize};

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
    /// The tag that Linux processes inherit in `RLIMIT_LOCKS`.
    Tag,
    /// The record of which process made an orphan, which came with macOS 15.4.
    FirstParent,
}

impl std::fmt::Display for Loss {
    /// What is missing, and what follows from that.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Pidfd => "no pidfds: only the keeper's own children are signalled free of any race",
            Self::ChildrenFile => "no children files in /proc: each listing reads all of /proc",
            Self::Subreaper => "no subreaper: only a tag can lead to orphans, and nothing proves the tree empty",
            Self::Proc => "no /proc: processes have no names, rules match nothing, and only orphans are signalled",
            Self::Tag => "no tags: an orphan is traced to its test only by its environment",
            Self::ProcessList => "no list of processes: only the command's own process is known",
            Self::Coalition => "no coalition ids: processes are found by ancestry alone",
            Self::AuditToken => "no signals by audit token: only the command's own process is signalled free of any race",
            Self::FirstParent => "no record of an orphan's first parent: a shell's background job can escape unseen",
            Self::Responsibility => "no responsibility tracking: orphans are found by a variable and a descriptor",
        })
    }
}
