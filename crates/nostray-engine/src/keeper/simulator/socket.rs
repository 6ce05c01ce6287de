//! A socket from the keeper to a peer that reads slowly, or never.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::ClientId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    Owner,
    Client(ClientId),
}

/// As on a real switchboard, what does not fit in the kernel's buffer stays with the keeper, and
/// moves on only when the keeper sends again or waits.
#[derive(Debug, Default)]
pub struct Socket {
    capacity: usize,
    /// How long the peer takes to empty the buffer. `None` if it never does.
    read_takes: Option<Duration>,
    /// The lines that the peer has not yet read to their end.
    lines: VecDeque<Vec<u8>>,
    /// The bytes of those lines that are with the keeper, in the buffer, and with the peer.
    unsent: usize,
    buffered: usize,
    read: usize,
}

impl Socket {
    pub fn new(capacity: usize, read_takes: Option<Duration>) -> Self {
        Self {
            capacity,
            read_takes,
            ..Self::default()
        }
    }

    pub fn unread_lines(&self) -> usize {
        self.lines.len()
    }

    pub(super) fn push(&mut self, line: &[u8]) {
        self.unsent += line.len();
        self.lines.push_back(line.into());
    }

    /// Fills the buffer. If it was empty, returns how long it is until the peer reads.
    pub(super) fn flush(&mut self) -> Option<Duration> {
        let moved = self.unsent.min(self.capacity - self.buffered);
        let wakes_peer = self.buffered == 0 && moved > 0;
        self.unsent -= moved;
        self.buffered += moved;
        self.read_takes.filter(|_| wakes_peer)
    }

    /// The peer empties the buffer. Returns the lines that it now has whole.
    pub(super) fn read(&mut self) -> Vec<Vec<u8>> {
        self.read += std::mem::take(&mut self.buffered);
        let mut whole = Vec::new();
        while let Some(length) = self.lines.front().map(Vec::len)
            && length <= self.read
        {
            self.read -= length;
            whole.extend(self.lines.pop_front());
        }
        whole
    }
}
