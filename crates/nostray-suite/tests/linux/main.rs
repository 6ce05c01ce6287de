//! What only Linux can show, for the command and the library.

#![cfg(target_os = "linux")]

mod descriptors;
mod fallbacks;
mod forks;
mod host;
mod keeper;
mod privileged;
mod races;
mod report;
mod scopes;
mod shapes;
mod signals;
mod terminal;

nostray_test::guard_suite!();
