//! Runs the project in `../fixture` under the real `cargo test` and `cargo nextest run`.

mod attribute;
#[path = "../kit/helper.rs"]
mod helper;
mod project;
mod suite;

// The keepers of a killed run are still leaving when its test ends.
nostray_test::guard_suite!(settle = nostray_test::budget());
