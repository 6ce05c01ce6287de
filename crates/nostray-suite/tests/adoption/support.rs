use std::fs;

use nostray_suite::{Guard, QUICK, Run, Script, TestDir};

/// Writes a file that only its owner may change, whatever the umask.
pub fn write(dir: &TestDir, name: &str, contents: impl AsRef<[u8]>) {
    let path = dir.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, contents).unwrap();
    #[cfg(unix)]
    crate::sys::set_mode(&path, 0o644);
}

pub fn read(dir: &TestDir, name: &str) -> String {
    fs::read_to_string(dir.path(name)).unwrap()
}

/// A fixture that leaves one process for each `TEST/TAG`, or `TAG` with no test.
pub fn leaking(dir: &TestDir, leaks: &str) -> Script {
    let steps = leaks.split_whitespace().map(|leak| {
        let (test, tag) = leak.split_once('/').unwrap_or(("", leak));
        format!("set=NOSTRAY_TEST={test} detach [ tag={tag} hang ] ")
    });
    dir.stray(&String::from_iter(steps))
}

pub fn run_leaking(dir: &TestDir, options: &str, leaks: &str) -> Run {
    let options = format!("{QUICK} {options}");
    dir.guard(&options, leaking(dir, leaks)).run()
}

pub fn nostray(dir: &TestDir, arguments: &str) -> Run {
    Guard::new(dir, dir.nostray(arguments)).run()
}

/// Runs a Python program in the test directory, and returns what it printed.
#[track_caller]
pub fn python(dir: &TestDir, program: &str, argument: &str) -> String {
    let script = dir.program("python3").word("-c").word(program);
    let ran = script.word(argument).bare().output().unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    String::from_utf8(ran.stdout).unwrap()
}
