//! Decides which processes are leaks, which leaks are already known, and what fails a run.

pub mod baseline;
pub mod rule_set;
pub mod severity;
