//! The private messages between a keeper and the process that started it. The launcher's requests
//! are those of the control protocol.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{
    Outcome, Patterns, Process, RootSpec, Signal, StartError, Takeover, Timeouts, Usage,
    UsageLimits, Wait,
};

/// The library's first line to a keeper.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub root: RootSpec,
    pub timeouts: Timeouts,
    pub limits: UsageLimits,
    pub patterns: Patterns,
    /// The root is a test binary, so the table of known processes applies.
    pub runs_tests: bool,
    /// Start no root, but stop this tree. The only event is then [`Event::Finished`].
    pub takeover: Option<Takeover>,
}

/// What a keeper tells its launcher without being asked.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Started(Started),
    /// The command would not have started without a guard either.
    CommandFailed(Failure),
    GuardFailed(Failure),
    ControlFailed(Failure),
    RootSuspended(Signal),
    RootResumed,
    Waiting(Waiting),
    Examine(Examination),
    Finished(Box<Finished>),
    /// The tree has been detached, and the `nostray` command goes on standing in for its root.
    StandingIn,
    /// With the root's status, if it has exited.
    Detached(#[serde(with = "crate::model::raw_status")] Option<ExitStatus>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Started {
    pub root: Process,
    pub keeper: Option<Process>,
    /// Where the keeper listens, if it does.
    pub address: Option<String>,
}

impl Event {
    pub fn failed(error: StartError) -> Self {
        match error {
            StartError::Command(cause) => Self::CommandFailed(cause.into()),
            StartError::Guard(cause) => Self::GuardFailed(cause.into()),
            StartError::Control(cause) => Self::ControlFailed(cause.into()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub outcome: Outcome,
    /// The tests and fixtures that were still running code when the tree ended.
    pub unfinished: Vec<String>,
    /// A test runner's plugin was at work.
    pub has_had_scopes: bool,
    pub limits: LimitFindings,
}

impl From<Outcome> for Finished {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            unfinished: Vec::new(),
            has_had_scopes: false,
            limits: LimitFindings::default(),
        }
    }
}

/// The run has reached a limit. No member is signalled until the launcher has answered with
/// `_examined`, or `within` has passed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Examination {
    pub within: Duration,
    /// The root's pid, if it still runs.
    pub root: Option<u32>,
    pub members: Vec<Subject>,
    /// The tests and fixtures that are running code, the oldest first.
    pub tests: Vec<OpenTest>,
    /// The test that has reached the limit, if it is the limit on a test.
    pub overdue: Option<OpenTest>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Subject {
    pub process: Process,
    pub is_orphan: bool,
    pub is_spared: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenTest {
    pub name: String,
    pub worker: Process,
}

/// What a report needs to know about the run's limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LimitFindings {
    pub overdue_test: Option<String>,
    /// Without a plugin the keeper knows of no test, and cannot limit one.
    pub has_seen_plugin: bool,
    /// What the launcher found when it examined the tree.
    pub examination: Option<serde_json::Value>,
    pub usage: Option<Usage>,
}

/// The keys of an answer that the launcher reads.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub id: u64,
    pub failure: Option<Failure>,
    /// For `processes`.
    pub members: Vec<Process>,
    /// For `ready`.
    pub readiness: Option<crate::model::Readiness>,
    /// For a stop that gave up.
    pub outcome: Option<Outcome>,
}

/// A wait that has lasted a second.
#[derive(Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub wait: Wait,
    pub left: Duration,
    pub count: usize,
    /// The pid and command line of the first member that it is for.
    pub first: Option<(u32, Vec<String>)>,
}

/// An [`io::Error`] on its way to the owner.
#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    Os(i32),
    InvalidInput(String),
    NotFound(String),
    Unsupported(String),
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match (error.raw_os_error(), error.kind()) {
            (Some(number), _) => Self::Os(number),
            (_, io::ErrorKind::InvalidInput) => Self::InvalidInput(error.to_string()),
            (_, io::ErrorKind::NotFound) => Self::NotFound(error.to_string()),
            (_, io::ErrorKind::Unsupported) => Self::Unsupported(error.to_string()),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Os(number) => Self::from_raw_os_error(number),
            Failure::InvalidInput(text) => Self::new(io::ErrorKind::InvalidInput, text),
            Failure::NotFound(text) => Self::new(io::ErrorKind::NotFound, text),
            Failure::Unsupported(text) => Self::new(io::ErrorKind::Unsupported, text),
            Failure::Other(text) => Self::other(text),
        }
    }
}
