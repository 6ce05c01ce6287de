//! The keeper's clock and connections, as a system provides them.

use std::time::Duration;

pub type ClientId = u64;

/// The longest request that a client may send, and how many clients may be connected.
pub const MAX_REQUEST_BYTES: usize = 64 * 1024;
pub const MAX_CLIENTS: usize = 512;

#[derive(Debug, PartialEq, Eq)]
pub enum Incoming {
    /// A line from the owner. The command's input, if it came along, is now the switchboard's.
    Order(Vec<u8>),
    /// The owner has ended, or the process named by `RootSpec::second_owner` has.
    OwnerGone,
    /// [`KeeperIo::write_input`] has finished or failed.
    InputWritten,
    Connected {
        client: ClientId,
        pid: Option<u32>,
    },
    /// A client's next line comes only after this one has been answered.
    Request {
        client: ClientId,
        line: Vec<u8>,
    },
    Oversized(ClientId),
    Disconnected(ClientId),
}

/// The keeper's clock and its lines to the owner and to scope clients. Only `wait` blocks.
/// Lines are passed without their line feed.
pub trait KeeperIo {
    /// Monotonic, from an arbitrary start.
    fn now(&self) -> Duration;

    /// Sleeps until something comes in, the enclosure may have changed, or `until`.
    fn wait(&mut self, until: Option<Duration>) -> Vec<Incoming>;

    /// Answers the owner's question: read by `read_reply`.
    fn reply(&mut self, _line: &[u8]) {}

    /// Tells the owner something unasked: read by `read_news`.
    fn notify(&mut self, _line: &[u8]) {}

    /// Continues an owner that has suspended itself along with the root.
    fn resume_owner(&mut self) {}

    fn write_input(&mut self, _bytes: Vec<u8>) {}

    fn close_input(&mut self) {}

    fn answer(&mut self, _client: ClientId, _line: &[u8]) {}

    /// Closes a connection. No `Disconnected` follows.
    fn hang_up(&mut self, _client: ClientId) {}
}
