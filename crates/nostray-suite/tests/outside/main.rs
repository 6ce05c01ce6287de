//! The library from a crate outside the workspace, with one dependency line, however that crate is linked.

#![cfg(target_os = "linux")]

mod project;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use nostray_suite::{Guard, TestDir, needs, test_dir};
use project::{build, cargo, succeed};

nostray_test::guard_suite!(allow = "sccache");

const STOPPED: &str = "Confirmed, 1 leaked\n";

fn in_dir<'a>(command: &'a mut Command, dir: &TestDir) -> &'a mut Command {
    command
        .env("FIXTURE", &dir.stray("").argv()[0])
        .env("TEST_DIR", dir.as_path())
}

/// A consumer that finds nothing on its path but what the test puts in the test directory.
fn consumer<'a>(dir: &'a TestDir, program: &Path) -> Guard<'a> {
    Guard::new(dir, dir.program(program))
        .with(|command| in_dir(command, dir))
        .env("PATH", dir.as_path())
}

#[track_caller]
fn assert_stops_leak(program: &Path) {
    let dir = test_dir!();
    let run = consumer(&dir, program).run();
    dir.assert_gone();
    assert_eq!(
        (run.stdout.as_str(), run.stderr.as_str()),
        (&*format!("main\n{STOPPED}"), "")
    );
}

#[track_caller]
fn assert_one_test_passes(arguments: &str) {
    succeed(&mut cargo("build --lib"));
    let dir = test_dir!();
    let printed = succeed(in_dir(&mut cargo(arguments), &dir));
    dir.assert_gone();
    assert!(printed.contains("1 passed"), "{printed}");
}

#[test]
fn in_a_binary() {
    needs!(env!("CARGO"), "--version");
    assert_stops_leak(&build(&mut cargo("build --bin program")));
}

#[test]
fn in_a_test() {
    needs!(env!("CARGO"), "--version");
    assert_one_test_passes("test --test integration");
}

#[test]
fn in_a_doctest() {
    needs!(env!("CARGO"), "--version");
    assert_one_test_passes("test --doc");
}

#[test]
fn with_lto_and_a_static_c_library() {
    needs!(env!("CARGO"), "--version");
    let mut cargo = cargo(&format!(
        "build --bin program --target {}",
        project::host_target()
    ));
    // In the `release` profile, the procedural macros and build scripts would be compiled again.
    cargo.envs([
        ("RUSTFLAGS", "-C target-feature=+crt-static"),
        ("CARGO_PROFILE_DEV_LTO", "true"),
        ("CARGO_PROFILE_DEV_OPT_LEVEL", "1"),
        ("CARGO_PROFILE_DEV_PANIC", "abort"),
    ]);
    assert_stops_leak(&build(&mut cargo));
}

/// What the shared object prints when the loader runs it. The loader must have started exactly once.
#[track_caller]
fn from_a_shared_object(dir: &TestDir, keeper: Option<&Path>) -> String {
    static BUILT: OnceLock<[PathBuf; 2]> = OnceLock::new();
    let [loader, object] = BUILT.get_or_init(|| {
        ["build --bin loader", "rustc --lib --crate-type cdylib"]
            .map(|line| build(&mut cargo(line)))
    });
    let keeper = keeper.map(|keeper| ("NOSTRAY_KEEPER", keeper));
    let run = consumer(dir, loader)
        .with(|command| command.arg(object).envs(keeper))
        .run();
    run.assert_ended(0);
    assert_eq!(dir.note("starts"), "main\n");
    run.stdout
}

#[test]
fn shared_object_uses_the_binary_on_the_path() {
    needs!(env!("CARGO"), "--version");
    let dir = test_dir!();
    std::os::unix::fs::symlink(&dir.nostray("").argv()[0], dir.path("nostray")).unwrap();
    assert_eq!(from_a_shared_object(&dir, None), STOPPED);
}

#[test]
fn shared_object_uses_the_named_binary() {
    needs!(env!("CARGO"), "--version");
    let dir = test_dir!();
    assert_eq!(
        from_a_shared_object(&dir, Some(dir.nostray("").argv()[0].as_ref())),
        STOPPED
    );
}

#[test]
fn shared_object_without_the_binary_says_so() {
    needs!(env!("CARGO"), "--version");
    let printed = from_a_shared_object(&test_dir!(), None);
    assert!(
        printed.starts_with("Unsupported")
            && printed.contains("shared")
            && printed.contains("nostray"),
        "{printed}"
    );
}

#[test]
fn shared_object_refuses_a_keeper_that_is_some_other_program() {
    needs!(env!("CARGO"), "--version");
    let printed = from_a_shared_object(&test_dir!(), Some(Path::new("/bin/true")));
    assert!(printed.starts_with("Unsupported"), "{printed}");
}
