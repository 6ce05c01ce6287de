//! What a probe found, as text and as files. JSON keys may be added, but never changed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;
use nostray::{Outcome, Verdict};
use nostray_engine::text::human_duration;
use serde::Serialize;

use super::steps::Observation;
use super::{CloseMethod, Probe};
use crate::files::{Destination, Format, InUse, destination};
use crate::output::console::count;
use crate::output::json::to_json;
use crate::output::mask::masked;
use crate::output::tree_view::TreeView;
use crate::status::{self, Failure};

pub const REPORT: &str = "probe.json";
const TRANSCRIPT: &str = "transcript.raw";

#[derive(Serialize)]
pub struct ProbeReport {
    schema: u32,
    command: Vec<String>,
    via_shell: Option<String>,
    close: CloseMethod,
    was_running: bool,
    observed_ms: u64,
    before: TreeView,
    after: TreeView,
    survivors: Vec<u32>,
    /// The verdict on the stop that followed.
    tree: Verdict,
}

impl ProbeReport {
    pub fn new(options: &Probe, observation: Observation, outcome: &Outcome) -> Self {
        let Observation {
            before, mut after, ..
        } = observation;
        let recorded: HashSet<_> = before.0.iter().map(|entry| entry.process).collect();
        let mut survivors = Vec::new();
        for entry in after.0.iter_mut().filter(|entry| !entry.is_zombie()) {
            if Some(entry.process) == observation.spared_shell {
                entry.remark = Some("shell");
            } else {
                entry.remark = (!recorded.contains(&entry.process)).then_some("new");
                survivors.push(entry.pid);
            }
        }
        let words = options
            .command
            .iter()
            .map(|word| word.display().to_string());
        Self {
            schema: 1,
            command: masked(&Vec::from_iter(words)),
            via_shell: options
                .via_shell
                .as_ref()
                .map(|shell| shell.display().to_string()),
            close: options.close,
            was_running: observation.was_running,
            observed_ms: observation
                .observed
                .as_millis()
                .try_into()
                .unwrap_or(u64::MAX),
            before,
            after,
            survivors,
            tree: outcome.verdict,
        }
    }

    pub fn exit_code(&self) -> i32 {
        match self.survivors[..] {
            _ if !self.tree.is_gone() => status::UNCONFIRMED,
            [] => 0,
            _ => status::LEAKED,
        }
    }

    pub fn to_text(&self) -> String {
        let draw = |view: &TreeView| match view.0[..] {
            [] => "no processes\n".into(),
            _ => view.draw(),
        };
        let method = self.close.to_possible_value().unwrap_or_default();
        let (method, observed) = (
            method.get_name(),
            human_duration(Duration::from_millis(self.observed_ms)),
        );
        let mut answer = match self.survivors.len() {
            0 if !self.was_running => {
                "nothing survived, but the program had ended before the close".into()
            }
            0 => "nothing survived".into(),
            survivors => format!("{} survived", count(survivors, "process", "processes")),
        };
        if !self.tree.is_gone() {
            answer += &format!("; {}: something may still run", self.tree);
        } else if !self.survivors.is_empty() {
            answer += &format!("; now stopped ({})", self.tree);
        }
        let (before, after) = (draw(&self.before), draw(&self.after));
        format!("before the {method}:\n{before}\n{observed} after it:\n{after}\n{answer}\n")
    }
}

/// The folder that `--out` names.
pub struct OutputFolder {
    report: Destination,
    transcript: Destination,
}

impl OutputFolder {
    /// Checks now, before anything runs, that both files can be written.
    pub fn prepare(path: &Path, command: &[OsString]) -> Result<Self, Failure> {
        fs::create_dir_all(path).map_err(|error| {
            Failure::new(format!("cannot write to '{}': {error}", path.display()))
        })?;
        let mut in_use = InUse::by(command);
        destination::clear_earlier(&path.join(REPORT), Format::Probe, &in_use);
        Ok(Self {
            report: Destination::prepare(path.join(REPORT), Format::Probe, &mut in_use)?,
            transcript: Destination::prepare(
                path.join(TRANSCRIPT),
                Format::Transcript,
                &mut in_use,
            )?,
        })
    }

    pub fn save_transcript(&self, transcript: &[u8]) -> Result<(), Failure> {
        self.transcript.write(transcript)
    }

    pub fn save(&self, report: &ProbeReport) -> Result<(), Failure> {
        self.report.write(to_json(report).as_bytes())
    }
}
