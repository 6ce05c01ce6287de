//! `nostray wait`

use std::time::Duration;

use nostray::Process;
use nostray_engine::protocol::control::Request;
use nostray_engine::runtime::Exit;
use serde_json::json;

use crate::guards::{Client, Record, State, Summary, Target};
use crate::output::console;
use crate::output::json::to_json;
use crate::report::Report;
use crate::rules::severity::{Policy, Reaction, RunResult};
use crate::status::{self, Failure};

const AFTER_HELP: &str = "\
Exit status for a guard: its command's, or 128 plus the signal that ended it; 122 unconfirmed;
124 it timed out. For another process 0, since only its parent can learn its status. 125 not found.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Wait {
    /// Print JSON, with the guard's report
    #[arg(long)]
    json: bool,

    /// The name of a guard, a pid, or :PORT for what listens there
    target: Target,
}

impl Wait {
    pub fn execute(self) -> Result<Exit, Failure> {
        let resolved = self.target.resolve()?;
        let guard = resolved.whole_guard();
        let report = guard.map(report_at_the_end).transpose()?;
        if guard.is_none() {
            resolved.tops().into_iter().for_each(wait_for);
        }
        if self.json {
            let guard = guard.map(Summary::from);
            console::print(&to_json(
                &json!({ "schema": 1, "guard": guard, "report": report }),
            ))?;
        }
        Ok(Exit::Code(report.as_ref().map_or(0, exit_code)))
    }
}

fn wait_for(process: Process) {
    while !process.wait_gone(Duration::from_secs(60 * 60)) {}
}

fn report_at_the_end(record: &Record) -> Result<Report, Failure> {
    if record.is_around_us() {
        let title = record.title();
        return Err(Failure::new(format!(
            "refusing to wait for {title}: this process is under it"
        )));
    }
    if record.state() == State::Running {
        match Client::connect(record).and_then(|it| it.report_after(&Request::Wait, record)) {
            Ok(report) => return Ok(report),
            // A named guard leaves its report in its record too.
            Err(_) => [record.guard]
                .into_iter()
                .chain(record.keeper)
                .for_each(wait_for),
        }
    }
    let record = record.reloaded();
    record.report().ok_or_else(|| Failure {
        code: status::UNCONFIRMED,
        message: record.how_it_ended(),
    })
}

fn exit_code(report: &Report) -> i32 {
    let (on_leak, zombies) = (Reaction::Ignore, Reaction::Ignore);
    let status = &report.status;
    match (report.result(Policy { on_leak, zombies }), status.signal) {
        (RunResult::CommandFailed, Some(signal)) => 128 + signal,
        // Windows's codes are unsigned, and keep their bits.
        (RunResult::CommandFailed, None) => status.code.map_or(1, |code| code as i32),
        (result, _) => result.code(),
    }
}
