//! What a guard writes down about itself.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nostray::Process;
use nostray_engine::model::PidSpace;
use nostray_engine::os;
use nostray_engine::protocol::launcher::Started;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::report::Report;

/// The processes of a named guard have the id of its record in this variable. It tells them from
/// strangers if the guard is killed together with its keeper.
pub const GUARD_VARIABLE: &str = "NOSTRAY_GUARD";

/// Other versions of nostray read the same files, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// It comes from the file's name, so that nothing in a file can become a path.
    #[serde(skip)]
    pub id: String,
    pub pid_space: PidSpace,
    pub name: Option<String>,
    /// The folder that the name belongs to.
    pub project: Option<String>,
    /// With its secrets masked.
    pub command: Vec<String>,
    pub folder: Option<String>,
    /// The time since 1970.
    pub began: Duration,
    pub owners: Vec<Process>,
    /// The `nostray` command.
    pub guard: Process,
    /// `None` during the first moments of a named guard.
    pub keeper: Option<Process>,
    pub address: Option<String>,
    /// The command's own process.
    pub root: Option<Process>,
    /// The process that writes the log, if `nostray start` began this guard.
    pub logger: Option<Process>,
    /// An unnamed guard that leaves nothing running removes its record instead.
    pub end: Option<End>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    /// `None` if the tree was detached.
    pub report: Option<Value>,
    /// The processes that were spared or detached, or that survived the stop.
    pub left: Vec<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    Ended,
    /// The guard and its keeper have gone without noting an end: they were killed, the machine
    /// restarted, or the disk was full.
    Lost,
}

impl Record {
    /// `None` if the file is damaged.
    pub fn parse(id: &str, bytes: &[u8]) -> Option<Self> {
        let (id, record) = (id.into(), serde_json::from_slice(bytes).ok()?);
        Some(Self { id, ..record })
    }

    pub fn note_start(&mut self, started: &Started) {
        (self.root, self.keeper) = (Some(started.root), started.keeper);
        self.address.clone_from(&started.address);
    }

    pub fn state(&self) -> State {
        let mut own = self.keeper.iter().chain([&self.guard]);
        match self.end {
            Some(_) => State::Ended,
            None if self.is_of_this_boot() && own.any(Process::is_running) => State::Running,
            None => State::Lost,
        }
    }

    /// If not, the identities in it must not be used.
    pub fn is_of_this_boot(&self) -> bool {
        self.pid_space == *pid_space()
    }

    /// The processes of an earlier run that are known to be running still.
    pub fn leftovers(&self) -> Vec<Process> {
        let mut left = match &self.end {
            Some(end) => end.left.clone(),
            None => Vec::from_iter(self.root),
        };
        left.retain(|process| self.is_of_this_boot() && process.is_running());
        left
    }

    pub fn report(&self) -> Option<Report> {
        Report::deserialize(self.end.as_ref()?.report.as_ref()?).ok()
    }

    pub fn is_own_process(&self, process: Process) -> bool {
        self.guard == process || self.keeper == Some(process)
    }

    /// The highest of its own processes that runs.
    pub fn top(&self) -> Process {
        let orphaned_keeper = self.keeper.filter(|_| !self.guard.is_running());
        orphaned_keeper.unwrap_or(self.guard)
    }

    /// What a message calls it.
    pub fn title(&self) -> String {
        match &self.name {
            Some(name) => format!("the guard '{name}'"),
            None => format!("the guard with pid {}", self.guard.pid()),
        }
    }
}

pub fn pid_space() -> &'static PidSpace {
    static HERE: std::sync::OnceLock<PidSpace> = std::sync::OnceLock::new();
    HERE.get_or_init(os::pid_space)
}

pub fn now() -> Duration {
    (SystemTime::now().duration_since(UNIX_EPOCH)).unwrap_or_default()
}

/// An id that no other guard has.
pub fn new_id() -> String {
    format!("{:x}-{}", now().as_nanos(), std::process::id())
}
