//! A guard in a JSON answer. Keys may be added, but never changed.

use nostray::Process;
use serde::Serialize;

use super::record::{Record, now};

#[derive(Serialize)]
pub struct Summary {
    pub name: Option<String>,
    pub project: Option<String>,
    pub pid: u32,
    pub command: Vec<String>,
    pub cwd: Option<String>,
    pub age_ms: u64,
    pub owners: Vec<u32>,
}

impl From<&Record> for Summary {
    fn from(record: &Record) -> Self {
        let age = now().saturating_sub(record.began);
        Self {
            name: record.name.clone(),
            project: record.project.clone(),
            pid: record.guard.pid(),
            command: record.command.clone(),
            cwd: record.folder.clone(),
            age_ms: age.as_millis().try_into().unwrap_or(u64::MAX),
            owners: record.owners.iter().map(Process::pid).collect(),
        }
    }
}
