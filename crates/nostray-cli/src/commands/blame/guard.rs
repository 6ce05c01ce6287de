//! Every guard here is a `nostray run`, so that a leak means what it means to that command.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use clap::builder::NonEmptyStringValueParser;
use nostray::Judgement;
use serde::{Deserialize, Serialize};

use super::context;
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
}

fn duration(text: &str) -> Result<String, nostray::ParseDurationError> {
    nostray::parse_duration(text).map(|_| text.to_owned())
}

/// A leaked process with its descendants, whose number may differ from run to run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leak {
    pub top: ProcessEntry,
    pub below: Vec<ProcessEntry>,
}

impl Guard {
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
        command.arg("--");
        Ok(command)
    }

    /// A command to which a test binary's command line is still to be added.
    pub fn around_tests(&self, report: &Path) -> io::Result<Command> {
        let mut command = self.command()?;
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
        command.args(["--no-baseline", "--no-github"]);
        command.arg(format!("--owner={}", std::process::id()));
        command.args(self.options());
        Ok(command)
    }
}

pub fn leaks_in(report: &Path) -> io::Result<Vec<Leak>> {
    let report = fs::read(report).map_err(context("read the report of a guard"))?;
    let Report {
        mut processes,
        start_error,
        ..
    } = serde_json::from_slice(&report)?;
    if let Some(cause) = start_error {
        return Err(io::Error::other(format!(
            "cannot run a test binary: {cause}"
        )));
    }
    processes.retain(|process| process.verdict == Judgement::Leak);
    let leaks = subtrees(&processes).into_iter().map(|subtree| Leak {
        top: subtree.top.clone(),
        below: subtree.below.into_iter().cloned().collect(),
    });
    Ok(leaks.collect())
}
