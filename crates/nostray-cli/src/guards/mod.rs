//! How one `nostray` command finds and asks the guards of others.
//!
//! There is no daemon. Each guard writes a [`Record`] to the user's [`StateFolder`], and its keeper
//! answers for itself through a [`Client`]. A record is only a hint: the kernel says whether the
//! guard still runs, and who is at the other end of a connection.

pub mod background;
mod client;
mod folder;
mod log;
mod name;
mod port;
#[cfg(any(test, fuzzing))]
pub mod property;
mod record;
mod registration;
mod stopping;
mod summary;
mod sweep;
mod target;

pub use client::Client;
pub use folder::StateFolder;
pub use log::Log;
pub use name::{Name, current_project, names_in};
pub use port::{Listener, PortUse};
pub use record::{GUARD_VARIABLE, Record, State, new_id};
pub use registration::Registration;
pub use stopping::{Stopped, Waits, capture_all, stop_guard, stop_subtrees};
pub use summary::Summary;
pub use target::{Resolved, Target};
