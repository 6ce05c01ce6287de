//! Runs the project in `../fixture` under the real `cargo test` and `cargo nextest run`.

mod attribute;
#[path = "../kit/helper.rs"]
mod helper;
#[cfg(unix)]
mod known;
mod project;
#[path = "../../../nostray-suite/src/saying.rs"]
mod saying;
mod suite;
#[path = "../../../nostray-suite/src/tools.rs"]
mod tools;

// The keepers of a killed run are still leaving when its test ends.
nostray_test::guard_suite!(settle = nostray_test::budget());
