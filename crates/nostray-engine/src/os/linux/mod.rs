//! Linux: a subreaper, `/proc` and pidfds, with a fallback for the lack of each.

mod activity;
mod births;
mod escapees;
mod facilities;
mod host;
mod inspect;
mod io_uring;
mod last_resort;
mod parallel;
mod pidfd;
mod ports;
mod procfs;
mod stat;
mod table;
mod tag;
mod tracker;
mod watch;
mod without_proc;

pub use host::{
    SEND_FLAGS, ScopeListener, connect, credentials, first_argument, forbid_core_dump,
    has_raised_privileges, is_from_terminal, last_signal, name_keeper, own_descriptors,
    own_executable, prepare_launched_keeper, socket_pair,
};
pub use inspect::{command_line, details, variable_reader};
pub use last_resort::kill_children_on_abort;
pub use pidfd::{is_reaped, read_process, signal};
pub use table::subtrees;
pub use tracker::{FallbackReaper, NativeTracker};
pub use watch::{ExitWatch, wait_gone};
