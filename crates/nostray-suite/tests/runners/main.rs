//! The Rust test kit: runs the project in `fixture/` under the real `cargo test` and `cargo nextest run`.

mod attribute;
#[path = "../../../nostray-test/tests/kit/helper.rs"]
mod helper;
#[cfg(unix)]
mod known;
mod project;
mod suite;

// The keepers of a killed run are still leaving when its test ends.
nostray_test::guard_suite!(settle = nostray_test::budget());
