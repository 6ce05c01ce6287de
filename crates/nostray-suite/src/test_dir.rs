//! One test's folder, with the fixtures that run in it.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nostray::{Command, Tree};
use tempfile::TempDir;

use crate::liveness::{self, LOCK, MEMBERS, OUTLASTED, READY, TEST_OVER};
use crate::{Guard, ProcessId, Script, budget, sys, wait_until};

/// A folder through which a test and its fixtures talk. Dropping it tells the remaining fixtures to leave.
pub struct TestDir {
    dir: PathBuf,
    stray: PathBuf,
    guard: PathBuf,
    probing: Mutex<()>,
    _folder: TempDir,
    _watchdog: mpsc::Sender<()>,
}

impl TestDir {
    /// Use [`test_dir!`](crate::test_dir). `NOSTRAY_SUITE_BIN` names another folder with both programs, for test binaries
    /// that run away from where they were built.
    pub fn new(stray: &str, guard: &str) -> Self {
        let folder = TempDir::with_prefix("test-").expect("a temporary folder");
        let dir = sys::real_path(folder.path());
        fs::create_dir(dir.join(MEMBERS)).expect("the member list");
        fs::write(dir.join(LOCK), "").expect("the lock");
        Self {
            dir,
            stray: locate(stray),
            guard: locate(guard),
            probing: Mutex::default(),
            _folder: folder,
            _watchdog: watchdog(),
        }
    }

    pub fn as_path(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Any program, to be run in this folder.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Script {
        Script {
            dir: self.dir.clone(),
            argv: vec![program.as_ref().to_owned()],
        }
    }

    /// The fixture with these steps.
    pub fn stray(&self, steps: &str) -> Script {
        self.program(&self.stray).word(&self.dir).words(steps)
    }

    /// The `nostray` command with these arguments.
    pub fn nostray(&self, arguments: &str) -> Script {
        self.program(&self.guard).words(arguments)
    }

    /// The command line `nostray run OPTIONS -- COMMAND`, and no more.
    pub fn guarded(&self, options: &str, command: &Script) -> Script {
        command
            .argv
            .iter()
            .fold(self.nostray("run").words(options).word("--"), Script::word)
    }

    /// `nostray run` around a command, with its report and output kept for the test.
    pub fn guard(&self, options: &str, command: Script) -> Guard<'_> {
        Guard::new(
            self,
            self.guarded(&format!("--json {} {options}", Guard::REPORT), &command),
        )
    }

    /// Spawns a fixture through the library, and returns once it has reached its `ready` step.
    #[track_caller]
    pub fn spawn_ready(&self, command: &mut Command) -> Tree {
        let tree = command.spawn().expect("the fixture starts");
        self.wait_ready();
        tree
    }

    /// [`spawn_ready`](Self::spawn_ready) for these steps, with the settings of [`Script::command`].
    #[track_caller]
    pub fn tree(&self, steps: &str) -> Tree {
        self.spawn_ready(&mut self.stray(steps).command())
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Lets a fixture past its `await=NAME` step.
    pub fn mark(&self, name: &str) {
        fs::write(self.path(name), "").expect("the dir is writable");
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        wait_until(&format!("the fixture writes '{name}'"), || self.has(name));
    }

    #[track_caller]
    pub fn wait_ready(&self) {
        self.wait_for(READY);
    }

    /// Waits for a file that a fixture writes whole, and returns its text.
    #[track_caller]
    pub fn note(&self, name: &str) -> String {
        self.wait_for(name);
        fs::read_to_string(self.path(name)).expect("a note is text")
    }

    /// The member that ran the step `name=NAME`.
    #[track_caller]
    pub fn who(&self, name: &str) -> ProcessId {
        ProcessId::parse(&self.note(name)).expect("the note names a process")
    }

    /// The members that are running now, in order of pid.
    pub fn running(&self) -> Vec<ProcessId> {
        let mut members = liveness::read(&self.dir).expect("the member list is readable");
        members.retain(|member| member.is_running());
        members
    }

    pub fn lock_is_free(&self) -> bool {
        // A probe takes the lock for a moment, and another thread's would mistake it for a member.
        let _turn = self.probing.lock();
        sys::lock_is_free(&self.path(LOCK))
    }

    /// Asserts that every member is gone at this instant. It does not wait, so call it first after
    /// a confirmation.
    #[track_caller]
    pub fn assert_gone(&self) {
        let (free, running) = (self.lock_is_free(), self.running());
        assert!(
            free && running.is_empty(),
            "members are left: lock free: {free}, running: {running:?}"
        );
        assert!(
            !liveness::read(&self.dir)
                .expect("the member list is readable")
                .is_empty(),
            "no fixture ever ran"
        );
        self.assert_not_outlasted();
    }

    /// Exactly the members with these names are running at this instant.
    #[track_caller]
    pub fn assert_only_running(&self, names: &[&str]) {
        let running = self.running();
        let mut expected: Vec<_> = names.iter().map(|name| self.who(name)).collect();
        expected.sort();
        assert_eq!(running, expected, "only {names:?} should be running");
        self.assert_not_outlasted();
    }

    /// Waits until every member is gone. This is for endings that nobody confirms, such as a killed
    /// owner.
    #[track_caller]
    pub fn wait_gone(&self) {
        wait_until("every member is gone", || {
            self.lock_is_free() && self.running().is_empty()
        });
        self.assert_gone();
    }

    #[track_caller]
    pub fn assert_not_outlasted(&self) {
        assert!(!self.has(OUTLASTED), "a member ran to the end of its life");
    }
}

impl Drop for TestDir {
    fn drop(&mut self) {
        let _ = fs::write(self.path(TEST_OVER), "");
        // After a failure some member may be suspended or stuck. Wait only briefly, so that the
        // failure gets reported.
        let patience = if thread::panicking() {
            Duration::from_secs(2)
        } else {
            budget()
        };
        let deadline = Instant::now() + patience;
        while !(self.lock_is_free() && self.running().is_empty()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn locate(built: &str) -> PathBuf {
    let built = Path::new(built);
    let path = match (std::env::var_os("NOSTRAY_SUITE_BIN"), built.file_name()) {
        (Some(folder), Some(name)) => Path::new(&folder).join(name),
        _ => built.to_owned(),
    };
    path::absolute(path).expect("the path of a fixture program")
}

/// Ends the suite if the test is stuck inside the product, where no budget applies. Dropping the sender calls it off.
fn watchdog() -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    let test = thread::current().name().unwrap_or("a test").to_owned();
    thread::spawn(move || {
        if receiver.recv_timeout(budget() * 10) == Err(RecvTimeoutError::Timeout) {
            let _ = writeln!(std::io::stderr(), "{test} is stuck");
            std::process::exit(101);
        }
    });
    sender
}
