//! Everything that depends on the operating system, and all `unsafe`.
//!
//! Each system's folder supplies the items that are imported below, and implements one of the
//! traits in [`tracker_api`].
#![allow(unsafe_code)]

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
compile_error!("nostray supports Linux, macOS and Windows");

pub mod algorithms;
pub mod directories;
mod lock;
pub mod parsers;
mod system;
#[cfg(feature = "pty")]
mod terminal;
pub mod tracker_api;
#[cfg(all(feature = "pty", feature = "tokio"))]
mod waiters;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(not(target_os = "linux"))]
mod not_linux;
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
pub use system::{
    KEEPER_CHECK_INTERVAL, SingleThreaded, StreamSource, System, signal_from_number, signal_number,
};

// Any process, in a tree or not.
pub use family::{HAS_ZOMBIES, is_protected};
#[cfg(target_os = "linux")]
pub use linux::{holders_of, thread_counts, waits};
pub use native::{
    command_line, cpu_time, details, read_process, signal, subtrees, variable_reader, wait_gone,
};
#[cfg(not(target_os = "linux"))]
pub use not_linux::{holders_of, thread_counts, waits};

// The keeper's side: starting the root, and talking to peers.
pub use family::{NativeKeeperIo, start_root};

// Finding a guard or a listener that is not related to this process.
pub use family::session::terminal_leader;
pub use family::{PeerStream, dial, principal};
pub use native::{listeners, pid_space};

// Telling a leftover from the user's other processes.
pub use native::roles::{KEEPER_ADOPTS_ORPHANS, looks_abandoned, own_processes, role_of};

// The owner's side: starting a keeper, and talking to it.
pub(crate) use family::keeper_entry;
pub use family::{KeeperConnection, KeeperEntry, is_launched_keeper, launch_keeper};
#[cfg(feature = "tokio")]
pub use family::{Readiness, async_input_channel};

// The command's side: a keeper that runs the command's own code, and the signals around it.
pub use family::{
    SignalForwarder, TerminalModes, can_catch, can_send, exit_like, run_in_keeper_process,
    run_unguarded, split_keeper,
};
#[cfg(target_os = "linux")]
pub use linux::{FallbackReaper, limit_blocking_reads, limit_method, remove_keepers_cgroups};
#[cfg(not(target_os = "linux"))]
pub use not_linux::{FallbackReaper, limit_blocking_reads, limit_method, remove_keepers_cgroups};

// Terminals, and tools for trees that no keeper owns.
#[cfg(feature = "pty")]
pub use family::pty::Pty;
pub use family::session::{CAN_FREEZE, HeldSignals, leave_session, session_of};

// Standard streams and exit statuses.
pub use family::{
    Channel, fatal_signal, parent_pid, read_to_end_or_quiet, stdin_has_other_end, stream_pipe,
};
