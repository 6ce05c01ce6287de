//! How a tree ended.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Attribution, Description, Loss, Process, Signal, StatusExt, Stream};

/// How a tree ended, and who was left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the tree is gone, and on what evidence.
    pub verdict: Verdict,
    /// How the stop went.
    pub ending: Ending,
    /// What began the stop.
    pub ended_by: EndedBy,
    /// The root's exit status, unless it survived or its keeper was killed.
    #[serde(with = "raw_status")]
    pub status: Option<ExitStatus>,
    /// The time from the root's exit, or from the request to stop, to the verdict.
    pub elapsed: Duration,
    /// How many members outlived the root but exited unaided within the settle.
    pub forgiven: usize,
    /// Members that were zombies when the root exited: started, and never waited for. On macOS the
    /// root's own are missing, since the system reaps them as the root exits.
    pub unreaped: Vec<Description>,
    /// The members that were alive when the signals began, each after its parent, and any later
    /// one that survived.
    pub processes: Vec<Member>,
    /// What this machine lacks. Empty if the tree ended unaided and its end was confirmed.
    pub lost: Vec<Loss>,
    pub(crate) interrupt: Option<Signal>,
    pub(crate) forgiven_members: Vec<Description>,
}

/// An outcome with no process in it. This is a function because a method would be part of the
/// `nostray` crate's public API.
pub fn empty_outcome(verdict: Verdict, ended_by: EndedBy) -> Outcome {
    Outcome {
        verdict,
        ending: Ending::Graceful,
        ended_by,
        status: None,
        elapsed: Duration::ZERO,
        forgiven: 0,
        unreaped: Vec::new(),
        processes: Vec::new(),
        lost: Vec::new(),
        interrupt: None,
        forgiven_members: Vec::new(),
    }
}

impl Outcome {
    /// Whether the root left a process behind that no rule excuses.
    pub fn leaked(&self) -> bool {
        self.leaks().next().is_some()
    }

    /// The processes that the root left behind and that no rule excuses.
    pub fn leaks(&self) -> impl Iterator<Item = &Member> {
        self.processes
            .iter()
            .filter(|member| member.verdict == Judgement::Leak)
    }

    /// The processes that should have been stopped and still run.
    pub fn survivors(&self) -> impl Iterator<Item = &Member> {
        self.processes
            .iter()
            .filter(|member| member.fate == Fate::Running && member.verdict != Judgement::Spared)
    }
}

/// Whether a tree is gone, and on what evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The kernel proved the tree empty. Its locks, ports and files are free.
    Confirmed,
    /// Every member that could be seen is gone, or was spared.
    Observed,
    /// A member survived, a query failed, or the keeper was killed.
    Unconfirmed,
    /// This machine allows no guard: only the root was watched.
    Unguarded,
}

impl Verdict {
    /// True for [`Confirmed`](Self::Confirmed) and [`Observed`](Self::Observed), which is the
    /// best that some systems can give.
    pub fn is_gone(self) -> bool {
        matches!(self, Self::Confirmed | Self::Observed)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Confirmed => "confirmed",
            Self::Observed => "observed",
            Self::Unconfirmed => "unconfirmed",
            Self::Unguarded => "unguarded",
        })
    }
}

/// How a stop went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// Nobody had to be killed.
    Graceful,
    /// The root failed by itself: with an error code, or of a signal that the stop had not sent.
    AbnormalExit,
    /// A member had to be killed.
    Forced,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Graceful => "graceful",
            Self::AbnormalExit => "abnormal exit",
            Self::Forced => "forced",
        })
    }
}

/// What began a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndedBy {
    /// The root exited.
    Exit,
    /// The time ran out.
    Timeout,
    /// The owner ended.
    Owner,
    /// The owner asked for it.
    Stop,
    /// The keeper was killed.
    KeeperLost,
    /// One test ran for too long.
    #[serde(rename = "test-timeout")]
    TestTimeout,
    /// No member used the processor or did any I/O for too long.
    Idle,
    /// The tree used too much memory.
    Memory,
    /// The tree had too many processes.
    Processes,
}

/// Whether the run reached a limit, and so ends as a timeout does. This is a function because a
/// method would be part of the `nostray` crate's public API.
pub fn is_limit(ended_by: EndedBy) -> bool {
    use EndedBy::{Idle, Memory, Processes, TestTimeout, Timeout};
    matches!(ended_by, Timeout | TestTimeout | Idle | Memory | Processes)
}

/// A process that a stop found alive. It displays as one line, with control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Its identity.
    pub process: Process,
    /// What it was just before it was signalled.
    pub description: Description,
    /// Whether it should have been there.
    pub verdict: Judgement,
    /// What became of it.
    pub fate: Fate,
    /// The command's output pipes that it held open.
    pub holds: Vec<Stream>,
    pub(crate) attribution: Attribution,
}

/// Whether a member should have been there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Judgement {
    /// It outlived the root and the settle.
    Leak,
    /// A rule expects it.
    Allowed,
    /// A rule leaves it running.
    Spared,
    /// The run was cut short, so the root had no chance to stop it.
    Stopped,
}

/// What became of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// It ended before the kill.
    Terminated,
    /// It was killed.
    Killed,
    /// It still runs.
    Running,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Terminated => "terminated",
            Self::Killed => "killed",
            Self::Running => "still running",
        })
    }
}

pub(crate) mod raw_status {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(status: &Option<ExitStatus>, to: S) -> Result<S::Ok, S::Error> {
        status.map(StatusExt::to_number).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ExitStatus>, D::Error> {
        Ok(Option::deserialize(from)?.map(StatusExt::from_number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_and_endings_read_as_words() {
        let line = format!("{}, {}", Verdict::Unconfirmed, Ending::AbnormalExit);
        assert_eq!(line, "unconfirmed, abnormal exit");
    }
}
