//! `nostray stop`

use std::io;

use nostray::{Outcome, Process, Unowned, Verdict};
use nostray_engine::inspect::snapshot;
use nostray_engine::runtime::Exit;
use serde::Serialize;

use super::run::settings::StopOptions;
use crate::config::Config;
use crate::output::console::{self, Stream, WARNING, count, escape_for_logs, is_local_terminal};
use crate::output::json::to_json;
use crate::output::mask::masked_description;
use crate::output::tree_view::TreeView;
use crate::report::ProcessEntry;
use crate::status::{self, Failure};

const AFTER_HELP: &str = "\
Descendants that were reparented earlier, such as daemons, cannot be found.

Exit status: 0 all that could be seen is gone; 122 unconfirmed; 125 refused or not found.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Stop {
    /// Show what would be stopped, and signal nobody
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    timeouts: StopOptions,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// The root of the tree
    pid: u32,
}

#[derive(Serialize)]
struct Answer<P> {
    schema: u32,
    /// Null in a dry run.
    tree: Option<Verdict>,
    capture_error: Option<String>,
    processes: P,
}

impl Stop {
    pub fn execute(self) -> Result<Exit, Failure> {
        let root = Process::of(self.pid)?;
        let tree = Unowned::capture(root)?;
        if let Some(error) = tree.capture_error() {
            let warning = format!(
                "cannot list the descendants ({error}), so process {} goes alone",
                self.pid
            );
            console::say(WARNING, &warning);
        }
        if self.dry_run {
            let view = TreeView::from(snapshot(root, tree.members()).unwrap_or_default());
            let members = count(tree.members().len(), "process", "processes");
            let text = format!("{}would stop {members}\n", view.draw());
            self.answer(&tree, None, view, &text)?;
            return Ok(Exit::Code(0));
        }
        let timeouts = self.timeouts.resolve(&Config::default());
        let steps = nostray::Stop::default()
            .grace(timeouts.grace)
            .confirm_within(timeouts.confirm_within);
        let mut outcome = tree.stop(steps)?;
        if self.json || !is_local_terminal(Stream::Stdout) {
            for member in &mut outcome.processes {
                member.description = masked_description(&member.description);
            }
        }
        let processes = Vec::from_iter(outcome.processes.iter().map(ProcessEntry::from));
        self.answer(&tree, Some(outcome.verdict), processes, &describe(&outcome))?;
        Ok(Exit::Code(if outcome.verdict.is_gone() {
            0
        } else {
            status::UNCONFIRMED
        }))
    }

    fn answer(
        &self,
        tree: &Unowned,
        verdict: Option<Verdict>,
        processes: impl Serialize,
        text: &str,
    ) -> io::Result<()> {
        if !self.json {
            return console::print(text);
        }
        console::print(&to_json(&Answer {
            schema: 1,
            tree: verdict,
            capture_error: tree.capture_error().map(ToString::to_string),
            processes,
        }))
    }
}

fn describe(outcome: &Outcome) -> String {
    let members = outcome.processes.iter().map(ToString::to_string);
    let verdict = match outcome.survivors().count() {
        _ if outcome.verdict.is_gone() => "every process that could be seen is gone".into(),
        0 => "some descendants could not be seen, and may still run".into(),
        survivors => format!(
            "{} the kill, as one of another user does, or one stuck in the kernel",
            count(survivors, "process outlived", "processes outlived")
        ),
    };
    let lines = members.chain([format!("{}: {verdict}", outcome.verdict)]);
    lines.map(|line| escape_for_logs(&line) + "\n").collect()
}
