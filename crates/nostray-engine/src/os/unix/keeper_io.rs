//! The keeper's one place to sleep: a `poll` over its owners, its connections and the tree.

use std::collections::BTreeMap;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use super::listener::Listener;
use super::signals::Inherited;
use super::streams::adopt_socket;
use super::{kill, parent_pid, poll};
use crate::model::{
    CONTROL_HOST, ConnectionId, Identity, Interest, KeeperIo, LAUNCHER, Signal, Wakeup,
};
use crate::os::native::{self, ExitWatch, HangupWatch};

pub struct NativeKeeperIo {
    pub(super) inherited: Inherited,
    /// The keeper is a fork of the `nostray` command, and keeps its standard error.
    pub(super) is_command: bool,
    /// Readable when the tree may have changed.
    pub(super) wake_fd: Option<Arc<OwnedFd>>,
    listener: Option<Listener>,
    started: Instant,
    launcher_pid: u32,
    /// A forked child of the launcher may hold its socket open, so the process is watched too.
    launcher: Option<ExitWatch>,
    other_owners: Vec<ExitWatch>,
    pub(super) stdin_owner: Option<HangupWatch>,
    sockets: BTreeMap<ConnectionId, Socket>,
    last_id: ConnectionId,
    input: Option<OwnedFd>,
    unwritten_input: Option<Vec<u8>>,
}

struct Socket {
    stream: UnixStream,
    /// A socket whose peer has closed it is always ready, so it is no longer polled for input.
    has_ended: bool,
}

impl NativeKeeperIo {
    pub(super) fn new(launcher_pid: u32, launcher: UnixStream, inherited: Inherited) -> Self {
        let mut io = Self {
            inherited,
            is_command: false,
            wake_fd: None,
            listener: None,
            started: Instant::now(),
            launcher_pid,
            launcher: Some(ExitWatch::of_parent(launcher_pid)),
            other_owners: Vec::new(),
            stdin_owner: None,
            sockets: BTreeMap::new(),
            last_id: CONTROL_HOST,
            input: None,
            unwritten_input: None,
        };
        io.add(LAUNCHER, launcher);
        io
    }

    fn add(&mut self, id: ConnectionId, stream: UnixStream) {
        // On macOS a send waits for room in spite of `MSG_DONTWAIT`, so the socket itself is changed.
        let _ = stream.set_nonblocking(true);
        self.sockets.insert(
            id,
            Socket {
                stream,
                has_ended: false,
            },
        );
    }

    pub(super) fn watch_owner(&mut self, owner: Identity) {
        self.other_owners.push(ExitWatch::of(owner));
    }

    /// Begins to accept connections, unless it has already, and returns the address.
    pub fn listen(&mut self) -> Option<&str> {
        self.listener = self.listener.take().or_else(|| Listener::bind().ok());
        self.listener.as_ref().map(Listener::address)
    }

    pub fn connect_to_host(&mut self, address: &str) -> io::Result<()> {
        let stream = match address.strip_prefix("fd:") {
            Some(number) => adopt_socket(number)?,
            None => native::connect(address)?,
        };
        self.add(CONTROL_HOST, stream);
        Ok(())
    }

    /// Returns which descriptors are ready: the watches, the polled connections, and the listener.
    fn sleep(
        &self,
        polled: &[(ConnectionId, PollFlags)],
        until: Option<Duration>,
    ) -> Vec<PollFlags> {
        let watches = || self.launcher.iter().chain(&self.other_owners);
        let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
        let mut fds = Vec::from_iter(watches().filter_map(ExitWatch::descriptor).map(readable));
        fds.extend(self.stdin_owner.as_ref().map(HangupWatch::interest));
        fds.extend(
            polled
                .iter()
                .map(|(id, flags)| PollFd::new(&self.sockets[id].stream, *flags)),
        );
        fds.extend(self.listener.iter().flat_map(Listener::interests));
        let input = self
            .input
            .as_ref()
            .filter(|_| self.unwritten_input.is_some());
        fds.extend(input.map(|input| PollFd::new(input, PollFlags::OUT)));
        fds.extend(
            self.wake_fd
                .as_ref()
                .map(|fd| PollFd::new(fd, PollFlags::IN)),
        );

        let has_failed_write = self.unwritten_input.is_some() && input.is_none();
        let timeout = (watches().filter_map(ExitWatch::poll_interval))
            .chain(until.map(|until| until.saturating_sub(self.now())))
            .chain(has_failed_write.then_some(Duration::ZERO))
            .min();
        if poll(&mut fds, timeout).is_err() {
            // Only a lack of memory makes `poll` fail, and the tree still needs its keeper.
            std::thread::sleep(Duration::from_millis(10));
        }
        fds.iter().map(PollFd::revents).collect()
    }

    fn receive(&mut self, id: ConnectionId) -> Option<Wakeup> {
        let socket = self
            .sockets
            .get_mut(&id)
            .filter(|socket| !socket.has_ended)?;
        let mut bytes = [0; 16 * 1024];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(&mut bytes)];
        let received =
            rustix::net::recvmsg(&socket.stream, buffers, &mut attached, RecvFlags::DONTWAIT);
        for message in attached.drain().filter(|_| id == LAUNCHER) {
            if let RecvAncillaryMessage::ScmRights(mut fds) = message {
                self.input = fds.next().or(self.input.take());
            }
        }
        match received.map(|message| message.bytes) {
            Ok(length @ 1..) => Some(Wakeup::Received(id, bytes[..length].to_vec())),
            Err(Errno::AGAIN | Errno::INTR) => None,
            _ => {
                socket.has_ended = true;
                Some(Wakeup::Ended(id))
            }
        }
    }

    /// Returns whether the write to the root's input has just come to its end.
    fn continue_writing(&mut self) -> bool {
        let Some(bytes) = &mut self.unwritten_input else {
            return false;
        };
        match self
            .input
            .as_ref()
            .map(|input| rustix::io::write(input, bytes))
        {
            Some(Ok(written)) if written < bytes.len() => drop(bytes.drain(..written)),
            Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            _ => self.unwritten_input = None,
        }
        self.unwritten_input.is_none()
    }
}

impl KeeperIo for NativeKeeperIo {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&mut self, interests: &[Interest], until: Option<Duration>) -> Vec<Wakeup> {
        let polled = Vec::from_iter(interests.iter().filter_map(|interest| {
            let has_ended = self.sockets.get(&interest.connection)?.has_ended;
            let mut flags = PollFlags::empty();
            flags.set(PollFlags::IN, interest.reads);
            flags.set(PollFlags::OUT, interest.writes);
            // Linux reports a hang-up unasked. macOS does not watch a socket for which nothing is asked.
            flags.set(PollFlags::HUP, !has_ended);
            (interest.writes || !has_ended).then_some((interest.connection, flags))
        }));
        let mut ready = self.sleep(&polled, until).into_iter();
        let mut has_ended = |watch: &mut ExitWatch| {
            watch.has_ended(
                watch.descriptor().is_some() && ready.next().is_some_and(|it| !it.is_empty()),
            )
        };
        let has_launcher_ended = self.launcher.take_if(&mut has_ended).is_some();
        let ended_owners = self.other_owners.extract_if(.., has_ended);
        let mut wakeups = Vec::from_iter(ended_owners.map(|_| Wakeup::OwnerGone));
        let has_hung_up = |watch: &mut HangupWatch| {
            ready.next().is_some_and(|it| !it.is_empty()) && watch.has_hung_up()
        };
        wakeups.extend(
            self.stdin_owner
                .take_if(has_hung_up)
                .map(|_| Wakeup::OwnerGone),
        );
        for (&(id, _), flags) in polled.iter().zip(&mut ready) {
            if !(flags - PollFlags::OUT).is_empty() {
                wakeups.extend(self.receive(id));
            }
        }
        if has_launcher_ended {
            // What it sent before its end still counts: a `detach`, for one.
            wakeups.extend(std::iter::from_fn(|| self.receive(LAUNCHER)).take(64));
            self.close(LAUNCHER);
            wakeups.push(Wakeup::Ended(LAUNCHER));
        }
        let connected = self.sockets.len().saturating_sub(1);
        let peers = (self.listener.as_mut()).map(|it| it.new_peers(ready, connected));
        for (stream, credentials) in peers.unwrap_or_default() {
            self.last_id += 1;
            wakeups.push(Wakeup::Accepted(self.last_id, credentials));
            self.add(self.last_id, stream);
        }
        wakeups.extend(self.continue_writing().then_some(Wakeup::InputWritten));
        wakeups
    }

    fn write(&mut self, id: ConnectionId, bytes: &[u8]) -> usize {
        let send = |socket: &Socket| rustix::net::send(&socket.stream, bytes, native::SEND_FLAGS);
        match self.sockets.get(&id).map(send) {
            Some(Ok(sent)) => sent,
            Some(Err(Errno::AGAIN | Errno::INTR)) => 0,
            _ => bytes.len(),
        }
    }

    fn close(&mut self, id: ConnectionId) {
        self.sockets.remove(&id);
    }

    fn resume_launcher(&mut self) {
        // While the launcher is our parent, its pid is its own.
        if parent_pid() == Some(self.launcher_pid) {
            let _ = kill(self.launcher_pid, Signal::Continue);
        }
    }

    fn write_input(&mut self, bytes: Vec<u8>) {
        self.input
            .take_if(|input| rustix::io::ioctl_fionbio(input, true).is_err());
        self.unwritten_input = Some(bytes);
    }

    fn close_input(&mut self) {
        (self.input, self.unwritten_input) = (None, None);
    }
}

impl Drop for Socket {
    /// This ends the stream for the peer even if a stray copy of the descriptor is still open.
    fn drop(&mut self) {
        let _ = self.stream.shutdown(std::net::Shutdown::Both);
    }
}
