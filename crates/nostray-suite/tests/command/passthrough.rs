//! The command gets its arguments, environment, directory and streams as it would unguarded.

use std::io::{Read, Write};
use std::process::Stdio;
use std::thread;

use nostray_suite::{Guard, LEAKED, QUICK, test_dir};

#[test]
fn arguments_stay_as_they_are() {
    let words = [
        "",
        "--",
        "--settle",
        "two words",
        "\"quoted\"",
        "back\\",
        "a\\\"b",
        "%PATH%",
        "$HOME",
        "*",
        "naïve ☃",
        "a\nb",
    ];
    let dir = test_dir!();
    let script = words
        .iter()
        .fold(dir.stray("print-args ["), |script, word| script.word(word))
        .word("]");
    assert_eq!(
        dir.guard("", script)
            .run()
            .stdout
            .split_terminator('\0')
            .collect::<Vec<_>>(),
        words
    );
}

#[test]
fn option_parsing_stops_at_the_command() {
    let dir = test_dir!();
    let command = dir.stray("print-args [ --timeout --help ]");
    let line = command
        .argv()
        .iter()
        .fold(dir.nostray("run --settle 1s"), |line, word| line.word(word));
    assert_eq!(Guard::new(&dir, line).run().stdout, "--timeout\0--help\0");
}

#[test]
fn environment_and_directory_are_inherited() {
    let dir = test_dir!();
    let run = dir
        .guard("", dir.stray("print-env=COLOUR print-cwd"))
        .env("COLOUR", "a=b c")
        .run();
    assert_eq!(run.stdout, format!("a=b c\n{}\n", dir.as_path().display()));
}

#[test]
fn stdout_and_stderr_stay_apart() {
    let dir = test_dir!();
    let run = dir.guard("", dir.stray("say=out complain=err")).run();
    assert_eq!(
        (run.stdout.as_str(), run.stderr.as_str()),
        ("out\n", "err\n")
    );
}

#[test]
fn every_byte_passes_through() {
    let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let dir = test_dir!();
    let mut guard = dir
        .guard("", dir.stray("copy"))
        .with(|c| c.stdin(Stdio::piped()).stdout(Stdio::piped()))
        .start();
    let (mut input, mut output) = (
        guard.child.stdin.take().unwrap(),
        guard.child.stdout.take().unwrap(),
    );
    let mut echoed = Vec::new();
    thread::scope(|scope| {
        let bytes = &bytes;
        scope.spawn(move || input.write_all(bytes).unwrap());
        output.read_to_end(&mut echoed).unwrap();
    });
    assert!(
        echoed == bytes,
        "{} bytes came back, or they differ",
        echoed.len()
    );
    guard.finish().assert_ended(0);
}

#[test]
fn leak_does_not_hold_up_a_reader_of_the_output() {
    let dir = test_dir!();
    let mut guard = dir
        .guard(QUICK, dir.stray("shape=stubborn say=done"))
        .with(|c| c.stdout(Stdio::piped()))
        .start();
    assert_eq!(
        std::io::read_to_string(guard.child.stdout.take().unwrap()).unwrap(),
        "done\n"
    );
    guard.finish().assert_ended(LEAKED);
}

#[test]
fn broken_stderr_does_not_prevent_the_stop() {
    let dir = test_dir!();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    dir.guard(QUICK, dir.stray("shape=stubborn"))
        .with(|c| c.stderr(writer))
        .run()
        .assert_ended(LEAKED);
}

#[test]
fn command_is_found_on_the_path() {
    let dir = test_dir!();
    let stray = dir.stray("");
    let folder = std::path::Path::new(&stray.argv()[0]).parent().unwrap();
    let command = dir
        .program("stray")
        .word(dir.as_path())
        .words("shape=detached");
    // Nothing else is on that path, so the guard needs no other program either.
    dir.guard(QUICK, command)
        .env("PATH", folder)
        .run()
        .assert_ended(LEAKED);
}
