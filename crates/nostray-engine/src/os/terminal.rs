//! What the terminals of all systems share.

use std::io;

/// How much output is kept once a terminal is closing, when no writer may be held up. It is far
/// more than a terminal holds.
pub const MOST_FINAL_OUTPUT: usize = 1 << 20;

pub fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the terminal is closed")
}
