//! The launcher's end of its socket to the keeper.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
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
    pub(super) socket: UnixStream,
}

impl KeeperConnection {
    /// Sends a line, and with it the root's input. Calls must not overlap.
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
            let send =
                || rustix::net::sendmsg(&self.socket, &bytes, &mut attached, native::SEND_FLAGS);
            rest = &rest[retry_on_intr(send)?..];
            attached.clear();
        }
        Ok(())
    }

    /// Adds all that has arrived to `bytes`, without waiting. Returns whether more may come.
    pub fn read(&self, bytes: &mut Vec<u8>) -> bool {
        loop {
            bytes.reserve(4096);
            match rustix::net::recv(&self.socket, spare_capacity(bytes), RecvFlags::DONTWAIT) {
                Ok((1.., _)) | Err(Errno::INTR) => {}
                ended => return ended == Err(Errno::AGAIN),
            }
        }
    }

    /// Sleeps until there is something to read, or nothing more can come. It may return early.
    pub fn wait_readable(&self, timeout: Option<Duration>) -> io::Result<()> {
        poll(&mut [self.interest()], timeout).map(drop)
    }

    /// Call it once, after the keeper's last line. A host that reaps all its children may have been
    /// first, and may have another child with that pid by now, so a late caller names the `keeper`.
    pub fn reap(&self, keeper: Option<Identity>) {
        if !keeper.is_some_and(native::is_reaped) {
            let _ =
                retry_on_intr(|| rustix::process::waitpid(Some(self.keeper), WaitOptions::empty()));
        }
    }

    pub(super) fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.socket, PollFlags::IN)
    }
}

/// [`KeeperConnection::wait_readable`] for a task.
#[cfg(feature = "tokio")]
pub struct Readiness(tokio::io::unix::AsyncFd<UnixStream>);

#[cfg(feature = "tokio")]
impl Readiness {
    pub fn new(connection: &KeeperConnection) -> io::Result<Self> {
        let readable = tokio::io::Interest::READABLE;
        // The constructor is deprecated for types that can swap their descriptor, which this one
        // cannot. Its successor would need the newest tokio.
        #[allow(deprecated)]
        tokio::io::unix::AsyncFd::with_interest(connection.socket.try_clone()?, readable).map(Self)
    }

    /// Read after each return, since only newer bytes, or their end, wake the next call.
    pub async fn changed(&self) -> io::Result<()> {
        self.0.readable().await?.clear_ready();
        Ok(())
    }
}
