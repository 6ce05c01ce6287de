//! What every trial is given: a folder, ways to start processes, and a probe that shares no code
//! with the guard.
//!
//! The probe is a file lock. Each process that ought to be stopped shares it, so the lock is free
//! only when all of them have gone.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nostray::Verdict;

use super::fixture::Part;
use crate::report::Report;

/// The doctor locks this file for as long as the trial lasts.
pub const TRIAL_LOCK: &str = "trial.lock";
pub const MEMBERS_LOCK: &str = "members.lock";
/// The process that is hardest to find writes its port here, or 0, once it is running.
pub const STARTED: &str = "started";
/// A service writes this once that process has become an orphan.
pub const READY: &str = "ready";
pub const OUTPUT: &str = "stdout";
const ERRORS: &str = "stderr";
const REPORT: &str = "report.json";

const PATIENCE: Duration = Duration::from_secs(8);
const MOST_COMPLAINTS: usize = 12;

/// These describe the machine. Any other `NOSTRAY_` variable could change what a trial means.
const KEPT_VARIABLES: [&str; 3] = [
    "NOSTRAY_WITHOUT",
    "NOSTRAY_RESPONSIBILITY",
    "NOSTRAY_KEEPER",
];

pub struct Trial {
    pub program: PathBuf,
    pub folder: PathBuf,
}

impl Trial {
    /// The trial's processes stay for as long as the returned lock is held.
    pub fn begin(program: &Path, folder: PathBuf) -> io::Result<(Self, File)> {
        fs::create_dir(&folder)?;
        let program = program.into();
        let trial = Self { program, folder };
        let lock = trial.open(TRIAL_LOCK)?;
        lock.lock().map(|()| (trial, lock))
    }

    /// The processes that a guard has missed get a moment to exit by themselves.
    pub fn end(&self, lock: File) {
        drop(lock);
        let _ = wait_until(Duration::from_secs(1), || self.is_empty());
    }

    pub fn open(&self, name: &str) -> io::Result<File> {
        let mut options = File::options();
        (options.read(true).append(true).create(true)).open(self.folder.join(name))
    }

    pub fn read(&self, name: &str) -> io::Result<String> {
        fs::read_to_string(self.folder.join(name))
    }

    /// The arguments that make this program play a part.
    pub fn arguments(&self, part: Part) -> [OsString; 5] {
        let folder = self.folder.clone().into();
        let part = part.name().into();
        [
            "doctor".into(),
            "--part".into(),
            part,
            "--in".into(),
            folder,
        ]
    }

    /// This program, with its output in files: a pipe would stay open if a process were missed.
    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("NOSTRAY_") && !KEPT_VARIABLES.contains(&&*text) {
                command.env_remove(&name);
            }
        }
        command.env("NOSTRAY_STATE_DIR", &self.folder);
        (command.stdin(Stdio::null()).stdout(self.open(OUTPUT)?)).stderr(self.open(ERRORS)?);
        Ok(command)
    }

    pub fn nostray(&self, words: &str) -> io::Result<Command> {
        let mut command = self.command()?;
        command.args(words.split_whitespace());
        Ok(command)
    }

    pub fn unguarded(&self, part: Part) -> io::Result<Command> {
        let mut command = self.command()?;
        command.args(self.arguments(part));
        Ok(command)
    }

    /// `nostray WORDS -- PART`
    pub fn around(&self, words: &str, part: Part) -> io::Result<Command> {
        let mut command = self.nostray(words)?;
        (command.arg("--").arg(&self.program)).args(self.arguments(part));
        Ok(command)
    }

    /// `nostray run`, with short waits and a [`report`](Self::report).
    pub fn run(&self, options: &str, part: Part) -> io::Result<Command> {
        let mut command = self.nostray("run --no-config --no-github --settle=0 --grace=200ms")?;
        command.args(options.split_whitespace());
        command.arg("--json").arg(self.folder.join(REPORT));
        (command.arg("--").arg(&self.program)).args(self.arguments(part));
        Ok(command)
    }

    pub fn under_library(&self, part: Part) -> nostray::Command {
        let mut command = nostray::Command::new(&self.program);
        (command.args(self.arguments(part))).grace(Duration::from_millis(200));
        command
    }

    pub fn report(&self) -> io::Result<Report> {
        let text = self.read(REPORT);
        let text = text.map_err(|_| io::Error::other("the guard wrote no report"))?;
        Ok(serde_json::from_str(&text)?)
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    pub fn wait_for(&self, name: &str) -> io::Result<()> {
        let is_there = wait_until(PATIENCE, || Ok(self.has(name)))?;
        expect(is_there, "the command did not start")
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        is_unlocked(self.open(MEMBERS_LOCK)?, File::try_lock)
    }

    /// For the instant after a verdict, when there is no allowance.
    pub fn expect_gone(&self, verdict: Verdict) -> io::Result<()> {
        let is_empty = self.is_empty()?;
        expect(self.has(STARTED), "the command did not start")?;
        let survivor = format!("a process was still running after the verdict '{verdict}'");
        expect(is_empty, survivor)?;
        expect(verdict.is_gone(), format!("the verdict was '{verdict}'"))
    }

    /// For a stop that nobody is left to confirm.
    pub fn expect_gone_soon(&self) -> io::Result<()> {
        let is_empty = wait_until(PATIENCE / 2, || self.is_empty())?;
        expect(is_empty, "a process went on running")
    }

    /// The first lines that the trial's programs wrote to standard error, without the user's paths.
    pub fn complaints(&self) -> Vec<String> {
        let mut text = self.read(ERRORS).unwrap_or_default();
        for (path, name) in [(&self.folder, "FOLDER"), (&self.program, "nostray")] {
            text = text.replace(&*path.to_string_lossy(), name);
        }
        if let Ok(folder) = std::env::current_dir() {
            text = text.replace(&format!("in {};", folder.display()), "in .;");
        }
        Vec::from_iter(text.lines().take(MOST_COMPLAINTS).map(String::from))
    }
}

pub fn expect(holds: bool, otherwise: impl Into<String>) -> io::Result<()> {
    match holds {
        true => Ok(()),
        false => Err(io::Error::other(otherwise.into())),
    }
}

/// Takes the lock in that way, if it can. Closing the file lets go of it, where `unlock` would fail
/// under Wine.
pub fn is_unlocked(file: File, take: fn(&File) -> Result<(), TryLockError>) -> io::Result<bool> {
    match take(&file) {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Returns whether the condition came to hold in time.
pub fn wait_until(limit: Duration, holds: impl Fn() -> io::Result<bool>) -> io::Result<bool> {
    let began = Instant::now();
    while !holds()? {
        if began.elapsed() > limit {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(true)
}
