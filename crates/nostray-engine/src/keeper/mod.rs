//! The keeper: a server that holds one tree, and carries out what the stop machine decides.
//!
//! Its caller takes [`KeeperEvent`]s from it in a loop, and supplies whatever has to be worded. A new
//! request is added to `protocol`, and handled in `requests.rs`.

mod assignment;
mod calls;
mod connections;
mod earlier_leaks;
mod event_loop;
mod limits;
mod member_table;
mod requests;
mod running_scopes;
mod scope_handler;
mod scopes;
#[cfg(test)]
pub mod simulator;
mod state;
mod stop_driver;
#[cfg(test)]
pub mod tests;
mod unawaited;
mod usage;

use std::time::Duration;

pub use connections::{Connections, Incoming, ReplyTo};
pub use event_loop::{Keeper, stop_unattended};

use crate::model::{Description, Member, Outcome, StopSteps, Timeouts, UsageLimits};
use crate::protocol::launcher::Finished;

/// Each switch is independent of the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeeperConfig {
    pub timeouts: Timeouts,
    /// The root's exit starts no stop until an owner waits for the tree.
    pub holds_tree: bool,
    /// See [`Plan::until_empty`](crate::model::Plan::until_empty).
    pub until_empty: bool,
    /// Replaces the default steps of a stop, which are [`StopSteps::unasked`].
    pub steps: Option<StopSteps>,
    /// Once the owner has gone, the root may exit by itself for this long before the first signal.
    pub eof_wait: Option<Duration>,
    /// Once a limit is reached, the launcher has this long to examine the tree before the stop.
    pub examine_within: Option<Duration>,
    /// The run ends when one test has been running for this long.
    pub test_timeout: Option<Duration>,
    /// With any of these, the keeper polls.
    pub limits: UsageLimits,
    /// Members may open scopes.
    pub offers_scopes: bool,
    /// Describe the members that are stopped. Without it they have little more than their pids.
    pub describes_members: bool,
    /// Probe for what the machine lacks even after a run that needed no fallback.
    pub always_reports_losses: bool,
    /// Tell the launcher about a wait that has lasted a second.
    pub announces_waits: bool,
    /// Tell the launcher when the root is suspended, so that it can suspend itself too.
    pub reports_suspension: bool,
    /// After the end, stay until the launcher has acknowledged it or has gone.
    pub awaits_acknowledgement: bool,
}

impl KeeperConfig {
    pub fn has_time_limit(&self) -> bool {
        self.timeouts.timeout.is_some() || self.test_timeout.is_some() || self.limits.idle.is_some()
    }

    pub fn steps(&self) -> StopSteps {
        self.steps.unwrap_or(StopSteps::unasked(&self.timeouts))
    }
}

/// What the keeper needs its caller for.
#[derive(Debug)]
pub enum KeeperEvent {
    /// A plugin's `end` is over, and is to be [answered](Keeper::answer).
    ScopeEnded(ReplyTo, ScopeEnd),
    /// A request for `processes` is to be answered with these.
    Described(ReplyTo, Vec<Member>),
    /// A request for `ready` is to be answered, with the help of [`Keeper::listing`].
    PortAsked {
        to: ReplyTo,
        port: u16,
        is_forwarded: bool,
    },
    /// The owner has let go of the tree, which runs on.
    Detached,
    /// The tree has ended, or with `None` has been detached. [`Keeper::finish`] comes next.
    Ended(Option<Finished>),
}

#[derive(Debug)]
pub struct ScopeEnd {
    pub name: String,
    pub is_test: bool,
    pub is_strict: bool,
    /// If the test has failed by itself: a process that was stopped after an earlier scope of its
    /// worker, and that it may have needed.
    pub stopped_earlier: Option<Description>,
    pub outcome: Outcome,
}
