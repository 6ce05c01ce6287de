use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Once;
use std::{env, fs};

use nostray_suite::{says, works};
use nostray_test::Cleanup;

use crate::helper::Helper;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runner {
    Cargo,
    Nextest,
}

impl Runner {
    fn is_installed(self) -> bool {
        match self {
            Self::Cargo => works(&[env!("CARGO"), "--version"]),
            Self::Nextest => works(&[env!("CARGO"), "nextest", "--version"]),
        }
    }
}

/// The fixture project under one runner, with a scratch directory for its helpers.
pub struct Project {
    pub runner: Runner,
    pub scratch: PathBuf,
    _cleanup: Cleanup,
}

impl Project {
    pub fn under_each_runner() -> impl Iterator<Item = Self> {
        [Runner::Cargo, Runner::Nextest]
            .into_iter()
            .filter_map(Self::under)
    }

    pub fn under(runner: Runner) -> Option<Self> {
        runner.is_installed().then(|| {
            let cleanup = Cleanup::new();
            Self {
                runner,
                scratch: cleanup.temp_dir().unwrap(),
                _cleanup: cleanup,
            }
        })
    }

    /// Runs these tests of one binary, or all of them if `arguments` names none.
    pub fn command(&self, binary: &str, arguments: &[&str]) -> Command {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixtures");
        let mut cargo = Command::new(env!("CARGO"));
        match self.runner {
            Runner::Cargo => cargo.arg("test"),
            Runner::Nextest => cargo.args(["nextest", "run", "--no-fail-fast"]),
        };
        for (name, _) in env::vars_os() {
            let name = name.to_string_lossy();
            if name.starts_with("NEXTEST") || name.starts_with("RUST_TEST_") {
                cargo.env_remove(&*name);
            }
        }
        cargo
            .current_dir(fixture())
            .args(["--offline", "--color=never"])
            .args(["--test", binary, "--", "--exact"])
            .args(arguments)
            .env("CARGO_TARGET_DIR", target)
            .env("RUST_BACKTRACE", "0")
            .env("SCRATCH", &self.scratch);
        cargo
    }

    pub fn run(&self, binary: &str, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(binary, arguments))
    }

    pub fn helper(&self, name: &str) -> Helper {
        Helper(self.scratch.join(name))
    }
}

fn fixture() -> PathBuf {
    static LOCKED: Once = Once::new();
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let lock = package.join("tests/runners/fixture/Cargo.lock");
    // The workspace's versions are downloaded already.
    LOCKED.call_once(|| {
        if !lock.exists() {
            let copy = tempfile::NamedTempFile::new_in(lock.parent().unwrap()).unwrap();
            fs::copy(package.join("../../Cargo.lock"), &copy).unwrap();
            let _ = copy.persist_noclobber(&lock);
        }
    });
    package.join("tests/runners/fixture")
}

pub struct Run {
    code: Option<i32>,
    pub text: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{text}");
        let code = output.status.code();
        Self { code, text }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Cargo passes the binary's status on. Nextest has one status for any failed test.
    #[track_caller]
    pub fn exited(&self, project: &Project, binary_status: i32) -> &Self {
        let expected = match (project.runner, binary_status) {
            (Runner::Nextest, 1..) => 100,
            _ => binary_status,
        };
        assert_eq!(self.code, Some(expected), "under {:?}", project.runner);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(says(&self.text, text), "the output lacks {text:?}");
        self
    }

    #[track_caller]
    pub fn omits(&self, text: &str) -> &Self {
        assert!(!self.text.contains(text), "the output has {text:?}");
        self
    }

    /// The names of the tests that passed, and of those that failed.
    pub fn results(&self) -> (BTreeSet<&str>, BTreeSet<&str>) {
        let (mut passed, mut failed) = (BTreeSet::new(), BTreeSet::new());
        for line in self.text.lines() {
            // Nextest indents the output of the harness that it runs.
            let is_harness = line.starts_with("test ");
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["test", name, "...", "ok"] if is_harness => passed.insert(name),
                ["test", name, "...", "FAILED"] if is_harness => failed.insert(name),
                ["PASS", .., name] => passed.insert(name),
                ["FAIL", .., name] => failed.insert(name),
                _ => false,
            };
        }
        (passed, failed)
    }
}
