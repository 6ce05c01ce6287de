//! The socket on which plugins and `nostray stop` reach a keeper.

use std::io;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::model::MAX_CONNECTIONS;
use crate::os::native;

/// Descriptors that connections may not use up, since stopping the tree needs some.
const RESERVED_DESCRIPTORS: u64 = 20;

pub struct Listener {
    bound: native::ScopeListener,
    /// After a failed `accept` the socket stays readable, so it is left out of the next `poll`.
    has_failed: bool,
}

impl Listener {
    pub fn bind() -> io::Result<Self> {
        let bound = native::ScopeListener::bind()?;
        bound.socket.set_nonblocking(true)?;
        Ok(Self {
            bound,
            has_failed: false,
        })
    }

    pub fn address(&self) -> &str {
        &self.bound.address
    }

    pub fn interest(&self) -> PollFd<'_> {
        let flags = if self.has_failed {
            PollFlags::empty()
        } else {
            PollFlags::IN
        };
        PollFd::new(&self.bound.socket, flags)
    }

    /// Call it after every `poll`. A peer for which there is no room is turned away.
    pub fn accept(&mut self, is_ready: bool, connected: usize) -> Option<UnixStream> {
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
