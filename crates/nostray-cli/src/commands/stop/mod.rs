//! `nostray stop`

pub mod answer;
mod orphans;
mod port;

use nostray::{Judgement, Process, Verdict};
use nostray_engine::inspect::snapshot;
use nostray_engine::runtime::Exit;

use self::answer::Answer;
use super::run::settings::StopOptions;
use crate::guards::{Client, Record, Resolved, Stopped, Target};
use crate::guards::{capture_all, stop_guard, stop_subtrees};
use crate::output::console::count;
use crate::output::tree_view::{Entry, TreeView};
use crate::status::{self, Failure};

const AFTER_HELP: &str = "\
A guard is asked to stop its command, with its own grace unless --grace is given. A port in a named
guard stands for that guard, and any other port for its listener. Without a guard, descendants that
were reparented earlier, such as daemons, cannot be found.

Exit status: 0 all that could be seen is gone; 122 unconfirmed, or the port is still held;
125 refused or not found.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Stop {
    /// Show what would be stopped, and signal nobody
    #[arg(long)]
    dry_run: bool,

    /// Stop only those of a guard's processes that have lost their parent, with their descendants
    #[arg(long)]
    orphans: bool,

    #[command(flatten)]
    timeouts: StopOptions,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// The name of a guard, a pid, or :PORT for what listens there
    target: Target,
}

/// What is to be stopped.
enum Plan<'a> {
    Guard(&'a Record),
    Subtrees(Vec<Process>),
}

impl Stop {
    pub fn execute(self) -> Result<Exit, Failure> {
        let resolved = self.target.resolve()?;
        let plan = match resolved.whole_guard() {
            _ if self.orphans => Plan::Subtrees(orphans::of(&resolved)?),
            Some(guard) => Plan::Guard(guard),
            None => Plan::Subtrees(resolved.tops()),
        };
        let port = match &resolved {
            Resolved::Port(port) if !self.orphans => Some(port),
            _ => None,
        };
        if let (Some(port), Plan::Subtrees(_)) = (port, &plan) {
            port::check_listeners(port)?;
        }
        if self.dry_run {
            return self.rehearse(&plan);
        }
        let stopped = match &plan {
            Plan::Guard(guard) => stop_guard(guard, self.timeouts.waits())?,
            Plan::Subtrees(tops) if tops.is_empty() => {
                Stopped::Earlier(Verdict::Observed, "there is no orphan to stop".into())
            }
            Plan::Subtrees(tops) => stop_subtrees(tops, self.timeouts.waits())?,
        };
        let is_port_free = port.is_none_or(port::check_free);
        let is_done = stopped.verdict().is_gone() && is_port_free;
        Answer::of(stopped, self.json)
            .about(&plan)
            .print(self.json)?;
        Ok(Exit::Code(if is_done { 0 } else { status::UNCONFIRMED }))
    }

    fn rehearse(&self, plan: &Plan<'_>) -> Result<Exit, Failure> {
        let (members, capture_error) = match plan {
            Plan::Subtrees(tops) => capture_all(tops)?,
            Plan::Guard(guard) => {
                guard.require_running()?;
                let (mut members, error) = capture_all(&[guard.top()])?;
                // A guard knows its orphans, and leaves what it spares.
                for (process, entry) in Client::members(guard).unwrap_or_default() {
                    members.retain(|member| *member != process);
                    members.extend((entry.verdict != Judgement::Spared).then_some(process));
                }
                (members, error)
            }
        };
        let mut seen = (members.first())
            .and_then(|&top| snapshot(top, &members).ok())
            .unwrap_or_default();
        for row in &mut seen.rows {
            row.is_adopted |= self.orphans && row.parent.is_none();
        }
        let mut view = TreeView::from(seen);
        if matches!(plan, Plan::Guard(_)) {
            let is_spared = |it: &&mut Entry| !members.contains(&it.process) && !it.is_zombie();
            view.0
                .iter_mut()
                .filter(is_spared)
                .for_each(|it| it.remark = Some("spared"));
        }
        let number = count(members.len(), "process", "processes");
        let text = format!("{}would stop {number}\n", view.draw());
        Answer::new(None, capture_error, view, text)
            .about(plan)
            .print(self.json)?;
        Ok(Exit::Code(0))
    }
}
