//! The keeper: it carries out the stop policy on one tree, for its owner and its scope clients.

mod assignment;
mod event_loop;
mod member_table;
mod scope_handler;
mod scopes;
#[cfg(test)]
pub mod simulator;
mod stop_driver;
#[cfg(test)]
mod tests;

pub use event_loop::{Keeper, Purpose, stop_unattended};
use serde_json::Value;

use crate::model::{Classifier, Outcome};
use crate::protocol::Exit;

/// The `nostray` command's part in a run. It is called in the keeper, which outlives the command,
/// so that a report is written even when the command is killed.
pub trait Overseer: Classifier + Send + Sync {
    /// The answer to a plugin's `end`.
    fn scope_ended(&self, scope: &ScopeEnd<'_>) -> Value;

    /// Reports the run. `unfinished` has the scopes that were still running code at its end.
    fn conclude(&self, outcome: &Outcome, unfinished: &[String]) -> Exit;
}

pub struct ScopeEnd<'a> {
    pub name: &'a str,
    pub is_test: bool,
    pub outcome: &'a Outcome,
}
