//! Reads and writes files, without ever losing one of the user's.

pub mod atomic_file;
pub mod destination;
mod format;
mod in_use;
pub mod input;
pub mod temp_dir;

pub use destination::Destination;
pub use format::Format;
pub use in_use::InUse;
