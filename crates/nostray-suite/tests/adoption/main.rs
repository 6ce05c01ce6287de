//! What a team needs to adopt the guard: known processes, `nostray.toml`, the baseline, and reports
//! for CI.

mod baseline;
mod ci;
mod config;
mod merge;
mod outputs;
mod pruning;
mod support;
#[cfg(unix)]
mod sys;
mod unfinished;
mod variables;

nostray_test::guard_suite!();
