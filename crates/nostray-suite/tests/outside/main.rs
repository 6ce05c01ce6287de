//! The library from a crate outside the workspace, with one dependency line, however that crate is linked.

#![cfg(target_os = "linux")]

mod project;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use nostray_suite::{Guard, Stage, needs, stage};
use project::{build, cargo, succeed};

nostray_test::guard_suite!(allow = "sccache");

const RECLAIMED: &str = "Confirmed, 1 leaked\n";

fn on_stage<'a>(command: &'a mut Command, stage: &Stage) -> &'a mut Command {
    command
        .env("FIXTURE", &stage.stray("").argv()[0])
        .env("STAGE", stage.dir())
}

/// A consumer that finds nothing on its path but what the test puts in the stage.
fn consumer<'a>(stage: &'a Stage, program: &Path) -> Guard<'a> {
    Guard::new(stage, stage.program(program))
        .with(|command| on_stage(command, stage))
        .env("PATH", stage.dir())
}

#[track_caller]
fn assert_reclaims(program: &Path) {
    let stage = stage!();
    let run = consumer(&stage, program).run();
    stage.assert_gone();
    assert_eq!(
        (run.stdout.as_str(), run.stderr.as_str()),
        (&*format!("main\n{RECLAIMED}"), "")
    );
}

#[track_caller]
fn assert_one_test_passes(arguments: &str) {
    succeed(&mut cargo("build --lib"));
    let stage = stage!();
    let printed = succeed(on_stage(&mut cargo(arguments), &stage));
    stage.assert_gone();
    assert!(printed.contains("1 passed"), "{printed}");
}

#[test]
fn in_a_binary() {
    needs!(env!("CARGO"), "--version");
    assert_reclaims(&build(&mut cargo("build --bin program")));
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
    assert_reclaims(&build(&mut cargo));
}

/// What the shared object prints when the loader runs it. The loader must have started exactly once.
#[track_caller]
fn from_a_shared_object(stage: &Stage, keeper: Option<&Path>) -> String {
    static BUILT: OnceLock<[PathBuf; 2]> = OnceLock::new();
    let [loader, object] = BUILT.get_or_init(|| {
        ["build --bin loader", "rustc --lib --crate-type cdylib"]
            .map(|line| build(&mut cargo(line)))
    });
    let keeper = keeper.map(|keeper| ("NOSTRAY_KEEPER", keeper));
    let run = consumer(stage, loader)
        .with(|command| command.arg(object).envs(keeper))
        .run();
    run.assert_ended(0);
    assert_eq!(stage.note("starts"), "main\n");
    run.stdout
}

#[test]
fn shared_object_uses_the_binary_on_the_path() {
    needs!(env!("CARGO"), "--version");
    let stage = stage!();
    std::os::unix::fs::symlink(&stage.nostray("").argv()[0], stage.path("nostray")).unwrap();
    assert_eq!(from_a_shared_object(&stage, None), RECLAIMED);
}

#[test]
fn shared_object_uses_the_named_binary() {
    needs!(env!("CARGO"), "--version");
    let stage = stage!();
    assert_eq!(
        from_a_shared_object(&stage, Some(stage.nostray("").argv()[0].as_ref())),
        RECLAIMED
    );
}

#[test]
fn shared_object_without_the_binary_says_so() {
    needs!(env!("CARGO"), "--version");
    let printed = from_a_shared_object(&stage!(), None);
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
    let printed = from_a_shared_object(&stage!(), Some(Path::new("/bin/true")));
    assert!(printed.starts_with("Unsupported"), "{printed}");
}
