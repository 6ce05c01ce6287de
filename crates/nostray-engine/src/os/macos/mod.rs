//! macOS: unique ids, a kqueue and inherited markers. Nothing proves a tree empty.
//!
//! The decisions are in `tracker::ancestry`; this module asks the kernel.

mod ancestry;
mod hangup;
mod host;
mod inspect;
mod kernel;
mod kqueue;
mod libproc;
mod markers;
mod records;
mod responsibility;
pub mod roles;
mod terminal;
pub mod usage;
mod watch;

pub use ancestry::NativeTracker;
pub use hangup::HangupWatch;
pub use host::{
    SEND_FLAGS, ScopeListener, connect, credentials, first_argument, forbid_core_dump,
    has_raised_privileges, last_signal, own_descriptors, own_executable, prepare_launched_keeper,
    prepare_socket, socket_pair,
};
pub use inspect::{command_line, details, listeners, variable_reader};
#[cfg(feature = "pty")]
pub use kernel::is_exiting;
pub use kernel::{cpu_time, is_reaped, read_process, signal, subtrees};
pub use libproc::pid_space;
pub use responsibility::take_responsibility;
pub use terminal::is_from_terminal;
pub use watch::{ExitWatch, wait_gone};

/// Whether `credentials` knows a peer before it has sent anything.
pub fn names_peer_at_once() -> bool {
    true
}
