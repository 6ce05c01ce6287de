//! The requests with which an owner, or another process of the same user, controls a tree.

use serde::{Deserialize, Serialize};

use crate::model::{CaughtSignal, StopSteps};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    Status,
    Processes,
    /// Signals the root alone.
    Signal {
        signal: SignalName,
    },
    /// It is answered when the tree has ended, or when a stop without the kill has given up.
    Stop(Stop),
    /// It is answered when the tree has ended. From an owner, it lets the root's exit end a held tree.
    Wait,
    /// Looks once at who listens on a TCP port. The peer does the waiting.
    Ready {
        port: std::num::NonZeroU16,
        /// Any listener counts, a stranger too.
        #[serde(default)]
        forwarded: bool,
    },
    /// The keeper leaves, and the tree runs on.
    Detach,

    /// For the launcher only: the `nostray` command was sent this signal.
    #[serde(rename = "_forward")]
    Forward(CaughtSignal),
    /// For the launcher only: the `nostray` command was sent this signal, which `--stop-on` names.
    #[serde(rename = "_stop_on")]
    StopOn(CaughtSignal),
    /// For the launcher only: it has finished examining the tree.
    #[serde(rename = "_examined")]
    Examined,
    /// For the launcher only: all that it has found so far, for the report.
    #[serde(rename = "_found")]
    Found {
        findings: serde_json::Value,
    },
    /// For the launcher only: it has written the reports, so the keeper's process need not.
    #[serde(rename = "_acknowledge")]
    Acknowledge,
}

/// A signal as a peer writes it: `15`, `"TERM"` or `"SIGTERM"`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a signal must be a name or a number")]
pub enum SignalName {
    Number(i32),
    Name(String),
}

impl std::fmt::Display for SignalName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// What a request leaves out is as the guard was started with.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stop {
    /// How long the root may take to exit by itself, as it may when its input has been closed.
    pub eof_wait_ms: Option<u64>,
    pub signal: Option<SignalName>,
    pub grace_ms: Option<u64>,
    pub confirm_within_ms: Option<u64>,

    /// For the launcher only: the steps that the fields above then amend.
    #[serde(rename = "_steps")]
    pub steps: Option<StopSteps>,
    /// For the launcher only: what the first step writes to the root's input.
    #[serde(rename = "_farewell")]
    pub farewell: Vec<u8>,
}
