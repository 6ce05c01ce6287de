//! The stop ladder, rules and verdicts. This module is pure: it makes no system call.
#![forbid(unsafe_code)]

mod duration;
#[allow(missing_docs)]
mod finding;
mod outcome;
#[allow(missing_docs)]
mod plan;
mod reclaim;
#[allow(missing_docs)]
mod rules;
mod tally;

pub use duration::{ParseDurationError, parse_duration};
pub use finding::{Check, Finding, NamedBy, Obstacle, forgiven_in, interrupt_of};
pub use outcome::{EndedBy, Ending, Fate, Judgement, Member, Outcome, Verdict};
pub use plan::{Ladder, Plan, Wait, Windows};
pub use reclaim::{Action, Event, Reclaim, RootExit, Summary};
pub use rules::{
    Class, Entry, Input, Judge, Lookup, NEWBORN, Patterns, Question, Ruling, START_UP, View,
};
pub use tally::Forgiven;
