//! `nostray why`

use std::time::{Duration, Instant};

use nostray::Process;
use nostray_engine::inspect::hang::diagnose;
use nostray_engine::inspect::snapshot;
use nostray_engine::os::limit_blocking_reads;
use nostray_engine::runtime::Exit;
use serde::Serialize;

use crate::guards::{Client, Resolved, Target};
use crate::output::console::{self, WARNING};
use crate::output::json::to_json;
use crate::report::hang::Hang;
use crate::status::Failure;

/// No stop is waiting, so a large tree gets more time here than at a timeout.
const LOOK_WITHIN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Why {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// The name of a guard, a pid, or :PORT for what listens there
    target: Target,
}

#[derive(Serialize)]
struct Answer {
    schema: u32,
    complete: bool,
    #[serde(flatten)]
    hang: Hang,
}

impl Why {
    pub fn execute(self) -> Result<Exit, Failure> {
        limit_blocking_reads();
        let resolved = self.target.resolve()?;
        let tops = resolved.tops();
        let mut members = Vec::<Process>::new();
        if let Resolved::Guard(record) = &resolved {
            record.require_running()?;
            // Only on Linux is an orphan still below the guard.
            members.extend(Client::members(record).into_iter().flatten().map(|it| it.0));
        }
        let ended = || Failure::new("it has just ended");
        let (&top, others) = tops.split_first().ok_or_else(ended)?;
        let mut snapshot = snapshot(top, &[others, &members].concat()).map_err(|error| {
            Failure::new(format!("cannot list the tree of {}: {error}", top.pid()))
        })?;
        if snapshot.rows.is_empty() {
            return Err(ended());
        }
        // A further listener has no parent among the rows, and is no orphan for that.
        for row in &mut snapshot.rows {
            row.is_adopted &= !tops.contains(&row.process);
        }
        let start = Vec::from_iter(tops.iter().map(Process::pid));
        let answer = Answer {
            schema: 1,
            complete: snapshot.is_complete,
            hang: diagnose(snapshot.rows, &start, Instant::now() + LOOK_WITHIN).into(),
        };
        console::print(&match self.json {
            true => to_json(&answer),
            false => answer.hang.lines().into_texts().join("\n") + "\n",
        })?;
        if !answer.complete {
            let warning = "some processes are hidden, or came and went too fast to be listed";
            console::say(WARNING, warning);
        }
        Ok(Exit::Code(0))
    }
}
