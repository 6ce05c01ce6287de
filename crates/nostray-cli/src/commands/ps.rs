//! `nostray ps`

use nostray::Process;
use nostray::engine::{self, Conclusion};
use serde::Serialize;

use crate::console::{self, WARNING};
use crate::json::to_json;
use crate::picture::Picture;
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
    processes: Picture,
}

impl Ps {
    pub fn execute(self) -> Result<Conclusion, Failure> {
        let pid = self.pid;
        let survey = engine::survey(Process::of(pid)?, &[])
            .map_err(|error| Failure::new(format!("cannot list the tree of {pid}: {error}")))?;
        if survey.rows.is_empty() {
            return Err(Failure::new(format!("process {pid} is not running")));
        }
        let answer = Answer {
            schema: 1,
            complete: survey.is_complete,
            processes: Picture::from(survey),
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
        Ok(Conclusion::Code(0))
    }
}
