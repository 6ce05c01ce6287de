//! `nostray probe`, `nostray ps` and `nostray stop`.
//!
//! Every pid that a test here gives to `stop` is of a process that the test started, so that even a
//! broken refusal can hit nothing else.

#[cfg(unix)]
mod probe;
mod ps;
mod stop;
#[cfg(target_os = "linux")]
mod stop_on_linux;

use nostray_suite::{Guard, Run, Running, TestDir};
use serde_json::Value;

/// A tree with no keeper, once it has reached its `ready` step. Its root is named `root`.
#[track_caller]
fn unowned<'a>(dir: &'a TestDir, steps: &str) -> Running<'a> {
    Guard::new(dir, dir.stray(&format!("name=root {steps}"))).start_ready()
}

/// `nostray ARGUMENTS PID`, with the test directory's root for `PID`.
#[track_caller]
fn tool<'a>(dir: &'a TestDir, arguments: &str) -> Guard<'a> {
    let root = dir.who("root").pid.to_string();
    Guard::new(dir, dir.nostray(arguments).word(root))
}

#[track_caller]
fn json_of(run: &Run) -> Value {
    serde_json::from_str(&run.stdout).unwrap()
}

#[track_caller]
fn entry<'a>(processes: &'a Value, dir: &TestDir, name: &str) -> &'a Value {
    let pid = dir.who(name).pid;
    let mut entries = processes.as_array().unwrap().iter();
    entries.find(|entry| entry["pid"] == pid).expect(name)
}
