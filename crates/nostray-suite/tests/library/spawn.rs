//! `Command` reads and fails like std's.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use nostray::{Command, Stdio};
use nostray_suite::{skip_unless, sys, test_dir};

#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.outcome.status.unwrap().success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn arguments_stay_as_they_are() {
    let long = "x".repeat(20_000);
    let words = [
        "",
        "two words",
        "\"",
        "end\\",
        "%PATH%",
        "ünï ☃",
        "a\nb",
        &long,
    ];
    let dir = test_dir!();
    let mut command = dir.stray("print-args [").command();
    assert_eq!(
        printed(command.args(words).arg("]"))
            .split_terminator('\0')
            .collect::<Vec<_>>(),
        words
    );
}

#[test]
fn environment_is_inherited_and_can_be_changed() {
    let dir = test_dir!();
    let mut command = dir
        .stray("print-env=PATH print-env=ONE print-env=TWO print-env=THREE")
        .command();
    command
        .env("ONE", "1")
        .envs([("TWO", "a=b"), ("THREE", "3")])
        .env_remove("THREE");
    let path = std::env::var("PATH").unwrap_or("unset".to_owned());
    assert_eq!(printed(&mut command), format!("{path}\n1\na=b\nunset\n"));
}

#[test]
fn inherited_variable_can_be_removed() {
    let dir = test_dir!();
    assert_eq!(
        printed(dir.stray("print-env=PATH").command().env_remove("PATH")),
        "unset\n"
    );
}

#[test]
fn environment_can_be_cleared() {
    let dir = test_dir!();
    let mut command = dir
        .stray("print-env=CARGO print-env=BEFORE print-env=AFTER")
        .command();
    assert_eq!(
        printed(command.env("BEFORE", "1").env_clear().env("AFTER", "2")),
        "unset\nunset\n2\n"
    );
}

#[test]
fn directory_is_set() {
    let dir = test_dir!();
    fs::create_dir(dir.path("inner")).unwrap();
    let printed = printed(
        dir.stray("print-cwd")
            .command()
            .current_dir(dir.path("inner")),
    );
    assert_eq!(printed.trim_end(), dir.path("inner").to_str().unwrap());
}

#[test]
fn program_is_looked_up_on_the_childs_path() {
    let dir = test_dir!();
    let stray = dir.stray("");
    let folder = std::path::Path::new(&stray.argv()[0]).parent().unwrap();
    let mut command = Command::new("stray");
    assert_eq!(
        printed(
            command
                .env("PATH", folder)
                .arg(dir.as_path())
                .arg("say=found")
        ),
        "found\n"
    );
}

#[test]
fn pipes_carry_input_and_output() {
    let dir = test_dir!();
    let mut command = dir.stray("copy complain=done").command();
    let mut tree = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    tree.stdin.take().unwrap().write_all(b"hello").unwrap();
    assert_eq!(
        std::io::read_to_string(tree.stdout.take().unwrap()).unwrap(),
        "hello"
    );
    assert_eq!(
        std::io::read_to_string(tree.stderr.take().unwrap()).unwrap(),
        "done\n"
    );
    assert!(tree.wait().unwrap().status.unwrap().success());
}

#[test]
fn only_piped_streams_have_ends() {
    let dir = test_dir!();
    let tree = dir.spawn_ready(
        dir.stray("ready hang")
            .command()
            .stdout(Stdio::null())
            .stderr(Stdio::inherit()),
    );
    assert!(tree.stdin.is_none() && tree.stdout.is_none() && tree.stderr.is_none());
}

#[test]
fn files_serve_as_streams() {
    let dir = test_dir!();
    fs::write(dir.path("in"), "from a file").unwrap();
    let mut command = dir.stray("copy").command();
    command
        .stdin(File::open(dir.path("in")).unwrap())
        .stdout(File::create(dir.path("out")).unwrap());
    command.spawn().unwrap().wait().unwrap();
    assert_eq!(dir.note("out"), "from a file");
}

#[test]
fn one_tree_feeds_another() {
    let dir = test_dir!();
    let mut first = dir
        .stray("say=piped")
        .command()
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(
        printed(
            dir.stray("copy")
                .command()
                .stdin(first.stdout.take().unwrap())
        ),
        "piped\n"
    );
}

#[test]
fn closed_stdout_is_seen_while_the_root_runs() {
    skip_unless!(
        sys::HAS_SIGNALS,
        "the fixture closes descriptors on Unix only"
    );
    let dir = test_dir!();
    let mut tree = dir.spawn_ready(
        dir.stray("name=root ready close=1 hang")
            .command()
            .stdout(Stdio::piped()),
    );
    assert_eq!(
        std::io::read_to_string(tree.stdout.take().unwrap()).unwrap(),
        ""
    );
    dir.assert_only_running(&["root"]);
}

#[test]
fn command_can_be_spawned_again() {
    let dir = test_dir!();
    let mut command = dir.stray("say=again").command();
    assert_eq!(
        [printed(&mut command), printed(&mut command)],
        ["again\n"; 2]
    );
}

#[test]
fn errors_are_those_of_std() {
    let dir = test_dir!();
    fs::write(dir.path("notes.exe"), "not a program").unwrap();
    for program in [
        "no-such-program".into(),
        dir.path("missing"),
        dir.path("notes.exe"),
        dir.path("members"),
    ] {
        let expected = std::process::Command::new(&program)
            .spawn()
            .and_then(|mut child| child.wait())
            .unwrap_err();
        let error = Command::new(&program).spawn().map(drop).unwrap_err();
        assert_eq!(error.kind(), expected.kind(), "{program:?}: {error}");
    }
}

#[test]
fn missing_directory_is_an_error() {
    let dir = test_dir!();
    let script = dir.stray("mark=ran");
    let expected = script
        .bare()
        .current_dir(dir.path("missing"))
        .status()
        .unwrap_err();
    let error = script
        .command()
        .current_dir(dir.path("missing"))
        .spawn()
        .map(drop)
        .unwrap_err();
    assert_eq!(error.kind(), expected.kind());
    assert!(!dir.has("ran"));
}

#[test]
fn nul_is_invalid_input() {
    let dir = test_dir!();
    let command = || dir.stray("mark=ran").command();
    for result in [
        command().arg("tag=a\0b").spawn(),
        command().env("NAME", "a\0b").spawn(),
    ] {
        assert_eq!(
            result.map(drop).unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    }
    assert!(!dir.has("ran"));
}
