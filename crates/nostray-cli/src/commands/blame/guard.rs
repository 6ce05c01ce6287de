//! Starts `nostray run` around the runner and each test binary, so that `blame` and `run` agree on
//! what a leak is.

use std::ffi::OsString;
use std::path::{self, Path};
use std::process::Command;
use std::{env, fs, io};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use nostray::{EndedBy, Judgement};
use serde::{Deserialize, Serialize};

use super::context;
use crate::commands::run::settings::GuardOptions;
use crate::config::Config;
use crate::report::hang::Hang;
use crate::report::subtree::subtrees;
use crate::report::{ProcessEntry, Report};

/// What `blame` passes on to each `nostray run`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Guard {
    /// The options that decide what is a leak, as the user typed them.
    pub options: Vec<String>,
    /// The `--timeout` option, kept apart because it applies to each binary and not to the build.
    pub timeout: Vec<String>,
    /// An absolute path, because each binary runs in its own folder and might find another file.
    config: Option<OsString>,
    /// For each rule in that file, whether it names a test.
    names_test: Vec<bool>,
}

impl Args for Guard {
    fn augment_args(command: clap::Command) -> clap::Command {
        GuardOptions::augment_args(command).mut_arg("timeout", |timeout| {
            timeout.help("Stop a test binary, or the rerun of a test, after this long")
        })
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Guard {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut guard = Self::default();
        for option in Self::augment_args(clap::Command::new("")).get_arguments() {
            let (id, name) = (
                option.get_id().as_str(),
                option.get_long().unwrap_or_default(),
            );
            if option.is_hide_set() || matches.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            let values = matches.get_raw(id).into_iter().flatten();
            let typed = values.map(|value| match option.get_action().takes_values() {
                true => format!("--{name}={}", value.display()),
                false => format!("--{name}"),
            });
            match id {
                "timeout" => guard.timeout.extend(typed),
                _ => guard.options.extend(typed),
            }
        }
        Ok(guard)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|guard| *self = guard)
    }
}

/// A process that was left, with its descendants, whose number may differ from run to run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leak {
    pub top: ProcessEntry,
    pub below: Vec<ProcessEntry>,
}

/// A run that reached `--timeout`.
#[derive(Clone, Serialize, Deserialize)]
pub struct TimedOut {
    pub hang: Option<Hang>,
}

impl Leak {
    pub fn is_exempt(&self) -> bool {
        self.top.verdict != Judgement::Leak
    }
}

impl Guard {
    pub fn configure(&mut self, config: Config) -> io::Result<()> {
        self.config = config.path.map(path::absolute).transpose()?.map(Into::into);
        self.names_test = config.rules.iter().map(|rule| rule.names_test()).collect();
        Ok(())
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
        command.args(&self.timeout);
        command.arg("--json").arg(report).arg("--");
        Ok(command)
    }

    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe().map_err(context("find nostray"))?);
        // Without a guard every test would look innocent.
        command.args(["run", "--require-guard", "--on-leak=ignore"]);
        command.args(["--zombies=ignore", "--no-baseline", "--no-github"]);
        command.arg("--test-timeout=0");
        // A run that ended at one of these limits would seem to have no leak.
        command.args(["--idle-timeout=0", "--max-memory=0", "--max-processes=0"]);
        match &self.config {
            Some(path) => command.arg("--config").arg(path),
            None => command.arg("--no-config"),
        };
        command.arg(format!("--owner={}", std::process::id()));
        command.args(&self.options);
        Ok(command)
    }

    /// Reads a guard's report. The leaks include processes that a rule about their test
    /// exempts, because they explain what the whole binary left.
    pub fn findings_in(&self, report: &Path) -> io::Result<(Vec<Leak>, Option<TimedOut>)> {
        let report = fs::read(report).map_err(context("read the report of a guard"))?;
        let Report {
            processes,
            start_error,
            ended_by,
            hang,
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
                .rule
                .is_some_and(|rule| self.names_test.get(rule) == Some(&true)),
        };
        let subtrees = subtrees(&processes).into_iter();
        let leaks = subtrees
            .filter(|subtree| counts(subtree.top))
            .map(|subtree| Leak {
                top: subtree.top.clone(),
                below: subtree.below.into_iter().cloned().collect(),
            });
        let timed_out = (ended_by == EndedBy::Timeout).then_some(TimedOut { hang });
        Ok((leaks.collect(), timed_out))
    }
}
