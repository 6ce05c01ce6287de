use std::fs;

use nostray_suite::{Guard, QUICK, Run, Script, Stage};

/// Writes a file that only its owner may change, whatever the umask.
pub fn write(stage: &Stage, name: &str, contents: impl AsRef<[u8]>) {
    let path = stage.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, contents).unwrap();
    #[cfg(unix)]
    crate::sys::set_mode(&path, 0o644);
}

pub fn read(stage: &Stage, name: &str) -> String {
    fs::read_to_string(stage.path(name)).unwrap()
}

/// A fixture that leaves one process for each `TEST/TAG`, or `TAG` with no test.
pub fn leaking(stage: &Stage, leaks: &str) -> Script {
    let steps = leaks.split_whitespace().map(|leak| {
        let (test, tag) = leak.split_once('/').unwrap_or(("", leak));
        format!("set=NOSTRAY_TEST={test} detach [ tag={tag} hang ] ")
    });
    stage.stray(&String::from_iter(steps))
}

pub fn run_leaking(stage: &Stage, options: &str, leaks: &str) -> Run {
    let options = format!("{QUICK} {options}");
    stage.guard(&options, leaking(stage, leaks)).run()
}

pub fn nostray(stage: &Stage, arguments: &str) -> Run {
    Guard::new(stage, stage.nostray(arguments)).run()
}

/// Runs a Python program in the stage's folder, and returns what it printed.
#[track_caller]
pub fn python(stage: &Stage, program: &str, argument: &str) -> String {
    let script = stage.program("python3").word("-c").word(program);
    let ran = script.word(argument).bare().output().unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    String::from_utf8(ran.stdout).unwrap()
}
