//! Everything that depends on the operating system, and all `unsafe`.
//!
//! Each back end supplies the items that are imported below, and implements the model's traits.
#![allow(unsafe_code)]

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
compile_error!("nostray supports Linux, macOS and Windows");

pub mod directories;
mod lock;
pub(crate) mod portable;
mod system;
#[cfg(feature = "pty")]
mod terminal;
#[cfg(all(feature = "pty", feature = "tokio"))]
mod waiters;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
use linux as native;
#[cfg(target_os = "macos")]
use macos as native;
#[cfg(unix)]
use unix as family;
#[cfg(windows)]
use {windows as family, windows as native};

pub use lock::lock;
#[cfg(any(test, fuzzing))]
pub use portable::{proc_records, quoting};
pub use system::{
    KEEPER_CHECK_INTERVAL, SingleThreaded, StreamSource, System, signal_from_number, signal_number,
};

// Any process, in a tree or not.
pub use family::{HAS_ZOMBIES, is_protected};
pub use native::{
    command_line, details, read_process, signal, subtrees, variable_reader, wait_gone,
};

// The keeper's side: starting the root inside an `Tracker`, and a `KeeperIo`.
pub use family::{NativeKeeperIo, start_root};

// The owner's side: starting a keeper, and talking to it.
pub(crate) use family::keeper_entry;
pub use family::{KeeperConnection, KeeperEntry, launch_keeper};
#[cfg(feature = "tokio")]
pub use family::{Readiness, async_input_channel};

// The command's side: a keeper that runs the command's own code, and the signals around it.
pub use family::{
    SignalForwarder, TerminalModes, exit_like, run_in_keeper_process, run_unguarded, split_keeper,
};
pub use native::FallbackReaper;

// Terminals, and tools for trees that no keeper owns.
#[cfg(feature = "pty")]
pub use family::pty::Pty;
pub use family::session::{CAN_FREEZE, HeldSignals, leave_session, session_of};

// Standard streams and exit statuses.
pub use family::{Channel, fatal_signal, parent_pid, read_to_end_or_quiet, stream_pipe};
