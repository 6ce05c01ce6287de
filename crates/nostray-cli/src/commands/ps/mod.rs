//! `nostray ps`

mod list;

use nostray_engine::inspect::snapshot;
use nostray_engine::runtime::Exit;
use serde::Serialize;

use crate::guards::{Client, Listener, Resolved, Summary, Target};
use crate::output::console::{self, WARNING, escape_for_logs};
use crate::output::json::to_json;
use crate::output::tree_view::TreeView;
use crate::status::Failure;

#[derive(clap::Args)]
pub struct Ps {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// For completion scripts: print the names of this project's guards
    #[arg(long, hide = true, exclusive = true)]
    names: bool,

    /// The name of a guard, a pid, or :PORT for what listens there; without it, all your guards
    target: Option<Target>,
}

#[derive(Serialize)]
struct Answer {
    schema: u32,
    complete: bool,
    processes: TreeView,
    #[serde(skip_serializing_if = "Option::is_none")]
    guard: Option<Summary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    listeners: Vec<ListenerEntry>,
}

#[derive(Serialize)]
struct ListenerEntry {
    pid: u32,
    guard: Option<Summary>,
    test: Option<String>,
}

impl Ps {
    pub fn execute(self) -> Result<Exit, Failure> {
        match &self.target {
            Some(target) => self.draw(target)?,
            None if self.names => list::print_names()?,
            None => list::print_guards(self.json)?,
        }
        Ok(Exit::Code(0))
    }

    fn draw(&self, target: &Target) -> Result<(), Failure> {
        let resolved = target.resolve()?;
        let mut tops = resolved.tops();
        let (mut guard, mut listeners, mut heading) = (None, Vec::new(), String::new());
        let mut is_whole = true;
        match (&resolved, target) {
            // A keeper's pid stands for its guard, but the tree to draw is the one under that pid.
            (Resolved::Guard(record), Target::Pid(pid)) => {
                tops = vec![nostray::Process::of(*pid)?];
                guard = Some(Summary::from(&**record));
            }
            (Resolved::Guard(record), _) => {
                record.require_running()?;
                guard = Some(Summary::from(&**record));
                // Only on Linux is an orphan still below the guard.
                let members = Client::members(record);
                is_whole = members.is_ok();
                tops.extend(members.into_iter().flatten().map(|(process, _)| process));
            }
            (Resolved::Port(port), _) => {
                heading = port
                    .listeners
                    .iter()
                    .map(|it| sentence(it, port.port))
                    .collect();
                listeners = port.listeners.iter().map(ListenerEntry::from).collect();
                is_whole = !port.has_hidden;
            }
            (Resolved::Process(_), _) => {}
        }
        let (&top, others) =
            (tops.split_first()).ok_or_else(|| Failure::new("it has just ended"))?;
        let pid = top.pid();
        let mut snapshot = snapshot(top, others)
            .map_err(|error| Failure::new(format!("cannot list the tree of {pid}: {error}")))?;
        if snapshot.rows.is_empty() {
            return Err(Failure::new(format!("process {pid} is not running")));
        }
        // A further listener has no parent among the rows, and is no orphan for that.
        for row in &mut snapshot.rows {
            row.is_adopted &= !listeners.iter().any(|it| it.pid == row.process.pid());
        }
        let answer = Answer {
            schema: 1,
            complete: is_whole && snapshot.is_complete,
            processes: TreeView::from(snapshot),
            guard,
            listeners,
        };
        console::print(&if self.json {
            to_json(&answer)
        } else {
            heading + &answer.processes.draw()
        })?;
        if !answer.complete {
            let warning = "some processes are hidden, or came and went too fast to be listed";
            console::say(WARNING, warning);
        }
        Ok(())
    }
}

impl From<&Listener> for ListenerEntry {
    fn from(listener: &Listener) -> Self {
        Self {
            pid: listener.process.pid(),
            guard: listener.guard.as_ref().map(Summary::from),
            test: listener.test.clone(),
        }
    }
}

fn sentence(listener: &Listener, port: u16) -> String {
    let pid = listener.process.pid();
    let guard = (listener.guard.as_ref()).map_or("no guard".into(), |guard| guard.title());
    let test = listener
        .test
        .as_ref()
        .map(|it| format!(", in the test {it}"));
    let test = test.unwrap_or_default();
    escape_for_logs(&format!(
        "pid {pid} listens on port {port}, under {guard}{test}"
    )) + "\n"
}
