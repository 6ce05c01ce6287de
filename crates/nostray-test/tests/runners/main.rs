//! Runs the project in `../fixture` under the real `cargo test` and `cargo nextest run`.

mod attribute;
#[path = "../kit/helper.rs"]
mod helper;
mod project;
mod suite;

nostray_test::guard_suite!();
