//! The keeper: it carries out the stop policy on one tree, for its owner and its scope clients.

mod case;
mod claims;
mod entry;
mod event_loop;
mod roster;
mod scope_desk;
mod scopes;
#[cfg(test)]
mod tests;
mod unkept;

pub use entry::{ENTRY, serve_command};
pub use event_loop::{Keeper, Purpose, stop_unattended};
use serde_json::Value;
pub use unkept::{Unkept, take_over};

use crate::policy::{Judge, Outcome};
use crate::protocol::Conclusion;

/// The `nostray` command's part in a run. It is called in the keeper, which outlives the command,
/// so that a report is written even when the command is killed.
pub trait Overseer: Judge + Send + Sync {
    /// The answer to a plugin's `end`.
    fn scope_ended(&self, scope: &ScopeEnd<'_>) -> Value;

    /// Reports the run. `unfinished` has the scopes that were still running code at its end.
    fn conclude(&self, outcome: &Outcome, unfinished: &[String]) -> Conclusion;
}

pub struct ScopeEnd<'a> {
    pub name: &'a str,
    pub is_test: bool,
    pub outcome: &'a Outcome,
}
