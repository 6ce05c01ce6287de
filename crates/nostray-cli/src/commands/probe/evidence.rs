//! What a probe found, for a person and on disk. The JSON keys are a promise.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use nostray::engine::human_duration;
use nostray::{Outcome, Verdict};
use serde::Serialize;

use super::trial::Findings;
use super::{Probe, Way};
use crate::console::count;
use crate::json::to_json;
use crate::mask::masked;
use crate::picture::Picture;
use crate::status::{self, Failure};
use crate::whole::{self, Manner};

const JSON: &str = "probe.json";
const TRANSCRIPT: &str = "transcript.raw";

#[derive(Serialize)]
pub struct Evidence {
    schema: u32,
    command: Vec<String>,
    via_shell: Option<String>,
    close: Way,
    was_running: bool,
    observed_ms: u64,
    before: Picture,
    after: Picture,
    survivors: Vec<u32>,
    /// The verdict on the stop that followed.
    tree: Verdict,
}

impl Evidence {
    pub fn new(options: &Probe, findings: Findings, outcome: &Outcome) -> Self {
        let Findings {
            before, mut after, ..
        } = findings;
        let recorded: HashSet<_> = before.0.iter().map(|entry| entry.process).collect();
        let mut survivors = Vec::new();
        for entry in after.0.iter_mut().filter(|entry| !entry.is_zombie()) {
            if Some(entry.process) == findings.bystander {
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
            was_running: findings.was_running,
            observed_ms: findings.observed.as_millis().try_into().unwrap_or(u64::MAX),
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
        let draw = |picture: &Picture| match picture.0[..] {
            [] => "no processes\n".into(),
            _ => picture.draw(),
        };
        let way = self.close.to_possible_value().unwrap_or_default();
        let (way, observed) = (
            way.get_name(),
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
        format!("before the {way}:\n{before}\n{observed} after it:\n{after}\n{answer}\n")
    }
}

/// Where the evidence is saved. Each file is whole or absent.
pub struct Folder(PathBuf);

impl Folder {
    /// Checks now, before anything runs, that it can be written to.
    pub fn prepare(path: &Path) -> Result<Self, Failure> {
        let folder = Self(path.into());
        let tried = fs::create_dir_all(path).and_then(|()| whole::check(&path.join(JSON)));
        tried.map_err(|error| folder.unwritable(&error))?;
        Ok(folder)
    }

    /// An earlier probe's JSON goes first, since this one may have none to put beside its transcript.
    pub fn save_transcript(&self, transcript: &[u8]) -> Result<(), Failure> {
        let _ = fs::remove_file(self.0.join(JSON));
        self.write(TRANSCRIPT, transcript)
    }

    pub fn save(&self, evidence: &Evidence) -> Result<(), Failure> {
        self.write(JSON, to_json(evidence).as_bytes())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Failure> {
        let written = whole::write(&self.0.join(name), bytes, Manner::Private);
        written.map_err(|error| self.unwritable(&error))
    }

    fn unwritable(&self, error: &io::Error) -> Failure {
        Failure::new(format!("cannot write to '{}': {error}", self.0.display()))
    }
}
