//! What only Linux can show, for the command and the library.

#![cfg(target_os = "linux")]

mod backpressure;
mod blocked_reads;
mod descriptors;
mod exhaustion;
mod fallbacks;
mod filters;
mod forks;
mod gvisor;
mod host;
mod interrupts;
mod keeper;
mod macos;
mod origins;
mod privileged;
mod races;
mod report;
mod scopes;
mod shapes;
mod signals;
mod surroundings;
mod terminal;
mod verdicts;

nostray_test::guard_suite!();
