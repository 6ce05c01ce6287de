//! Finding guards: `--name`, `nostray start`, `logs`, `wait`, and `ps` and `stop` with any target.
//!
//! Each test has a list of guards of its own, and aims only at processes and ports of its fixtures.

mod ports;
mod ready;
mod starting;
mod state;
mod stopping;
mod strays;
#[cfg(unix)]
mod unix;
mod with;

use std::path::PathBuf;
use std::process::Command;

use nostray_suite::{Guard, Running, Script, TestDir};
use serde_json::Value;

const STATE: &str = "NOSTRAY_STATE_DIR";

const SERVER: &str = "name=server listen=port detach [ name=daemon hang ] ready hang";

/// A `nostray` command that has exited. Its output came through pipes, which were read to their end.
struct Answer {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Answer {
    #[track_caller]
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        let (code, shown) = (output.status.code(), &stdout[..stdout.len().min(2000)]);
        println!("{command:?}: {code:?}\n{shown}{stderr}");
        Self {
            code,
            stdout,
            stderr,
        }
    }

    #[track_caller]
    fn passed(self) -> Self {
        assert_eq!(self.code, Some(0));
        self
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.passed().stdout).unwrap()
    }

    #[track_caller]
    fn assert_failed(self, code: i32, text: &str) {
        assert_eq!(self.code, Some(code));
        assert!((self.stdout + &self.stderr).contains(text), "no {text:?}");
    }
}

fn command(dir: &TestDir, line: &Script) -> Command {
    let mut command = line.bare();
    command.env(STATE, dir.as_path());
    command
}

#[track_caller]
fn nostray(dir: &TestDir, arguments: &str) -> Answer {
    Answer::of(&mut command(dir, &dir.nostray(arguments)))
}

/// The command line `nostray ARGUMENTS -- FIXTURE`.
fn around(dir: &TestDir, arguments: &str, fixture: &Script) -> Script {
    let before = dir.nostray(arguments).word("--");
    fixture.argv().iter().fold(before, Script::word)
}

fn start_line(dir: &TestDir, options: &str, steps: &str) -> Script {
    let arguments = format!("start --owner none --grace 50ms {options}");
    around(dir, &arguments, &dir.stray(steps))
}

#[track_caller]
fn start(dir: &TestDir, options: &str, steps: &str) -> Answer {
    Answer::of(&mut command(dir, &start_line(dir, options, steps)))
}

/// Starts [`SERVER`] as `dev`, and returns the guard's pid.
#[track_caller]
fn start_server(dir: &TestDir) -> u32 {
    let answer = start(dir, "--name dev --json", SERVER).json();
    dir.wait_ready();
    answer["guard"]["pid"].as_u64().unwrap() as u32
}

/// A child of the test, once its fixture is ready and, if it is a guard, once it can be found.
#[track_caller]
fn running<'a>(dir: &'a TestDir, line: Script) -> Running<'a> {
    let is_guard = line.argv()[0] == dir.nostray("").argv()[0];
    let child = (Guard::new(dir, line).env(STATE, dir.as_path())).start_ready();
    nostray_suite::wait_until("the guard is listed", || {
        !is_guard || guards(dir).iter().any(|it| it["pid"] == child.pid())
    });
    child
}

#[track_caller]
fn guards(dir: &TestDir) -> Vec<Value> {
    let answer = nostray(dir, "ps --json").json();
    answer["guards"].as_array().unwrap().clone()
}

fn entries(folder: &std::path::Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().path())
}

fn state_folder(dir: &TestDir) -> PathBuf {
    let is_ours = |it: &PathBuf| {
        it.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("nostray-")
    };
    entries(dir.as_path()).find(is_ours).unwrap()
}

fn state_files(dir: &TestDir) -> Vec<PathBuf> {
    entries(&state_folder(dir)).collect()
}
