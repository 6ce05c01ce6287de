//! How the root is started, and what the `nostray` command passes on to it.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

use super::{Identity, Signal, UsageLimits};

/// How to start the root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RootSpec {
    pub program: OsString,
    pub args: Vec<OsString>,
    /// On Windows, the places in `args` of those that go into the command line without quoting.
    pub raw_args: Vec<usize>,
    /// On Windows, the library's root gets a console of its own that has no window.
    pub no_window: bool,
    pub clear_env: bool,
    /// Applied in order to the owner's environment; `None` removes.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub cwd: Option<OsString>,
    /// The root leads a new session, with its input as the controlling terminal.
    pub own_terminal: bool,
    /// On Windows, that terminal. The owner keeps it open until the root has started.
    pub pseudoconsole: Option<isize>,
    /// Listen for connections, and give the root the address in [`SOCKET_VARIABLE`].
    pub scopes: bool,
    /// Further processes that the tree must not outlive.
    pub other_owners: Vec<Identity>,
    /// The tree must not outlive the other end of this process's standard input.
    pub is_owned_by_stdin: bool,
    /// The socket or named pipe of a host that is to own the tree. It becomes `CONTROL_HOST`.
    pub control: Option<String>,
    /// The root starts inside an [`Enforcer`](super::Enforcer) of these, where one can be had.
    pub limits: UsageLimits,
    /// Fail with [`StartError::Guard`] where the proof would be `Proof::None`.
    pub require_guard: bool,
    /// The root takes the place of the process with this pid in variables such as `LISTEN_PID`.
    pub stands_in_for: Option<u32>,
}

pub const KEEPER_NAME: &str = "nostray-keeper";

pub const SOCKET_VARIABLE: &str = "NOSTRAY_SOCKET";

/// Why the root did not start. In every case nothing has run.
#[derive(Debug)]
pub enum StartError {
    /// It would not have started unguarded either.
    Command(io::Error),
    Guard(io::Error),
    /// The host that was to own the tree cannot be reached, or the guard's name is taken.
    Control(io::Error),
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
