//! Puts the parts together: starts a keeper and a root, and gives the owner its connection.

mod entry;
mod examination;
mod exit;
pub mod foreground;
mod launcher;
mod owner;
mod ready;
mod takeover;

pub use entry::{ENTRY, Milestone, Presenter};
pub use exit::Exit;
pub use owner::*;
pub use ready::ReadyCheck;
pub use takeover::*;
