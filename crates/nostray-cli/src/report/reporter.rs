//! What both `run` and `report` do with finished runs: apply the baseline, and write the files and
//! annotations for CI.

use std::path::PathBuf;

use clap::builder::EnumValueParser;

use crate::config::Config;
use crate::config::env::{Trimmed, switch, unless_empty};
use crate::files::{Destination, Format, InUse};
use crate::output::console::{ERROR, Lines, WARNING};
use crate::report::Report;
use crate::report::formats::{github, junit};
use crate::rules::baseline::{Baseline, BaselineOptions, Seen};
use crate::rules::severity::{Policy, Reaction, RunResult};
use crate::status::Failure;

#[derive(clap::Args, Debug, Default)]
pub struct ReporterOptions {
    #[command(flatten)]
    pub result: ResultOptions,

    /// Write no annotations and no step summary under GitHub Actions
    #[arg(long, env = "NOSTRAY_NO_GITHUB", value_parser = switch())]
    no_github: bool,

    #[command(flatten)]
    baseline: BaselineOptions,
}

#[derive(clap::Args, Debug, Default)]
pub struct ResultOptions {
    /// What to do about a process that is left running; it is stopped in any case [default: fail]
    #[arg(long, value_name = "WHAT", env = unless_empty("NOSTRAY_ON_LEAK"), value_parser = Trimmed(EnumValueParser::<Reaction>::new()))]
    on_leak: Option<Reaction>,

    /// What to do about a child that exited and was never waited for [default: ignore]
    #[arg(long, value_name = "WHAT", env = unless_empty("NOSTRAY_ZOMBIES"), value_parser = Trimmed(EnumValueParser::<Reaction>::new()))]
    zombies: Option<Reaction>,

    /// Write JUnit XML to this file, to a new file in this directory, or with - to stdout
    #[arg(long, value_name = "PATH")]
    pub junit: Option<PathBuf>,
}

impl From<ResultOptions> for ReporterOptions {
    fn from(result: ResultOptions) -> Self {
        Self {
            result,
            ..Self::default()
        }
    }
}

pub struct Reporter {
    pub policy: Policy,
    pub baseline: Option<Baseline>,
    pub junit: Option<Destination>,
    github: bool,
}

/// What is still to be shown once the files are written.
pub struct PendingOutput {
    pub lines: Lines,
    pub annotations: String,
    /// `Passed`, unless a file could not be written.
    pub result: RunResult,
}

impl ReporterOptions {
    pub fn resolve(self, file: &Config, in_use: &mut InUse) -> Result<Reporter, Failure> {
        if let Some(path) = &file.path {
            in_use.add(path, "it is the configuration");
        }
        let baseline = self.baseline.load(file.baseline.clone(), in_use)?;
        let junit = |path| Destination::prepare(path, Format::Junit, in_use);
        Ok(Reporter {
            policy: Policy {
                on_leak: self
                    .result
                    .on_leak
                    .or(file.on_leak)
                    .unwrap_or(Reaction::Fail),
                zombies: self
                    .result
                    .zombies
                    .or(file.zombies)
                    .unwrap_or(Reaction::Ignore),
            },
            baseline,
            junit: self.result.junit.map(junit).transpose()?,
            github: !self.no_github && file.github.unwrap_or(true) && github::is_present(),
        })
    }
}

impl PendingOutput {
    pub fn note(&mut self, saved: Result<(), Failure>) {
        if let Err(failure) = saved {
            self.lines.push(ERROR, failure.message);
            self.result = RunResult::Unsaved;
        }
    }
}

impl Reporter {
    /// Marks the leaks that the baseline lists. The baseline's counts apply to each run separately.
    pub fn apply_baseline(&self, reports: &mut [Report]) -> Seen {
        let mut most = Seen::default();
        if let Some(baseline) = &self.baseline {
            for report in reports {
                let mut seen = Seen::default();
                baseline.mark_listed(report, &mut seen);
                most.merge(seen);
            }
        }
        most
    }

    /// Writes the baseline, JUnit and the step summary. The reports must be masked.
    pub fn publish(&self, reports: &[Report], seen: &Seen) -> PendingOutput {
        let mut after = PendingOutput {
            lines: Lines::default(),
            annotations: String::new(),
            result: RunResult::Passed,
        };
        // A command that never ran says nothing about the baseline.
        let has_run = reports.iter().any(Report::has_started);
        if let Some(baseline) = self.baseline.as_ref().filter(|_| has_run) {
            let why_incomplete = reports.iter().find_map(Report::why_incomplete);
            let saved = baseline.compare_and_update(seen, why_incomplete, &mut after.lines);
            after.note(saved);
        }
        if let Some(destination) = &self.junit {
            after.note(junit::write(reports, self.policy, destination));
        }
        if self.github {
            after.annotations = github::annotations(reports, self.policy);
            // The user did not ask for the summary, so this fails no run. Inside a container, the
            // runner's file may be missing.
            if let Err(error) = github::append_summary(reports, self.policy) {
                let message = format!("cannot write GitHub's step summary: {error}");
                after.lines.push(WARNING, message);
            }
        }
        after
    }
}
