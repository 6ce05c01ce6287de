//! Limits on what a whole tree uses, and what was measured against them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Description, EndedBy};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageLimits {
    /// The longest that all members together may do no work.
    pub idle: Option<Duration>,
    /// In bytes.
    pub memory: Option<u64>,
    /// The most members that may be alive at once.
    pub processes: Option<u64>,
}

impl UsageLimits {
    pub fn is_any_set(&self) -> bool {
        *self != Self::default()
    }

    /// Whether there is a limit that an [`Enforcer`] can help with.
    pub fn bounds_size(&self) -> bool {
        self.memory.is_some() || self.processes.is_some()
    }

    /// Where the kernel refuses more memory. It lies above the limit, so that the keeper usually
    /// acts first, while the biggest users can still be named.
    pub fn memory_ceiling(&self) -> Option<u64> {
        self.memory.map(|limit| limit.saturating_add(limit / 8))
    }
}

/// How a tree is held to its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitMethod {
    #[default]
    Polling,
    Cgroup,
    Job,
    /// The system does not show the members, so no limit can be applied.
    None,
}

/// A container of the kernel's that bounds a tree between the keeper's looks at it.
pub trait Enforcer {
    fn method(&self) -> LimitMethod;

    /// The tree's memory by the kernel's own account, in bytes.
    fn memory(&self) -> Option<u64>;

    /// The limit on account of which the kernel has refused a member something, or killed one.
    fn refusal(&self) -> Option<EndedBy>;

    /// Kills whatever is inside, including members that our signals are not permitted to reach.
    fn kill(&self) {}
}

/// What the keeper measured in a run that had limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub limits: UsageLimits,
    pub method: LimitMethod,
    pub peak_memory: u64,
    pub peak_processes: u64,
    /// The tree could grow unseen for this long.
    pub longest_gap: Duration,
    /// Who had used the most when the limit on memory or processes was reached, the biggest first.
    pub biggest: Vec<BigUser>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BigUser {
    pub description: Description,
    /// Its bytes of memory, or the number of members that have its name.
    pub amount: u64,
}
