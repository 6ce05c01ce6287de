//! The owner's end of its two sockets to the keeper.
//!
//! Orders and their replies go over the lifeline. News has a socket of its own, which the keeper
//! closes last: any number of threads and tasks can wait for that, and none can miss it.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendAncillaryMessage};
use rustix::process::{Pid, WaitOptions};

use super::{Channel, poll};
use crate::model::Identity;
use crate::os::native;

pub struct KeeperConnection {
    pub(super) keeper: Pid,
    pub(super) lifeline: UnixStream,
    pub(super) news: UnixStream,
}

impl KeeperConnection {
    /// Sends a line, and with it the command's input. Calls must not overlap.
    pub fn send(&self, line: &[u8], input: Option<Channel>) -> io::Result<()> {
        let line = [line, b"\n"].concat();
        let fds = Vec::from_iter(input.as_ref().map(AsFd::as_fd));
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() {
            attached.push(SendAncillaryMessage::ScmRights(&fds));
        }
        let mut rest = &line[..];
        while !rest.is_empty() {
            let bytes = [IoSlice::new(rest)];
            rest = &rest[retry_on_intr(|| {
                rustix::net::sendmsg(&self.lifeline, &bytes, &mut attached, native::SEND_FLAGS)
            })?..];
            attached.clear();
        }
        Ok(())
    }

    /// Waits for the keeper's reply to the last question; `None` if the keeper has ended.
    pub fn read_reply(&self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        while line.pop_if(|byte| *byte == b'\n').is_none() {
            line.reserve(4096);
            match retry_on_intr(|| rustix::io::read(&self.lifeline, spare_capacity(&mut line))) {
                Ok(0) | Err(Errno::CONNRESET) => return Ok(None),
                read => read?,
            };
        }
        Ok(Some(line))
    }

    /// Adds the news that has arrived to `text`, with line feeds. Returns whether more may come.
    pub fn read_news(&self, text: &mut Vec<u8>) -> bool {
        loop {
            text.reserve(4096);
            match rustix::net::recv(&self.news, spare_capacity(text), RecvFlags::DONTWAIT) {
                Ok((1.., _)) | Err(Errno::INTR) => {}
                ended => return ended == Err(Errno::AGAIN),
            }
        }
    }

    /// Sleeps until there is news, or no more can come. It may return early.
    pub fn await_news(&self, timeout: Option<Duration>) -> io::Result<()> {
        poll(&mut [PollFd::new(&self.news, PollFlags::IN)], timeout).map(drop)
    }

    /// Call it once, after the keeper's last news. A host that reaps all its children may have been
    /// first, and may have another child with that pid by now: a late caller names the `keeper`.
    pub fn reap(&self, keeper: Option<Identity>) {
        if keeper.is_some_and(native::is_reaped) {
            return;
        }
        let _ = retry_on_intr(|| rustix::process::waitpid(Some(self.keeper), WaitOptions::empty()));
    }

    pub(super) fn news(&self) -> BorrowedFd<'_> {
        self.news.as_fd()
    }

    pub(super) fn descriptors(&self) -> [RawFd; 2] {
        [self.lifeline.as_raw_fd(), self.news.as_raw_fd()]
    }
}

/// [`KeeperConnection::await_news`] for a task.
#[cfg(feature = "tokio")]
pub struct NewsReadiness(tokio::io::unix::AsyncFd<UnixStream>);

#[cfg(feature = "tokio")]
impl NewsReadiness {
    pub fn new(link: &KeeperConnection) -> io::Result<Self> {
        let readable = tokio::io::Interest::READABLE;
        // It is deprecated for types that can swap their descriptor, which this one cannot. Its
        // successor would need the newest tokio.
        #[allow(deprecated)]
        tokio::io::unix::AsyncFd::with_interest(link.news.try_clone()?, readable).map(Self)
    }

    /// Read the news after each return: only newer news, or its end, wakes the next call.
    pub async fn changed(&self) -> io::Result<()> {
        self.0.readable().await?.clear_ready();
        Ok(())
    }
}
