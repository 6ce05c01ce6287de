//! The socket on which plugins and `nostray stop` reach a keeper.

use std::io;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::model::{Credentials, MAX_CONNECTIONS};
use crate::os::native;

/// Descriptors that connections may not use up, since stopping the tree needs some.
const RESERVED_DESCRIPTORS: u64 = 20;

pub struct Listener {
    bound: native::ScopeListener,
    /// After a failed `accept` the socket stays readable, so it is left out of the next `poll`.
    has_failed: bool,
    /// The peers that the system will name only with their first message.
    unnamed: Vec<UnixStream>,
}

impl Listener {
    pub fn bind() -> io::Result<Self> {
        let bound = native::ScopeListener::bind()?;
        bound.socket.set_nonblocking(true)?;
        Ok(Self {
            bound,
            has_failed: false,
            unnamed: Vec::new(),
        })
    }

    pub fn address(&self) -> &str {
        &self.bound.address
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let flags = if self.has_failed {
            PollFlags::empty()
        } else {
            PollFlags::IN
        };
        let unnamed = self.unnamed.iter().map(|it| PollFd::new(it, PollFlags::IN));
        unnamed.chain([PollFd::new(&self.bound.socket, flags)])
    }

    /// Call it after every `poll`, with the results for [`Self::interests`].
    pub fn new_peers(
        &mut self,
        mut ready: impl Iterator<Item = PollFlags>,
        connected: usize,
    ) -> Vec<(UnixStream, Credentials)> {
        let mut is_ready = || ready.next().is_some_and(|flags| !flags.is_empty());
        let connected = connected + self.unnamed.len();
        let mut peers = Vec::from_iter(self.unnamed.extract_if(.., |_| is_ready()));
        match self.accept(is_ready(), connected) {
            Some(stream) if !native::names_peer_at_once() => self.unnamed.push(stream),
            accepted => peers.extend(accepted),
        }
        let name = |stream| {
            let credentials = native::credentials(&stream);
            (stream, credentials)
        };
        peers.into_iter().map(name).collect()
    }

    /// A peer for which there is no room is turned away.
    fn accept(&mut self, is_ready: bool, connected: usize) -> Option<UnixStream> {
        self.has_failed = false;
        let room = is_ready.then(room_for_connections)?;
        let accepted = self.bound.socket.accept();
        self.has_failed = accepted.as_ref().is_err_and(|error| {
            !matches!(
                error.kind(),
                io::ErrorKind::WouldBlock | io::ErrorKind::ConnectionAborted
            )
        });
        accepted
            .ok()
            .filter(|_| connected < room)
            .map(|(stream, _)| stream)
    }
}

/// The root has its own copy of the limit on descriptors by now, so the keeper may raise this one.
fn room_for_connections() -> usize {
    let wanted = MAX_CONNECTIONS as u64 + RESERVED_DESCRIPTORS;
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < wanted) {
        let current = Some(wanted.min(limit.maximum.unwrap_or(wanted)));
        let raised = Rlimit { current, ..limit };
        limit = setrlimit(Resource::Nofile, raised).map_or(limit, |()| raised);
    }
    let usable = limit.current.unwrap_or(wanted).min(wanted);
    usable.saturating_sub(RESERVED_DESCRIPTORS) as usize
}
