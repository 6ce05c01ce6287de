//! A command line for the fixture, and the commands that run it.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use nostray::{Command, Stdio, Stop};

use crate::FOREVER;

const SHORT_GRACE: Duration = Duration::from_millis(50);

/// A program with its arguments, to be run in a test directory.
#[derive(Clone, Debug)]
pub struct Script {
    pub(crate) dir: PathBuf,
    pub(crate) argv: Vec<OsString>,
}

impl Script {
    /// Appends one argument, whatever it contains.
    pub fn word(mut self, word: impl AsRef<OsStr>) -> Self {
        self.argv.push(word.as_ref().to_owned());
        self
    }

    /// Appends each of the words that white space separates.
    pub fn words(self, words: &str) -> Self {
        words.split_whitespace().fold(self, Self::word)
    }

    /// Appends another command line in brackets, for a step that takes a program.
    pub fn block(self, other: &Script) -> Self {
        other.argv.iter().fold(self.word("["), Self::word).word("]")
    }

    /// Has `sh` run this script, which gets the command line as `"$@"`.
    pub fn after_shell(mut self, script: &str) -> Self {
        self.argv
            .splice(..0, ["sh", "-c", script, "sh"].map(OsString::from));
        self
    }

    pub fn argv(&self) -> &[OsString] {
        &self.argv
    }

    /// Runs it through the library: no input, no settle, a short grace, and a confirmation that load cannot outlast.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.argv[0]);
        command
            .args(&self.argv[1..])
            .current_dir(&self.dir)
            .stdin(Stdio::null());
        command
            .settle(Duration::ZERO)
            .grace(SHORT_GRACE)
            .confirm_within(FOREVER);
        for name in ambient_settings() {
            command.env_remove(name);
        }
        command
    }

    /// Runs it with no guard and no input.
    pub fn bare(&self) -> process::Command {
        let mut command = process::Command::new(&self.argv[0]);
        command
            .args(&self.argv[1..])
            .current_dir(&self.dir)
            .stdin(process::Stdio::null());
        for name in ambient_settings() {
            command.env_remove(name);
        }
        command
    }
}

/// The default stop with short waits, for a member that ignores it.
pub fn quick_stop() -> Stop {
    patient_stop()
        .end_of_input(Some(SHORT_GRACE))
        .grace(SHORT_GRACE)
}

/// The default stop with endless waits, so that a step ends only when the tree reacts to it.
pub fn patient_stop() -> Stop {
    Stop::default()
        .end_of_input(Some(FOREVER))
        .grace(FOREVER)
        .confirm_within(FOREVER)
}

/// Variables from the shell, CI or test runner around the suite that would change what the product does or prints.
fn ambient_settings() -> impl Iterator<Item = OsString> {
    const PREFIXES: [&str; 7] = [
        "NOSTRAY_", "NEXTEST", "PYTEST_", "BATS_", "GITHUB_", "NO_COLOR", "CLICOLOR",
    ];
    std::env::vars_os().map(|(name, _)| name).filter(|name| {
        let name = name.to_string_lossy();
        name != "NOSTRAY_TEST_BUDGET"
            && name != crate::sys::IMITATE
            && PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    })
}
