//! The ways to hold a tree: who is in it, and how it is known to be empty.

mod foreign;

pub use foreign::*;
