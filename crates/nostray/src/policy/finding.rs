//! What only the command's reports say about a member.

use serde::{Deserialize, Serialize};

use super::{Member, Outcome};
use crate::sys::Signal;

/// How a member came to be in a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub check: Check,
    pub named_by: Option<NamedBy>,
    /// The [`Ruling::rule`](super::Ruling::rule) that it fell under.
    pub rule: Option<u32>,
}

impl Finding {
    pub fn of(member: &Member) -> Self {
        member.finding
    }
}

/// The last HUP, INT, QUIT or TERM that the owner was sent during the run.
pub fn interrupt_of(outcome: &Outcome) -> Option<Signal> {
    outcome.interrupt
}

/// When a member was found: at the end of the run, or of its scope.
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
    /// It bears the scope's tag.
    Tag,
    /// A variable in its environment.
    Environment,
    /// Its nearest ancestor with a name.
    Ancestor,
}
