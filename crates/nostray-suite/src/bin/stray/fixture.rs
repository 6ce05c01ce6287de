//! One fixture process: its test directory, its handshakes and its bounded waits.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{self, Child, Command};
use std::time::{Duration, Instant};

use nostray_suite::liveness::{LOCK, OUTLASTED, TEST_OVER};
use nostray_suite::{ProcessId, budget};

use crate::{Result, fail, steps, syntax};

/// The longest that a fixture waits. It exceeds a test's budget, so that a test fails before a
/// fixture that nothing stopped exits by itself.
pub fn lifetime() -> Duration {
    budget() * 2
}

pub struct Fixture {
    pub dir: PathBuf,
    /// The file to create once this process has started, which its parent is waiting for.
    pub cue: Option<String>,
    /// Changes to the environment of children.
    pub environment: Vec<(String, Option<String>)>,
    pub children: Vec<Child>,
    pub tree: Option<nostray::Tree>,
    pub watched: Option<nostray::Process>,
    identity: ProcessId,
    cues_given: u32,
    _lock: File,
}

impl Fixture {
    pub fn join(dir: PathBuf) -> Result<Self> {
        let lock = nostray_suite::sys::hold_lock(&dir.join(LOCK))?;
        let identity = ProcessId::of(process::id());
        identity.register(&dir)?;
        let (environment, children) = (Vec::new(), Vec::new());
        Ok(Self {
            dir,
            cue: None,
            environment,
            children,
            tree: None,
            watched: None,
            identity,
            cues_given: 0,
            _lock: lock,
        })
    }

    pub fn identity(&self) -> ProcessId {
        self.identity
    }

    pub fn perform(&mut self, words: &[OsString]) -> Result {
        for step in syntax::parse(words)? {
            steps::perform(self, &step).map_err(|error| format!("{}: {error}", step.verb))?;
        }
        Ok(())
    }

    /// No destructor runs, so a tree that this process owns is left to its keeper.
    pub fn perform_and_exit(&mut self, words: &[OsString]) -> ! {
        match self.perform(words).and_then(|()| self.announce_started()) {
            Ok(()) => process::exit(0),
            Err(error) => fail(&*error),
        }
    }

    /// Writes a file so that a reader finds it whole or not at all.
    pub fn note(&self, name: &str, contents: impl AsRef<[u8]>) -> Result {
        let draft = self.dir.join(format!("{name}.{}", self.identity));
        fs::write(&draft, contents)?;
        Ok(fs::rename(draft, self.dir.join(name))?)
    }

    pub fn announce_started(&mut self) -> Result {
        self.cue.take().map_or(Ok(()), |cue| self.note(&cue, ""))
    }

    /// Announces that this process has started, and then waits.
    pub fn rest_until(&mut self, condition: impl FnMut() -> bool) -> Result {
        self.announce_started()?;
        self.wait_until(condition);
        Ok(())
    }

    /// Polls ever more slowly, so that a short wait is prompt and hundreds of idle members cost little.
    pub fn wait_until(&self, mut condition: impl FnMut() -> bool) {
        let start = Instant::now();
        while !condition() {
            self.leave_if_over(start);
            std::thread::sleep(
                (start.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(250)),
            );
        }
    }

    pub fn leave_if_over(&self, waiting_since: Instant) {
        if self.dir.join(TEST_OVER).exists() || !self.dir.exists() {
            process::exit(98);
        }
        if waiting_since.elapsed() > lifetime() {
            let _ = fs::write(self.dir.join(OUTLASTED), "");
            process::exit(98);
        }
    }

    /// Calls `start` with the arguments for a child that runs these steps, and waits until that
    /// child has started.
    pub fn start_child<T>(
        &mut self,
        steps: &[OsString],
        start: impl FnOnce(&Self, &[OsString]) -> Result<T>,
    ) -> Result<T> {
        self.cues_given += 1;
        let cue = format!("{}.{}", self.identity, self.cues_given);
        let mut arguments = vec![self.dir.clone().into(), format!("cue={cue}").into()];
        arguments.extend_from_slice(steps);
        let child = start(self, &arguments)?;
        let cue = self.dir.join(cue);
        self.wait_until(|| cue.exists());
        Ok(child)
    }

    pub fn spawn(
        &mut self,
        steps: &[OsString],
        prepare: fn(&mut Command) -> &mut Command,
    ) -> Result<Child> {
        let program = std::env::current_exe()
            .or_else(|error| std::env::args_os().next().map(PathBuf::from).ok_or(error))?;
        self.start_child(steps, |fixture, arguments| {
            Ok(prepare(fixture.command(&program).args(arguments)).spawn()?)
        })
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
