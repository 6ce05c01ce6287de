//! `nostray ps` without a target: the user's guards.

use std::io;
use std::time::Duration;

use nostray_engine::text::{command_line, human_duration};
use serde::Serialize;
use serde_json::json;

use crate::guards::{Client, Record, State, StateFolder, Summary, current_project, names_in};
use crate::output::console::{self, WARNING, cut, escape_for_logs};
use crate::output::json::to_json;
use crate::output::table::align;
use crate::report::ProcessEntry;

const HEADINGS: [&str; 7] = [
    "NAME",
    "PID",
    "AGE",
    "OWNER",
    "PROCESSES",
    "PORTS",
    "FOLDER",
];

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    guard: Summary,
    /// Null if the guard does not answer.
    processes: Option<Vec<ProcessEntry>>,
    ports: Vec<u16>,
}

pub fn print_guards(as_json: bool) -> io::Result<()> {
    let folder = StateFolder::find()?;
    let guards = folder.running()?;
    let answers = guards.iter().zip(Client::processes_of_each(&guards));
    let rows = Vec::from_iter(answers.filter_map(|(guard, answer)| Row::of(guard, answer)));
    folder.sweep();
    console::print(&if as_json {
        to_json(&json!({ "schema": 1, "guards": rows }))
    } else if rows.is_empty() {
        "no guard is running\n".into()
    } else {
        let headings = (HEADINGS.map(String::from), "COMMAND".into());
        align(&Vec::from_iter(
            [headings].into_iter().chain(rows.iter().map(Row::cells)),
        ))
    })
}

pub fn print_names() -> io::Result<()> {
    let records = StateFolder::find()?.records()?;
    let names = names_in(&records, &current_project()?);
    console::print(&String::from_iter(names.iter().map(|it| format!("{it}\n"))))
}

impl Row {
    /// `None` for a guard that has ended meanwhile.
    fn of(guard: &Record, answer: io::Result<Vec<ProcessEntry>>) -> Option<Self> {
        if let Err(error) = &answer {
            let is_ending = guard.keeper.is_some_and(|keeper| !keeper.is_running());
            if is_ending || guard.reloaded().state() != State::Running {
                return None;
            }
            console::say(WARNING, &format!("cannot ask {}: {error}", guard.title()));
        }
        let processes = answer.ok();
        let mut ports = Vec::from_iter(processes.iter().flatten().flat_map(|it| it.ports.clone()));
        ports.sort_unstable();
        ports.dedup();
        Some(Self {
            guard: guard.into(),
            processes,
            ports,
        })
    }

    fn cells(&self) -> ([String; 7], String) {
        let guard = &self.guard;
        let cells = [
            guard.name.clone().unwrap_or_default(),
            guard.pid.to_string(),
            human_duration(Duration::from_millis(guard.age_ms)),
            with_commas(&guard.owners),
            (self.processes.as_ref()).map_or("?".into(), |all| all.len().to_string()),
            cut(&with_commas(&self.ports), 24),
            cut(guard.cwd.as_deref().unwrap_or_default(), 48),
        ];
        let command = cut(&command_line(&guard.command, ""), 80);
        (
            cells.map(|cell| escape_for_logs(&cell)),
            escape_for_logs(&command),
        )
    }
}

fn with_commas(numbers: &[impl ToString]) -> String {
    Vec::from_iter(numbers.iter().map(ToString::to_string)).join(",")
}
