//! What owner, keeper and plugins say to each other: one JSON value a line.
//!
//! Owner and keeper are always the same version, so their messages may change freely. The scope
//! protocol is public, and described in `docs/protocol.md`.
#![forbid(unsafe_code)]

mod owner;
pub mod scope;

pub use owner::{
    Exit, Launch, Notice, Order, Reply, Started, Waiting, decode, encode, take_notices,
};
