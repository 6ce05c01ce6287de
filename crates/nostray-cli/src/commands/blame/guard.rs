//! Every guard here is a `nostray run`, so that a leak means what it means to that command.

use std::ffi::OsString;
use std::path::{self, Path};
use std::process::Command;
use std::{env, fs, io};

use clap::builder::NonEmptyStringValueParser;
use nostray::Judgement;
use serde::{Deserialize, Serialize};

use super::context;
use crate::config::Config;
use crate::report::subtree::subtrees;
use crate::report::{ProcessEntry, Report};

/// The options that are passed on to `nostray run`.
#[derive(clap::Args, Clone, Serialize, Deserialize)]
pub struct Guard {
    /// How long a process may take to exit unaided after its test
    #[arg(long, value_name = "D", value_parser = duration)]
    settle: Option<String>,

    /// How long a leak has between the polite signal and the kill
    #[arg(long, value_name = "D", value_parser = duration)]
    grace: Option<String>,

    /// Stop a test binary, or the rerun of a test, after this long
    #[arg(long, value_name = "D", value_parser = duration)]
    timeout: Option<String>,

    /// Only a process whose command line contains TEXT is a leak
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    only: Vec<String>,

    /// Such a process is stopped, but not blamed
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    allow: Vec<String>,

    /// Such a process is left running, and not blamed
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    spare: Vec<String>,

    /// Binaries run in folders of their own, where they would find another file, or none.
    #[arg(skip)]
    config: Option<OsString>,

    /// The reasons of the rules that name a test, by which a report shows that one applied.
    #[arg(skip)]
    reasons: Vec<String>,
}

fn duration(text: &str) -> Result<String, nostray::ParseDurationError> {
    nostray::parse_duration(text).map(|_| text.to_owned())
}

/// A process that was left, with its descendants, whose number may differ from run to run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leak {
    pub top: ProcessEntry,
    pub below: Vec<ProcessEntry>,
}

impl Leak {
    pub fn is_excused(&self) -> bool {
        self.top.verdict != Judgement::Leak
    }
}

impl Guard {
    pub fn configure(&mut self, config: Config) -> io::Result<()> {
        self.config = config.path.map(path::absolute).transpose()?.map(Into::into);
        let rules = config.rules.into_iter().filter(|rule| rule.names_test());
        self.reasons = rules.map(|rule| rule.reason).collect();
        Ok(())
    }

    /// The options that decide what is a leak.
    pub fn options(&self) -> Vec<String> {
        let options = [
            ("settle", self.settle.as_slice()),
            ("grace", self.grace.as_slice()),
            ("only", &self.only),
            ("allow", &self.allow),
            ("spare", &self.spare),
        ];
        let written = options
            .into_iter()
            .flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
        written.collect()
    }

    /// A command to which the runner's command line is still to be added.
    pub fn around_runner(&self) -> io::Result<Command> {
        let mut command = self.command()?;
        // A timeout is for one binary, not for the build and all of them.
        command.args(["--timeout=0", "--"]);
        Ok(command)
    }

    /// A command to which a test binary's command line is still to be added. `test` is the one that
    /// it will run alone, if any.
    pub fn around_tests(&self, report: &Path, test: Option<&str>) -> io::Result<Command> {
        let mut command = self.command()?;
        // The variable is not enough, since a test may start a process with no environment.
        match test {
            Some(test) => command
                .arg(format!("--in-test={test}"))
                .env("NOSTRAY_TEST", test),
            None => command.arg("--in-test"),
        };
        command.args(
            self.timeout
                .iter()
                .map(|after| format!("--timeout={after}")),
        );
        command.arg("--json").arg(report).arg("--");
        Ok(command)
    }

    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe().map_err(context("find nostray"))?);
        // Without a guard every test would look innocent.
        command.args(["run", "--require-guard", "--on-leak=ignore"]);
        command.args(["--zombies=ignore", "--no-baseline", "--no-github"]);
        match &self.config {
            Some(path) => command.arg("--config").arg(path),
            None => command.arg("--no-config"),
        };
        command.arg(format!("--owner={}", std::process::id()));
        command.args(self.options());
        Ok(command)
    }

    /// The leaks in a guard's report, and those that a rule about their test has excused.
    pub fn leaks_in(&self, report: &Path) -> io::Result<Vec<Leak>> {
        let report = fs::read(report).map_err(context("read the report of a guard"))?;
        let Report {
            processes,
            start_error,
            ..
        } = serde_json::from_slice(&report)?;
        if let Some(cause) = start_error {
            return Err(io::Error::other(format!(
                "cannot run a test binary: {cause}"
            )));
        }
        let counts = |top: &ProcessEntry| match top.verdict {
            Judgement::Leak => true,
            Judgement::Stopped => false,
            _ => top
                .note
                .as_ref()
                .is_some_and(|note| self.reasons.contains(note)),
        };
        let subtrees = subtrees(&processes).into_iter();
        let leaks = subtrees
            .filter(|subtree| counts(subtree.top))
            .map(|subtree| Leak {
                top: subtree.top.clone(),
                below: subtree.below.into_iter().cloned().collect(),
            });
        Ok(leaks.collect())
    }
}
