//! Notices that the other end of a pipe, socket or terminal has been closed, without reading from it.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};

pub struct HangupWatch(OwnedFd);

impl HangupWatch {
    pub fn of(stream: BorrowedFd<'_>) -> io::Result<Self> {
        stream.try_clone_to_owned().map(Self)
    }

    /// `poll` reports a hang-up unasked, even while there are unread bytes. `RDHUP` adds a socket
    /// whose peer has only stopped sending, which is how Node ends a child's input.
    pub fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.0, PollFlags::RDHUP)
    }

    /// To be asked when `poll` has reported [`Self::interest`].
    pub fn has_hung_up(&self) -> bool {
        true
    }
}
