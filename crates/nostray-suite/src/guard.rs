//! Running the `nostray` command and reading what it left.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus};

use serde_json::Value;

use crate::{Script, TestDir, says};

pub const UNCONFIRMED: i32 = 122;
pub const LEAKED: i32 = 123;
pub const TIMED_OUT: i32 = 124;
pub const FAILED: i32 = 125;

/// Short waits, for a run whose leaks will never exit by themselves.
pub const QUICK: &str = "--settle 0 --grace 50ms";

/// A `nostray` command that has not started. Its output goes to files, which no leak can hold up.
pub struct Guard<'a> {
    dir: &'a TestDir,
    command: Command,
}

impl<'a> Guard<'a> {
    /// Where [`TestDir::guard`] has the JSON report written.
    pub const REPORT: &'static str = "report.json";

    pub fn new(dir: &'a TestDir, command_line: Script) -> Self {
        let output = |name| File::create(dir.path(name)).expect("the dir is writable");
        let _ = fs::remove_file(dir.path(Self::REPORT));
        let mut command = command_line.bare();
        command
            .env("NOSTRAY_CONFIRM_WITHIN", "1d")
            .stdout(output("stdout"))
            .stderr(output("stderr"));
        Self { dir, command }
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.with(|command| command.env(name, value))
    }

    /// Changes anything else about the command.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    /// Starts it, and closes this process's copies of its descriptors.
    #[track_caller]
    pub fn start(mut self) -> Running<'a> {
        Running {
            dir: self.dir,
            child: self.command.spawn().expect("the guard starts"),
        }
    }

    /// Starts it, and returns once the fixture has reached its `ready` step.
    #[track_caller]
    pub fn start_ready(self) -> Running<'a> {
        let running = self.start();
        running.dir.wait_ready();
        running
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.start().finish()
    }
}

/// A `nostray` command that has started. It is killed if the test ends first.
pub struct Running<'a> {
    dir: &'a TestDir,
    pub child: Child,
}

impl Running<'_> {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for its exit, and checks at once which members are running, before they have time to
    /// exit.
    #[track_caller]
    pub fn finish(mut self) -> Run {
        let status = self.child.wait().expect("the guard is our child");
        let lock_was_free = self.dir.lock_is_free();
        let left = self.dir.running();
        self.dir.assert_not_outlasted();
        let read = |name| fs::read(self.dir.path(name));
        let text =
            |name| String::from_utf8_lossy(&read(name).expect("the guard's output")).into_owned();
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).expect("the report is whole");
        let run = Run {
            status,
            stdout: text("stdout"),
            stderr: text("stderr"),
            report: read(Guard::REPORT).map_or(Value::Null, parse),
            left_nothing: lock_was_free && left.is_empty(),
        };
        // The harness shows this only when the test fails.
        println!(
            "guard: {status}\nstderr: {}\nreport: {}\nleft: {left:?}",
            run.stderr, run.report
        );
        run
    }

    /// Kills it outright and reaps it.
    #[track_caller]
    pub fn kill(mut self) {
        self.child.kill().expect("the guard is our child");
        self.child.wait().expect("the guard is our child");
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A `nostray` command that has exited.
pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// The JSON report, or null if there is none.
    pub report: Value,
    left_nothing: bool,
}

impl Run {
    #[track_caller]
    pub fn code(&self) -> i32 {
        self.status.code().expect("the guard exited with a code")
    }

    /// The guard exited with this code, and at that instant no member was left.
    #[track_caller]
    pub fn assert_ended(&self, code: i32) {
        self.assert_left_nothing();
        assert_eq!(self.code(), code, "exit status");
    }

    #[track_caller]
    pub fn assert_left_nothing(&self) {
        assert!(self.left_nothing, "a member outlived the guard");
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) {
        assert!(says(&self.stderr, text), "stderr lacks the words {text:?}");
    }

    /// The report's entries.
    #[track_caller]
    pub fn processes(&self) -> &[Value] {
        self.report["processes"]
            .as_array()
            .expect("the report lists processes")
    }

    /// The report's entry for a member.
    #[track_caller]
    pub fn entry(&self, member: crate::ProcessId) -> &Value {
        self.processes()
            .iter()
            .find(|entry| entry["pid"] == member.pid)
            .expect("the report lists the member")
    }
}
