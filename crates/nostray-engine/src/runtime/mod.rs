//! Puts the parts together: starts a keeper and a root, and gives the owner its connection.

mod entry;
pub mod foreground;
mod owner;
mod takeover;

pub use entry::*;
pub use owner::*;
pub use takeover::*;
