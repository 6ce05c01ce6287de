//! How the root is started, and what the `nostray` command passes on to it.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

use super::{Identity, Signal};

/// How to start the root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RootSpec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub clear_env: bool,
    /// Applied in order to the owner's environment; `None` removes.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub cwd: Option<OsString>,
    /// The root leads a new session, with its input as the controlling terminal.
    pub own_terminal: bool,
    /// On Windows, that terminal. The owner keeps it open until the root has started.
    pub pseudoconsole: Option<isize>,
    /// Open the socket for scopes, and give the root its address in [`SOCKET_VARIABLE`].
    pub scopes: bool,
    /// A further process that the tree must not outlive.
    pub second_owner: Option<Identity>,
    /// Fail with [`StartError::Guard`] where the proof would be `Proof::None`.
    pub require_guard: bool,
    /// Descriptors that a forked keeper leaves open once the root has started. Unix only.
    pub keep_open: Vec<i32>,
    /// The root takes the place of the process with this pid in variables such as `LISTEN_PID`.
    pub stands_in_for: Option<u32>,
}

pub const KEEPER_NAME: &str = "nostray-keeper";

pub const SOCKET_VARIABLE: &str = "NOSTRAY_SOCKET";

/// Why the root did not start. In both cases nothing has run.
#[derive(Debug)]
pub enum StartError {
    /// It would not have started unguarded either.
    Command(io::Error),
    Guard(io::Error),
}

/// What the `nostray` command wakes up for.
#[derive(Debug, PartialEq, Eq)]
pub enum Wake {
    Signal(CaughtSignal),
    News,
}

/// A signal that the `nostray` command was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaughtSignal {
    pub signal: Signal,
    /// The terminal sent it to the whole foreground group.
    pub from_terminal: bool,
    /// The command was started with this signal ignored, as `nohup` does with HUP. The root still
    /// gets it, since the root may have installed a handler, but it interrupts nothing.
    pub was_ignored: bool,
}
