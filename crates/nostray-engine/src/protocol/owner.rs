//! Between an owner and its keeper.

use std::io;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::Process;
use crate::model::{CaughtSignal, RootSpec, Signal};
use crate::model::{EndedBy, Outcome, Patterns, StopSteps, Takeover, Timeouts, Wait};

/// The library's first line to a keeper. Its reply is a [`Reply::Started`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub root: RootSpec,
    pub timeouts: Timeouts,
    pub patterns: Patterns,
    /// The root runs tests, and the table of known processes applies to what they leave.
    pub runs_tests: bool,
    /// Start no root, but stop this tree. There is no reply then, only a [`Notice::Finished`].
    pub takeover: Option<Takeover>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The owner waits, so the root's exit may end the tree.
    Await,
    /// One without the kill has a reply, if it gives up.
    Stop { steps: StopSteps, farewell: Vec<u8> },
    /// The `nostray` command was sent this signal.
    Relay(CaughtSignal),
    /// Has a reply.
    SignalRoot(Signal),
    /// Has a reply.
    Members,
    /// The keeper leaves, and the tree runs on.
    Detach,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Started(Result<Started, Failure>),
    Signalled(Result<(), Failure>),
    Members(Result<Vec<Process>, Failure>),
    GaveUp(Outcome),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub root: Process,
    pub keeper: Option<Process>,
}

/// What a keeper says unasked.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// The library's last news.
    Finished(Outcome),
    Detached,

    // The rest is for the `nostray` command.
    Started {
        root: Process,
    },
    CommandFailed(Failure),
    GuardFailed(Failure),
    RootSuspended(Signal),
    RootResumed,
    Waiting(Waiting),
    Concluded(Exit, EndedBy),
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

/// How the `nostray` command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    /// As the root did. See [`Exit::like`].
    Status(i64),
}

impl Exit {
    pub fn like(status: std::process::ExitStatus) -> Self {
        Self::Status(crate::model::StatusExt::to_number(status))
    }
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

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    // No message has a map or a path that is not UTF-8. If one did, the reader would refuse the line.
    serde_json::to_vec(message).unwrap_or_default()
}

pub fn decode<T: DeserializeOwned>(line: &[u8]) -> io::Result<T> {
    Ok(serde_json::from_slice(line)?)
}

/// Takes the whole lines out of `text`.
pub fn take_notices(text: &mut Vec<u8>) -> Vec<Notice> {
    let whole = text
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |end| end + 1);
    let notices = text[..whole]
        .split_inclusive(|&byte| byte == b'\n')
        .filter_map(|line| decode(line).ok())
        .collect();
    text.drain(..whole);
    notices
}
