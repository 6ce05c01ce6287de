//! The two ways to stop what another command started: ask its guard, or signal it from outside.

use std::io;
use std::time::Duration;

use nostray::{Outcome, Process, Verdict};
use nostray_engine::inspect::capture;
use nostray_engine::model::{StopSteps, Takeover, Timeouts};
use nostray_engine::protocol::control::{self, Request};
use nostray_engine::runtime::stop_foreign_tree;

use super::client::Client;
use super::record::{Record, State};
use crate::output::console::{self, WARNING};
use crate::report::Report;

/// How long a guard whose keeper has gone may take to finish and exit by itself.
const LAST_MOMENTS: Duration = Duration::from_secs(1);

/// What the user has asked for. Where nothing is, a guard keeps its own wait.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub grace: Option<Duration>,
    pub confirm_within: Option<Duration>,
}

pub enum Stopped {
    ByGuard(Box<Report>),
    /// With the reason why the descendants could not be listed.
    FromOutside(Box<Outcome>, Option<io::Error>),
    /// The guard was no longer running. The text says how it had ended.
    Earlier(Verdict, String),
}

impl Stopped {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::ByGuard(report) => report.tree,
            Self::FromOutside(outcome, _) => outcome.verdict,
            Self::Earlier(verdict, _) => *verdict,
        }
    }

    fn earlier(record: &Record) -> Self {
        let verdict = match record.report() {
            Some(report) => report.tree,
            None if record.is_of_this_boot() => Verdict::Unconfirmed,
            None => Verdict::Observed,
        };
        Self::Earlier(verdict, record.how_it_ended())
    }
}

pub fn stop_guard(record: &Record, waits: Waits) -> io::Result<Stopped> {
    let has_ended = || record.state() != State::Running;
    if has_ended() {
        return Ok(Stopped::earlier(&record.reloaded()));
    }
    // This refuses a guard that the caller itself is under.
    if let Err(error) = capture(record.top())
        && !has_ended()
    {
        return Err(error);
    }
    let milliseconds = |wait: Duration| wait.as_millis().try_into().unwrap_or(u64::MAX);
    let request = Request::Stop(control::Stop {
        grace_ms: waits.grace.map(milliseconds),
        confirm_within_ms: waits.confirm_within.map(milliseconds),
        ..control::Stop::default()
    });
    let cause = match Client::connect(record).and_then(|it| it.report_after(&request, record)) {
        Ok(report) => return Ok(Stopped::ByGuard(report.into())),
        Err(cause) => cause,
    };
    record.top().wait_gone(LAST_MOMENTS);
    if has_ended() {
        return Ok(Stopped::earlier(&record.reloaded()));
    }
    let title = record.title();
    let warning = format!("cannot ask {title} ({cause}), so it is stopped from outside");
    console::say(WARNING, &warning);
    stop_subtrees(&[record.top()], waits)
}

/// The running descendants of `tops` and those themselves, each once, or else why the descendants
/// of a single one cannot be listed. It refuses what [`capture`] refuses.
pub fn capture_all(tops: &[Process]) -> io::Result<(Vec<Process>, Option<io::Error>)> {
    if let [top] = tops {
        let (members, error) = capture(*top)?;
        if let Some(error) = &error {
            let pid = top.pid();
            let warning =
                format!("cannot list the descendants ({error}), so process {pid} goes alone");
            console::say(WARNING, &warning);
        }
        return Ok((members, error));
    }
    let mut all = Vec::new();
    for &top in tops {
        match capture(top) {
            Ok((members, None)) if !all.contains(&top) => all.extend(members),
            Ok((_, Some(error))) => return Err(error),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok((all, None))
}

/// Stops these processes and their descendants together. There must be at least one.
pub fn stop_subtrees(tops: &[Process], waits: Waits) -> io::Result<Stopped> {
    let (members, capture_error) = capture_all(tops)?;
    let defaults = Timeouts::default();
    let outcome = stop_foreign_tree(&Takeover {
        root: tops[0],
        members: capture_error.is_none().then_some(members),
        steps: StopSteps::unasked(&Timeouts {
            grace: waits.grace.unwrap_or(defaults.grace),
            confirm_within: waits.confirm_within.unwrap_or(defaults.confirm_within),
            ..defaults
        }),
    });
    Ok(Stopped::FromOutside(outcome.into(), capture_error))
}
