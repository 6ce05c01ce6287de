//! Linux: a subreaper, `/proc` and pidfds, with a fallback for the lack of each.

mod births;
mod blind;
mod enclosure;
mod facilities;
mod host;
mod inspect;
mod parallel;
mod pidfd;
mod ports;
mod procfs;
mod spawn;
mod stat;
mod table;
mod tag;
mod watch;

pub use enclosure::{Backstop, TreeEnclosure};
pub use host::{
    SEND_FLAGS, ScopeListener, close_descriptors, environ, forbid_core_dump, has_raised_privileges,
    is_from_terminal, last_signal, name_keeper, own_executable, peer_pid, prepare_launched_keeper,
    socket_pair,
};
pub use inspect::{command_line, details, variable_reader};
pub use pidfd::{is_reaped, sight, signal};
pub use spawn::start_child;
pub use table::lineage;
pub use watch::{ExitWatch, wait_gone};
