//! Everything that depends on the operating system, and all `unsafe`.
//!
//! A back end supplies the items imported below. [`contract`] has the two traits that the keeper
//! runs on, and the types that cross the boundary.
#![allow(unsafe_code)]

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
compile_error!("nostray supports Linux, macOS and Windows");

mod arguments;
mod contract;
mod facts;
mod lock;
mod machine;
mod portable;
mod signal;
#[cfg(test)]
pub mod simulated;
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
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
#[cfg(unix)]
use unix as family;
#[cfg(windows)]
use {windows as family, windows as os};

pub use arguments::{is_shortened, room_for_each, shorten};
pub use contract::*;
pub use facts::*;
pub use lock::lock;
pub use machine::{Machine, ThisMachine};
#[cfg(any(test, fuzzing))]
pub use portable::{proc_records, quoting};
pub use signal::{Signal, signal_from_number, signal_number};

// Any process, in a tree or not.
pub use family::{HAS_ZOMBIES, is_protected};
pub use os::{command_line, details, lineage, sight, signal, variable_reader, wait_gone};

// The keeper's side: starting the root inside an `Enclosure`, and a `Switchboard`.
pub use family::{KeeperSide, start_root};

// The owner's side: starting a keeper, and talking to it.
pub(crate) use family::keeper_entry;
pub use family::{KeeperEntry, Link, launch_keeper};
#[cfg(feature = "tokio")]
pub use family::{NewsReadiness, async_input_channel};

// The command's side: a keeper that runs the command's own code, and the signals around it.
pub use family::{
    Relay, TerminalModes, exit, exit_like, run_in_deputy, run_unguarded, split_keeper,
};
pub use os::Backstop;

// Terminals, and tools for trees that no keeper owns.
#[cfg(feature = "pty")]
pub use family::pty::Pty;
pub use family::session::{CAN_FREEZE, HeldSignals, leave_session, session_of};

// Standard streams and exit statuses.
pub use family::{
    Channel, fatal_signal, parent_pid, read_to_end_or_quiet, status_from_raw, status_to_raw,
    stream_pipe,
};
