//! `nostray blame` and the recipes in `docs/cargo.md`, on the projects in `projects/` and under the real runners.

mod cargo;
mod go;
mod hangs;
mod project;
mod recipes;
mod secrets;
mod settings;

use nostray_suite::{FAILED, Guard, test_dir};

// The keepers of a killed run are still leaving when its test ends.
nostray_test::guard_suite!(settle = nostray_test::budget());

#[test]
fn bad_usage_is_refused_with_its_cause() {
    for (arguments, cause) in [
        ("blame -- make check", "not \"make check\""),
        ("blame -- cargo build test", "not \"cargo build test\""),
        ("blame -- cargo", "not \"cargo\""),
        ("blame -- go -C", "not \"go -C\""),
        ("blame -- go test -exec sudo", "-exec"),
        (
            "blame -- missing/cargo test",
            "cannot run \"missing/cargo\"",
        ),
        ("blame --settle soon -- cargo test", "soon"),
        ("blame --jobs 0 -- cargo test", "--jobs"),
    ] {
        let dir = test_dir!();
        let run = Guard::new(&dir, dir.nostray(arguments)).run();
        assert_eq!(run.code(), FAILED, "{arguments}");
        run.assert_says(cause);
    }
}
