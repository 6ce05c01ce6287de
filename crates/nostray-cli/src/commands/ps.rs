//! `nostray ps`

use nostray::Process;
use nostray_engine::inspect::snapshot;
use nostray_engine::runtime::Exit;
use serde::Serialize;

use crate::output::console::{self, WARNING};
use crate::output::json::to_json;
use crate::output::tree_view::TreeView;
use crate::status::Failure;

#[derive(clap::Args)]
pub struct Ps {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// The process at the top
    pid: u32,
}

#[derive(Serialize)]
struct Answer {
    schema: u32,
    complete: bool,
    processes: TreeView,
}

impl Ps {
    pub fn execute(self) -> Result<Exit, Failure> {
        let pid = self.pid;
        let snapshot = snapshot(Process::of(pid)?, &[])
            .map_err(|error| Failure::new(format!("cannot list the tree of {pid}: {error}")))?;
        if snapshot.rows.is_empty() {
            return Err(Failure::new(format!("process {pid} is not running")));
        }
        let answer = Answer {
            schema: 1,
            complete: snapshot.is_complete,
            processes: TreeView::from(snapshot),
        };
        console::print(&if self.json {
            to_json(&answer)
        } else {
            answer.processes.draw()
        })?;
        if !answer.complete {
            let warning = "some processes are hidden, or came and went too fast to be listed";
            console::say(WARNING, warning);
        }
        Ok(Exit::Code(0))
    }
}
