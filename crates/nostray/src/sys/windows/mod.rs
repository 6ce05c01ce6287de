//! Windows: the tree is a job that dies with its last handle, so the keeper can be a thread.

mod clients;
mod completion;
mod console;
mod deputy;
mod enclosure;
mod handle;
mod inspect;
mod job;
mod link;
mod lookup;
mod overlapped;
mod ports;
mod process;
#[cfg(feature = "pty")]
mod pseudoconsole;
#[cfg(feature = "pty")]
pub mod pty;
mod relay;
mod root;
pub mod session;
mod spawn;
mod status;
mod streams;
mod switchboard;
mod table;

pub use std::process::exit;

pub use console::TerminalModes;
pub use deputy::run_in_deputy;
pub use enclosure::Backstop;
pub use inspect::{command_line, details, variable_reader};
#[cfg(feature = "tokio")]
pub use link::NewsReadiness;
pub(crate) use link::keeper_entry;
pub use link::{KeeperEntry, Link, launch_keeper, split_keeper};
pub use process::{HAS_ZOMBIES, is_protected, parent_pid, sight, signal, wait_gone};
pub use relay::Relay;
pub use root::{run_unguarded, start_root};
pub use status::{NAMED_SIGNALS, exit_like, fatal_signal, status_from_raw, status_to_raw};
#[cfg(feature = "tokio")]
pub use streams::async_input_channel;
pub use streams::{Channel, read_to_end_or_quiet, stream_pipe};
pub use switchboard::KeeperSide;
pub use table::lineage;
