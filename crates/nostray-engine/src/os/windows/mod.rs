//! Windows: the tree is a job that dies with its last handle, so the keeper can be a thread.

mod completion;
mod console;
mod dial;
mod handle;
mod hangup;
mod inspect;
mod job;
mod keeper_connection;
mod keeper_io;
mod keeper_process;
mod listener;
mod lookup;
mod overlapped;
mod ports;
mod process;
#[cfg(feature = "pty")]
mod pseudoconsole;
#[cfg(feature = "pty")]
pub mod pty;
pub mod roles;
mod root;
pub mod session;
mod signal_forwarder;
mod spawn;
mod status;
mod streams;
mod table;
pub mod usage;

pub use console::TerminalModes;
pub use dial::{PeerStream, dial};
pub use hangup::stdin_has_other_end;
pub use inspect::{command_line, details, variable_reader};
#[cfg(feature = "tokio")]
pub use keeper_connection::Readiness;
pub(crate) use keeper_connection::keeper_entry;
pub use keeper_connection::{
    KeeperConnection, KeeperEntry, is_launched_keeper, launch_keeper, split_keeper,
};
pub use keeper_io::NativeKeeperIo;
pub use keeper_process::{launcher as principal, run_in_keeper_process};
pub use ports::listeners;
pub use process::{
    HAS_ZOMBIES, cpu_time, is_protected, parent_pid, read_process, signal, wait_gone,
};
pub use root::{run_unguarded, start_root};
pub use signal_forwarder::{SignalForwarder, can_catch, can_send};
pub use status::{
    NAMED_SIGNALS, OTHER_SIGNALS, exit_like, fatal_signal, is_signal_number, status_from_raw,
    status_to_raw,
};
#[cfg(feature = "tokio")]
pub use streams::async_input_channel;
pub use streams::{Channel, read_to_end_or_quiet, stream_pipe};
pub use table::{pid_space, subtrees};
pub use usage::own_cpu_time;
