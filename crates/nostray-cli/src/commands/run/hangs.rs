//! Examines a run that has reached a limit, before its processes are signalled.

use std::time::{Duration, Instant};

use nostray::parse_duration;
use nostray_engine::inspect::hang::diagnose;
use nostray_engine::inspect::snapshot;
use nostray_engine::protocol::launcher::Examination;

use crate::config::Config;
use crate::config::env::{Trimmed, unless_empty};
use crate::report::hang::Hang;

/// The longest that finding the wait states may delay a stop.
pub const EXAMINE_WITHIN: Duration = Duration::from_secs(1);

/// The processes that have not been looked at after this long get no more than their state.
const LOOK_WITHIN: Duration = Duration::from_millis(750);

#[derive(clap::Args, Debug, Default)]
pub struct TestTimeout {
    /// Stop the whole tree when one test has run this long; it needs a plugin, and 0 is never
    #[arg(long, value_name = "D", env = unless_empty("NOSTRAY_TEST_TIMEOUT"), value_parser = Trimmed(parse_duration), allow_hyphen_values = true)]
    test_timeout: Option<Duration>,
}

impl TestTimeout {
    pub fn override_in(&self, config: Config) -> Config {
        let test_timeout = self.test_timeout.or(config.test_timeout);
        Config {
            test_timeout: test_timeout.filter(|limit| !limit.is_zero()),
            ..config
        }
    }
}

pub fn examine(examination: &Examination) -> Option<Hang> {
    let deadline = Instant::now() + LOOK_WITHIN;
    let members = Vec::from_iter(examination.members.iter().map(|member| member.process));
    let root = members.iter().find(|it| Some(it.pid()) == examination.root);
    let mut rows = snapshot(*root.or(members.first())?, &members).ok()?.rows;
    for row in &mut rows {
        let mut members = examination.members.iter();
        row.is_adopted |= members.any(|it| it.is_orphan && it.process == row.process);
        let test = (examination.tests.iter()).rfind(|test| test.worker == row.process);
        row.description.test = test
            .map(|it| it.name.clone())
            .or(row.description.test.take());
    }
    let tops = rows.iter().filter(|row| row.parent.is_none());
    let start = match (&examination.overdue, root) {
        (Some(test), _) => vec![test.worker.pid()],
        (None, Some(root)) => vec![root.pid()],
        (None, None) => tops.map(|row| row.process.pid()).collect(),
    };
    Some(diagnose(rows, &start, deadline).into())
}
