//! The keeper's sockets in the simulated kernel. A peer may read slowly, or never.

use std::time::Duration;

use super::{Happening, Kernel, Simulated};
use crate::model::{ConnectionId, Interest, KeeperIo, LAUNCHER, Wakeup};
use crate::protocol::LineBuffer;

/// The direction from the keeper to one peer.
pub struct Socket {
    capacity: usize,
    /// How long the peer takes to empty the buffer. `None` if it never does.
    read_takes: Option<Duration>,
    buffered: Vec<u8>,
    read: LineBuffer,
    /// How much the keeper had left over after its last write.
    pub backlog: usize,
}

impl Socket {
    pub fn new(capacity: usize, read_takes: Option<Duration>) -> Self {
        let (buffered, read) = Default::default();
        Self {
            capacity,
            read_takes,
            buffered,
            read,
            backlog: 0,
        }
    }

    fn has_room(&self) -> bool {
        self.buffered.len() < self.capacity
    }
}

impl Kernel {
    /// The peer empties its buffer, and takes note of the lines that are now whole.
    pub(super) fn read_socket(&mut self, peer: ConnectionId) {
        let Some(socket) = self.sockets.get_mut(&peer) else {
            return;
        };
        socket.read.push(&std::mem::take(&mut socket.buffered));
        while let Some(line) = socket.read.pop() {
            match peer {
                LAUNCHER => self.to_launcher.push(line),
                _ => self.answers.push((peer, line)),
            }
        }
    }
}

impl KeeperIo for Simulated {
    fn now(&self) -> Duration {
        self.kernel().now
    }

    fn wait(&mut self, interests: &[Interest], until: Option<Duration>) -> Vec<Wakeup> {
        let mut kernel = self.call();
        let is_wanted = |wakeup: &Wakeup| match wakeup {
            Wakeup::Received(id, _) => interests.iter().any(|it| it.connection == *id && it.reads),
            _ => true,
        };
        let can_write = |kernel: &Kernel| {
            let mut writers = interests.iter().filter(|interest| interest.writes);
            writers.any(|it| {
                kernel
                    .sockets
                    .get(&it.connection)
                    .is_none_or(Socket::has_room)
            })
        };
        while !kernel.wake_fd
            && !kernel.inbox.iter().any(is_wanted)
            && !can_write(&kernel)
            && until.is_none_or(|until| kernel.now < until)
        {
            let next = kernel.next_happening().into_iter().chain(until).min();
            kernel.advance(next.expect("the keeper sleeps, and nothing will wake it"));
        }
        kernel
            .inbox
            .extract_if(.., |wakeup| is_wanted(wakeup))
            .collect()
    }

    /// A peer for which a test has set up no socket reads everything at once.
    fn write(&mut self, peer: ConnectionId, bytes: &[u8]) -> usize {
        let mut kernel = self.kernel();
        let prompt = || Socket::new(usize::MAX, Some(Duration::ZERO));
        let socket = kernel.sockets.entry(peer).or_insert_with(prompt);
        let taken = bytes.len().min(socket.capacity - socket.buffered.len());
        let wakes_peer = socket.buffered.is_empty();
        socket.buffered.extend(&bytes[..taken]);
        socket.backlog = bytes.len() - taken;
        match socket.read_takes.filter(|_| wakes_peer) {
            Some(Duration::ZERO) => {
                kernel.read_socket(peer);
                kernel.wake_fd |= peer != LAUNCHER;
            }
            Some(delay) => kernel.schedule(delay, Happening::Read(peer)),
            None => {}
        }
        taken
    }

    fn close(&mut self, peer: ConnectionId) {
        self.kernel().closed.push(peer);
    }

    fn resume_launcher(&mut self) {
        self.kernel().owner_resumptions += 1;
    }

    fn write_input(&mut self, bytes: Vec<u8>) {
        self.kernel().input = bytes;
        self.kernel().inbox.push(Wakeup::InputWritten);
    }

    fn close_input(&mut self) {
        self.kernel().input_is_closed = true;
    }
}
