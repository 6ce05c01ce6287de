//! Lines over a socket, without ever blocking.

use std::io::{IoSliceMut, Result};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags};

use crate::os::native;

pub struct Wire {
    pub stream: UnixStream,
    received: Vec<u8>,
    /// How much of `received` comes before its first line feed.
    line_length: usize,
    unsent: Vec<u8>,
    closed: bool,
}

impl Wire {
    pub fn new(stream: UnixStream) -> Self {
        // On macOS a send waits for room in spite of `MSG_DONTWAIT`.
        let _ = stream.set_nonblocking(true);
        Self {
            stream,
            received: Vec::new(),
            line_length: 0,
            unsent: Vec::new(),
            closed: false,
        }
    }

    /// Asks for room while something is unsent, and for input if `reading`.
    pub fn interest(&self, reading: bool) -> PollFd<'_> {
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::IN, reading);
        flags.set(PollFlags::OUT, self.has_unsent());
        PollFd::new(&self.stream, flags)
    }

    /// Takes some of what has arrived, and returns the descriptor that came with it.
    pub fn receive(&mut self) -> Option<OwnedFd> {
        let mut bytes = [0; 8192];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(&mut bytes)];
        match rustix::net::recvmsg(&self.stream, buffers, &mut attached, RecvFlags::DONTWAIT) {
            Ok(message) if message.bytes > 0 => self.received.extend(&bytes[..message.bytes]),
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.closed = true,
        }
        self.measure_line();
        attached.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
            _ => None,
        })
    }

    pub fn has_line(&self) -> bool {
        self.line_length < self.received.len()
    }

    pub fn take_line(&mut self) -> Option<Vec<u8>> {
        if !self.has_line() {
            return None;
        }
        let mut line: Vec<u8> = self.received.drain(..=self.line_length).collect();
        line.pop();
        self.line_length = 0;
        self.measure_line();
        Some(line)
    }

    /// The length of the next line, as far as it has arrived.
    pub fn line_length(&self) -> usize {
        self.line_length
    }

    fn measure_line(&mut self) {
        let unscanned = self.received[self.line_length..].iter();
        self.line_length += unscanned.take_while(|&&byte| byte != b'\n').count();
    }

    pub fn send(&mut self, line: &[u8]) {
        self.unsent.extend_from_slice(line);
        self.unsent.push(b'\n');
        self.flush();
    }

    pub fn flush(&mut self) {
        while self.has_unsent() {
            match rustix::net::send(
                &self.stream,
                &self.unsent,
                native::SEND_FLAGS | SendFlags::DONTWAIT,
            ) {
                Ok(sent) => drop(self.unsent.drain(..sent)),
                Err(Errno::AGAIN | Errno::INTR) => return,
                Err(_) => {
                    self.unsent.clear();
                    self.closed = true;
                }
            }
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Ends the stream for the reader, even if a stray copy of this descriptor is still open.
    pub fn shut_down(&self) -> Result<()> {
        self.stream.shutdown(std::net::Shutdown::Both)
    }
}
