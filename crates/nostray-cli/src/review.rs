//! What `run` and `report` both do with finished runs: judge them, and tell CI.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use nostray::{EndedBy, Verdict};

use crate::baseline::{Baseline, BaselineOptions, Seen};
use crate::config::Config;
use crate::console::{ERROR, Lines, WARNING};
use crate::report::{Destination, Report, github, junit};
use crate::settings::Reaction;
use crate::status::{self, Failure};

#[derive(clap::Args, Debug, Default)]
pub struct ReviewOptions {
    /// What a leak does to a passing run; it is stopped in any case [default: fail]
    #[arg(long, value_name = "WHAT", env = "NOSTRAY_ON_LEAK")]
    on_leak: Option<Reaction>,

    /// What a child that was never waited for does to a passing run [default: ignore]
    #[arg(long, value_name = "WHAT", env = "NOSTRAY_ZOMBIES")]
    zombies: Option<Reaction>,

    /// Write JUnit XML to this file, or to a new file in this directory
    #[arg(long, value_name = "PATH")]
    junit: Option<PathBuf>,

    /// Write no annotations and no step summary under GitHub Actions
    #[arg(long, env = "NOSTRAY_NO_GITHUB", value_parser = FalseyValueParser::new())]
    no_github: bool,

    #[command(flatten)]
    baseline: BaselineOptions,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub on_leak: Reaction,
    pub zombies: Reaction,
}

/// How a run went, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Passed,
    Leaked,
    Unconfirmed,
    /// A file that was asked for could not be written.
    Unsaved,
    CommandFailed,
    TimedOut,
    KeeperLost,
}

pub struct Review {
    pub policy: Policy,
    pub baseline: Option<Baseline>,
    pub junit: Option<Destination>,
    github: bool,
}

/// What is still to be shown once the files are written.
pub struct Afterword {
    pub lines: Lines,
    pub annotations: String,
    pub standing: Standing,
}

impl ReviewOptions {
    pub fn resolve(self, file: &Config) -> Result<Review, Failure> {
        let junit = |path| Destination::prepare(path, "JUnit report", "xml");
        Ok(Review {
            policy: Policy {
                on_leak: self.on_leak.or(file.on_leak).unwrap_or(Reaction::Fail),
                zombies: self.zombies.or(file.zombies).unwrap_or(Reaction::Ignore),
            },
            baseline: self.baseline.load(file.baseline.clone())?,
            junit: self.junit.map(junit).transpose()?,
            github: !self.no_github && file.github.unwrap_or(true) && github::is_present(),
        })
    }
}

impl Policy {
    pub fn fails_on_leaks(self, report: &Report) -> bool {
        self.on_leak == Reaction::Fail && report.processes.iter().any(|it| it.is_new_leak())
    }

    pub fn standing(self, report: &Report) -> Standing {
        let fails_on_zombies = self.zombies == Reaction::Fail && report.unreaped > 0;
        match report.ended_by {
            EndedBy::KeeperLost => Standing::KeeperLost,
            EndedBy::Timeout => Standing::TimedOut,
            _ if report.status.is_failure() => Standing::CommandFailed,
            _ if report.tree == Verdict::Unconfirmed => Standing::Unconfirmed,
            _ if self.fails_on_leaks(report) || fails_on_zombies => Standing::Leaked,
            _ => Standing::Passed,
        }
    }
}

impl Standing {
    pub fn code(self) -> i32 {
        match self {
            Self::Passed => 0,
            Self::Leaked => status::LEAKED,
            Self::Unconfirmed => status::UNCONFIRMED,
            Self::CommandFailed => 1,
            Self::TimedOut => status::TIMED_OUT,
            Self::Unsaved | Self::KeeperLost => status::OWN_FAILURE,
        }
    }
}

impl Afterword {
    pub fn note(&mut self, saved: Result<(), Failure>) {
        if let Err(failure) = saved {
            self.lines.push(ERROR, failure.message);
            self.standing = self.standing.max(Standing::Unsaved);
        }
    }
}

impl Review {
    pub fn names_command(&self) -> bool {
        self.junit.is_some() || self.github
    }

    /// Refuses two outputs in one file, where the second would replace the first.
    pub fn check_apart(&self, json: Option<&Destination>) -> Result<(), Failure> {
        let outputs = [json, self.junit.as_ref()].into_iter().flatten();
        let mut paths = Vec::from_iter(self.baseline.iter().map(Baseline::real_path));
        for output in outputs {
            if paths.iter().any(|path| path == output.path()) {
                let cause = std::io::Error::other("another option names the same file");
                return Err(output.unwritable(&cause));
            }
            paths.push(output.path().into());
        }
        Ok(())
    }

    /// Marks the leaks that the baseline knows. Each run has all of the baseline to itself.
    pub fn excuse(&self, reports: &mut [Report]) -> Seen {
        let mut most = Seen::default();
        if let Some(baseline) = &self.baseline {
            for report in reports {
                let mut seen = Seen::default();
                baseline.excuse(report, &mut seen);
                most.merge(seen);
            }
        }
        most
    }

    /// Writes the baseline, JUnit and the step summary. The reports must be masked.
    pub fn publish(&self, reports: &[Report], seen: &Seen) -> Afterword {
        let standings = reports.iter().map(|report| self.policy.standing(report));
        let mut after = Afterword {
            lines: Lines::default(),
            annotations: String::new(),
            standing: standings.max().unwrap_or(Standing::Passed),
        };
        if let Some(baseline) = &self.baseline {
            let is_whole = reports.iter().all(Report::is_whole);
            let saved = baseline.conclude(seen, is_whole, &mut after.lines);
            after.note(saved);
        }
        if let Some(destination) = &self.junit {
            after.note(junit::write(reports, self.policy, destination));
        }
        if self.github {
            after.annotations = github::annotations(reports, self.policy);
            // Nobody asked for it, so it fails no run: a container may not have the runner's file.
            if let Err(error) = github::append_summary(reports, self.policy) {
                let message = format!("cannot write GitHub's step summary: {error}");
                after.lines.push(WARNING, message);
            }
        }
        after
    }
}
