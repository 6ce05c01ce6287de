//! Turns the outcome of a run into messages and an exit status.

use std::collections::BTreeSet;

use nostray::{EndedBy, Outcome, Verdict};
use nostray_engine::known::TABLE;
use nostray_engine::model::Attribution;
use nostray_engine::model::exit_code::{LEAKED, OWN_FAILURE, TIMED_OUT, UNCONFIRMED};
use nostray_engine::text::mask::masked_description;

use super::Options;
use crate::text::{list, members, processes};

#[derive(Default)]
pub struct Report {
    pub messages: Vec<String>,
    /// The exit status for the most serious problem, not counting a failure of the tests
    /// themselves.
    pub fault: Option<i32>,
}

impl Report {
    /// `subject` names what ran: "the suite", or a test.
    pub fn new(subject: &str, outcome: &Outcome, options: &Options) -> Self {
        let mut report = Self::default();
        if outcome.forgiven > 0 {
            let count = processes(outcome.forgiven);
            let message = format!("forgave {count} that exited soon after {subject}");
            report.messages.push(message);
        }
        if outcome.leaked() {
            let (count, leaks) = (processes(outcome.leaks().count()), members(outcome.leaks()));
            let notes = list(
                advice_for(outcome)
                    .iter()
                    .map(|advice| format!("note: {advice}")),
            );
            report.fail(LEAKED, format!("{subject} leaked {count}:{leaks}{notes}"));
        }
        if options.fail_on_zombies && !outcome.unreaped.is_empty() {
            let count = processes(outcome.unreaped.len());
            let zombies = list(outcome.unreaped.iter().map(masked_description));
            let message = format!("{subject} never waited for {count}:{zombies}");
            report.fail(LEAKED, message);
        }
        if outcome.verdict == Verdict::Unconfirmed {
            let survivors = members(outcome.survivors());
            let message = format!("cannot confirm that {subject} left nothing running{survivors}");
            report.fail(UNCONFIRMED, message);
        }
        match outcome.ended_by {
            EndedBy::Timeout => {
                let stopped = members(&outcome.processes);
                report.fail(TIMED_OUT, format!("{subject} timed out; stopped:{stopped}"));
            }
            EndedBy::KeeperLost => {
                report.fail(OWN_FAILURE, format!("the keeper of {subject} was killed"));
            }
            _ => {}
        }
        report
    }

    /// Records a problem. The status of a later one replaces that of an earlier one.
    fn fail(&mut self, status: i32, message: String) {
        self.messages.push(message);
        self.fault = Some(status);
    }
}

/// The advice that the table of known processes has for the leaks, without duplicates.
fn advice_for(outcome: &Outcome) -> BTreeSet<&'static str> {
    let rows = outcome
        .leaks()
        .filter_map(|leak| Attribution::of(leak).rule);
    rows.filter_map(|row| TABLE.get(row as usize)?.advice)
        .collect()
}
