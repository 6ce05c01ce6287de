//! Notices that the other end of a pipe, socket or terminal has been closed, without reading from it.
//!
//! Here `poll` reports a hang-up only to a caller that asks for input, and unread input would then
//! keep that caller awake. A kqueue reports each arrival once.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};

use super::kqueue::Kqueue;

pub struct HangupWatch {
    queue: Kqueue,
    /// The queue watches this descriptor for as long as it is open.
    _stream: OwnedFd,
}

impl HangupWatch {
    pub fn of(stream: BorrowedFd<'_>) -> io::Result<Self> {
        let (queue, stream) = (Kqueue::new()?, stream.try_clone_to_owned()?);
        queue.watch_input(stream.as_raw_fd())?;
        Ok(Self {
            queue,
            _stream: stream,
        })
    }

    pub fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.queue.0, PollFlags::IN)
    }

    /// To be asked when `poll` has reported [`Self::interest`].
    pub fn has_hung_up(&self) -> bool {
        self.queue.take_end_of_input()
    }
}
