//! The keeper's clock and its byte streams, as a system provides them. Lines, limits and roles are
//! the business of `keeper::connections`, which is the same on every system.

use std::time::Duration;

pub type ConnectionId = u64;

/// The connection to the process that started the keeper: the `nostray` command, or a library's host.
pub const LAUNCHER: ConnectionId = 0;

/// The connection that `--control` asks for. Those that the listener accepts have higher numbers.
pub const CONTROL_HOST: ConnectionId = 1;

/// How many peers may be connected. The listener turns a further one away.
pub const MAX_CONNECTIONS: usize = 512;

/// Who has connected, according to the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Credentials {
    pub pid: Option<u32>,
    pub is_same_user: bool,
}

/// What the keeper wants to be woken for on one connection. A hang-up wakes it in any case.
#[derive(Clone, Copy, Debug)]
pub struct Interest {
    pub connection: ConnectionId,
    pub reads: bool,
    pub writes: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Wakeup {
    Accepted(ConnectionId, Credentials),
    /// If the launcher sent the root's input along, `write_input` and `close_input` now act on it.
    Received(ConnectionId, Vec<u8>),
    /// The peer will send no more. It may still read.
    Ended(ConnectionId),
    /// One of `RootSpec::other_owners` has exited, or a standard input that owns the tree has ended.
    OwnerGone,
    /// [`KeeperIo::write_input`] has finished or failed.
    InputWritten,
}

/// Only `wait` blocks.
pub trait KeeperIo {
    /// Monotonic, from an arbitrary start.
    fn now(&self) -> Duration;

    /// Sleeps until one of `interests` is met, a peer connects, the tree may have changed, or `until`.
    fn wait(&mut self, interests: &[Interest], until: Option<Duration>) -> Vec<Wakeup>;

    /// Returns how many of the bytes are on their way; the next call must begin with the others.
    /// A peer that has gone takes them all.
    fn write(&mut self, _connection: ConnectionId, bytes: &[u8]) -> usize {
        bytes.len()
    }

    /// The peer can still read what was written.
    fn close(&mut self, _connection: ConnectionId) {}

    /// Continues a launcher that has suspended itself along with the root.
    fn resume_launcher(&mut self) {}

    /// Begins to write to the root's input.
    fn write_input(&mut self, _bytes: Vec<u8>) {}

    fn close_input(&mut self) {}
}
