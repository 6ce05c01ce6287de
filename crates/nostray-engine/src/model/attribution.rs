//! Facts about a member that the command's reports show and the library's API does not.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Description, Member, Origin, Outcome, Signal};

/// How a member came to be in a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribution {
    pub check: Check,
    pub named_by: Option<NamedBy>,
    /// The [`Classification::rule`](super::Classification::rule) that it fell under.
    pub rule: Option<u32>,
    /// Its parent had exited, and the keeper had adopted it.
    pub is_orphan: bool,
    /// Why it is still running, if it is a survivor and the system tells.
    pub obstacle: Option<Obstacle>,
    /// It belongs to the run, and to no test.
    #[serde(default)]
    pub is_shared: bool,
    pub origin: Option<Origin>,
    pub started_at: Option<SystemTime>,
    pub lost_parent: Option<LostParent>,
}

/// The member that an earlier listing showed as the parent of what is now an orphan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostParent {
    pub pid: u32,
    pub name: String,
}

/// Why a member could not be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    NotPermitted,
    Traced,
    InKernel,
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NotPermitted => "we may not signal it, as it runs as another user",
            Self::Traced => "it was killed, but a debugger or another tracer holds it",
            Self::InKernel => "it was killed, but the kernel has not finished with it",
        })
    }
}

impl Attribution {
    pub fn of(member: &Member) -> &Self {
        &member.attribution
    }
}

/// Some of the members that [`Outcome::forgiven`] counts, as described during the settle.
pub fn forgiven_in(outcome: &Outcome) -> &[Description] {
    &outcome.forgiven_members
}

/// The last HUP, INT, QUIT or TERM that the owner was sent during the run.
pub fn interrupt_of(outcome: &Outcome) -> Option<Signal> {
    outcome.interrupt
}

/// Which stop found a member: the one at the end of the run, or at the end of its scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    #[default]
    Run,
    Scope,
}

/// The evidence for a member's test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NamedBy {
    /// A worker started it while the scope was current.
    Worker,
    /// It has inherited the scope's tag.
    Tag,
    /// A variable in its environment.
    Environment,
    /// It has the test of its nearest ancestor that has one.
    Ancestor,
}
