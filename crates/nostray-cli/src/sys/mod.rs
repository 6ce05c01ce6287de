//! What differs between systems. Each one provides:
//!
//! - `has_entry(path)`: whether anything has this name, even a link that leads nowhere
//! - `other_writer(path, file)`: who else could have written an open file, in words
//! - `Lock::try_take(path)`: a lock between processes, whose file goes when it is dropped

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
