//! Shows a snapshot of a tree, as a table or as JSON. JSON keys may be added, but never changed.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use nostray::Process;
use nostray_engine::inspect::{Row, TreeSnapshot};
use nostray_engine::model::State;
use nostray_engine::text::{command_line, human_duration};
use serde::Serialize;

use crate::output::console::{Stream, cut, escape_for_logs};
use crate::output::mask;
use crate::output::table::align;

const COMMAND_WIDTH: usize = 120;
const HEADINGS: [&str; 6] = ["PID", "STATE", "AGE", "MEMORY", "PORTS", "TEST"];

/// Each process comes after its parent.
#[derive(Default, Serialize)]
pub struct TreeView(pub Vec<Entry>);

#[derive(Serialize)]
pub struct Entry {
    #[serde(skip)]
    pub process: Process,
    #[serde(skip)]
    parent: Option<usize>,
    pub pid: u32,
    ppid: u32,
    /// The unmasked command line, which is never written to JSON.
    #[serde(skip)]
    pub argv: Vec<String>,
    #[serde(rename = "name")]
    masked_name: String,
    #[serde(rename = "argv")]
    masked_argv: Vec<String>,
    cwd: Option<String>,
    state: &'static str,
    age_ms: u64,
    memory_bytes: u64,
    ports: Vec<u16>,
    test: Option<String>,
    keeper: bool,
    adopted: bool,
    blocks: Vec<u32>,
    /// An extra mark in the table, set by the subcommand that draws it.
    #[serde(skip)]
    pub remark: Option<&'static str>,
}

impl From<TreeSnapshot> for TreeView {
    fn from(snapshot: TreeSnapshot) -> Self {
        Self(snapshot.rows.into_iter().map(Entry::from).collect())
    }
}

impl From<Row> for Entry {
    fn from(row: Row) -> Self {
        let about = row.description;
        Self {
            process: row.process,
            parent: row.parent,
            pid: about.pid,
            ppid: about.ppid,
            masked_name: mask::masked_name(&about.name, &about.argv),
            masked_argv: mask::masked(&about.argv),
            argv: about.argv,
            cwd: about.cwd.map(|cwd| cwd.to_string_lossy().into_owned()),
            state: match row.state {
                State::Running => "running",
                State::Sleeping => "sleeping",
                State::Suspended => "stopped",
                State::Zombie => "zombie",
            },
            age_ms: about.age.as_millis().try_into().unwrap_or(u64::MAX),
            memory_bytes: row.resident_bytes,
            ports: about.ports,
            test: about.test,
            keeper: row.is_keeper,
            adopted: row.is_adopted,
            blocks: row.blocks,
            remark: None,
        }
    }
}

impl Entry {
    pub fn is_zombie(&self) -> bool {
        self.state == "zombie"
    }

    fn command(&self, width: usize) -> String {
        let argv = mask::for_stream(Stream::Stdout, &self.argv);
        escape_for_logs(&cut(&command_line(&argv, &self.masked_name), width))
    }

    fn briefly(&self) -> String {
        format!("pid {} ({})", self.pid, self.command(COMMAND_WIDTH / 2))
    }

    fn cells(&self) -> [String; 6] {
        let ports = Vec::from_iter(self.ports.iter().map(u16::to_string)).join(",");
        [
            self.pid.to_string(),
            self.state.into(),
            human_duration(Duration::from_millis(self.age_ms)),
            memory(self.memory_bytes),
            cut(&ports, 24),
            cut(
                &escape_for_logs(self.test.as_deref().unwrap_or_default()),
                48,
            ),
        ]
    }

    fn marks(&self) -> String {
        let marks = [
            self.keeper.then_some("keeper"),
            self.adopted.then_some("orphan"),
            self.is_zombie().then_some("zombie"),
            self.remark,
        ];
        match Vec::from_iter(marks.into_iter().flatten()).join(", ") {
            none if none.is_empty() => none,
            marks => format!("<{marks}> "),
        }
    }
}

impl TreeView {
    pub fn draw(&self) -> String {
        let mut table = vec![(HEADINGS.map(String::from), "COMMAND".to_owned())];
        for (place, branch) in self.branches() {
            let entry = &self.0[place];
            let command = entry.command(COMMAND_WIDTH);
            table.push((entry.cells(), format!("{branch}{}{command}", entry.marks())));
        }
        align(&table) + &self.held_pipes()
    }

    /// Returns each entry's index in drawing order, with the tree lines to print before it.
    fn branches(&self) -> Vec<(usize, String)> {
        let mut children = HashMap::<Option<usize>, Vec<usize>>::new();
        for (place, entry) in self.0.iter().enumerate() {
            children.entry(entry.parent).or_default().push(place);
        }
        let tops = children.remove(&None).unwrap_or_default().into_iter().rev();
        let mut pending = Vec::from_iter(tops.map(|top| (top, String::new(), String::new())));
        let mut drawn = Vec::new();
        while let Some((place, branch, trunk)) = pending.pop() {
            drawn.push((place, branch));
            let below = children.remove(&Some(place)).unwrap_or_default();
            for (from_last, child) in below.into_iter().rev().enumerate() {
                let (twig, rest) = if from_last == 0 {
                    ("└─ ", "   ")
                } else {
                    ("├─ ", "│  ")
                };
                pending.push((child, trunk.clone() + twig, trunk.clone() + rest));
            }
        }
        drawn
    }

    fn held_pipes(&self) -> String {
        let by_pid: HashMap<u32, &Entry> = self.0.iter().map(|entry| (entry.pid, entry)).collect();
        let mut text = String::new();
        for holder in &self.0 {
            for reader in holder.blocks.iter().filter_map(|pid| by_pid.get(pid)) {
                let (holder, reader) = (holder.briefly(), reader.briefly());
                let _ = writeln!(text, "{holder} holds a pipe that {reader} is reading");
            }
        }
        text
    }
}

fn memory(bytes: u64) -> String {
    let mebibytes = bytes as f64 / f64::from(1 << 20);
    match bytes >> 20 {
        _ if bytes == 0 => String::new(),
        0 => format!("{}K", bytes >> 10),
        1..1024 => format!("{mebibytes:.1}M"),
        _ => format!("{:.1}G", mebibytes / 1024.0),
    }
}
