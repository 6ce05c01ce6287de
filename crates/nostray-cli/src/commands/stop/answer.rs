//! What `nostray stop` prints. JSON keys may be added, but never changed.

use std::io;
use std::time::Duration;

use nostray::{Fate, Judgement, Outcome, Verdict};
use nostray_engine::text::{command_line, human_duration};
use serde::Serialize;

use super::Plan;
use crate::guards::{Stopped, Summary};
use crate::output::console::{self, Stream, count, escape_for_logs, is_local_terminal};
use crate::output::json::to_json;
use crate::output::mask::masked_description;
use crate::report::{ProcessEntry, Report};

#[derive(Serialize)]
pub struct Answer<P> {
    schema: u32,
    /// Null in a dry run.
    tree: Option<Verdict>,
    capture_error: Option<String>,
    processes: P,
    #[serde(skip_serializing_if = "Option::is_none")]
    guard: Option<Summary>,
    #[serde(skip)]
    text: String,
}

impl<P: Serialize> Answer<P> {
    pub fn new(
        tree: Option<Verdict>,
        error: Option<io::Error>,
        processes: P,
        text: String,
    ) -> Self {
        Self {
            schema: 1,
            tree,
            capture_error: error.map(|error| error.to_string()),
            processes,
            guard: None,
            text,
        }
    }

    pub(super) fn about(mut self, plan: &Plan<'_>) -> Self {
        if let Plan::Guard(guard) = plan {
            self.guard = Some(Summary::from(*guard));
        }
        self
    }

    pub fn print(&self, as_json: bool) -> io::Result<()> {
        match as_json {
            true => console::print(&to_json(self)),
            false => console::print(&self.text),
        }
    }
}

impl Answer<Vec<ProcessEntry>> {
    pub fn of(stopped: Stopped, as_json: bool) -> Self {
        let verdict = stopped.verdict();
        let (mut lines, last, processes, error) = match stopped {
            Stopped::ByGuard(report) => {
                let lines = report.processes.iter().map(line_for).collect();
                (lines, meaning_of_report(&report), report.processes, None)
            }
            Stopped::FromOutside(mut outcome, error) => {
                if as_json || !is_local_terminal(Stream::Stdout) {
                    for member in &mut outcome.processes {
                        member.description = masked_description(&member.description);
                    }
                }
                let lines = outcome.processes.iter().map(ToString::to_string).collect();
                let processes = outcome.processes.iter().map(ProcessEntry::from).collect();
                (lines, meaning_of_outcome(&outcome), processes, error)
            }
            Stopped::Earlier(_, how) => (Vec::new(), how, Vec::new(), None),
        };
        lines.push(format!("{verdict}: {last}"));
        let text = lines.iter().map(|it| escape_for_logs(it) + "\n").collect();
        Self::new(Some(verdict), error, processes, text)
    }
}

/// The same form as that of a member that was stopped from outside.
fn line_for(process: &ProcessEntry) -> String {
    let mut facts = vec![format!(
        "age {}",
        human_duration(Duration::from_millis(process.age_ms))
    )];
    facts.extend(process.cwd.iter().map(|cwd| format!("in {cwd}")));
    facts.extend(process.ports.iter().map(|port| format!("port {port}")));
    let fate = match (process.verdict, process.obstacle) {
        (Judgement::Spared, _) => "spared".into(),
        (_, Some(obstacle)) => format!("{}: {obstacle}", process.fate),
        (_, None) => process.fate.to_string(),
    };
    let command = command_line(&process.argv, &process.name);
    format!(
        "pid {}: {command} ({}), {fate}",
        process.pid,
        facts.join(", ")
    )
}

fn meaning_of_report(report: &Report) -> String {
    let running = report
        .processes
        .iter()
        .filter(|it| it.fate == Fate::Running);
    let (spared, survivors): (Vec<_>, Vec<_>) =
        running.partition(|it| it.verdict == Judgement::Spared);
    match report.tree {
        Verdict::Confirmed => "every process is gone".into(),
        Verdict::Observed if !spared.is_empty() => {
            "every process that is not spared is gone".into()
        }
        verdict => meaning(verdict, survivors.len()),
    }
}

fn meaning_of_outcome(outcome: &Outcome) -> String {
    meaning(outcome.verdict, outcome.survivors().count())
}

fn meaning(verdict: Verdict, survivors: usize) -> String {
    match survivors {
        _ if verdict.is_gone() => "every process that could be seen is gone".into(),
        0 => "some descendants could not be seen, and may still run".into(),
        survivors => format!(
            "{} the kill, as one of another user does, or one stuck in the kernel",
            count(survivors, "process outlived", "processes outlived")
        ),
    }
}
