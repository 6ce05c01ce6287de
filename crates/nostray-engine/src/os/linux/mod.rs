//! Linux: a subreaper, `/proc` and pidfds, with a fallback for the lack of each.

mod abort_handler;
mod cgroup;
mod facilities;
mod gvisor;
mod hangup;
mod host;
#[cfg(debug_assertions)]
pub mod imitated_macos;
mod inspect;
mod io_uring;
mod namespace_orphans;
mod newest_pid;
mod parallel;
mod peer;
mod pidfd;
mod pipes;
mod ports;
mod procfs;
pub mod roles;
mod stat;
mod subreaper;
mod table;
mod tag;
mod tcp_listeners;
mod threads;
mod time_limit;
pub mod usage;
mod waits;
mod watch;
mod without_proc;

pub use abort_handler::kill_children_on_abort;
pub use cgroup::{limit_method, remove_keepers_cgroups};
pub use gvisor::prepare_for_setsid;
pub use hangup::HangupWatch;
pub use host::{
    SEND_FLAGS, ScopeListener, connect, first_argument, forbid_core_dump, has_raised_privileges,
    is_from_terminal, last_signal, name_keeper, own_descriptors, own_executable,
    prepare_launched_keeper, socket_pair,
};
pub use inspect::{command_line, details, variable_reader};
pub use peer::{credentials, names_peer_at_once};
pub use pidfd::{is_reaped, read_process, signal};
pub use ports::listeners;
pub use procfs::pid_space;
pub use subreaper::{FallbackReaper, NativeTracker};
pub use table::subtrees;
pub use time_limit::limit_blocking_reads;
pub use waits::{cpu_time, holders_of, thread_counts, waits};
pub use watch::{ExitWatch, wait_gone};
