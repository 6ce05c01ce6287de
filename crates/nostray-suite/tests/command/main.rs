//! The `nostray` command, on every system.

mod doctor;
mod endings;
mod harness;
mod leaks;
mod passthrough;
mod report;
mod rules;
mod status;
mod usage;

nostray_test::guard_suite!();
