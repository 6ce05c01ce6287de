//! The connections to the socket for scopes.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::wire::Wire;
use crate::model::{ClientId, Incoming, MAX_CLIENTS, MAX_REQUEST_BYTES};
use crate::os::native;

/// Descriptors that clients may not use up, since stopping the tree needs some.
const RESERVED_DESCRIPTORS: u64 = 20;

pub struct Clients {
    listener: native::ScopeListener,
    connected: BTreeMap<ClientId, Client>,
    next_id: ClientId,
    /// After a failed `accept` the listener stays readable, so it rests until the next wake-up.
    resting: bool,
}

struct Client {
    wire: Wire,
    awaits_answer: bool,
}

impl Client {
    /// A client gets no further turn until it has taken its last answer, which bounds its memory.
    fn has_turn(&self) -> bool {
        !self.awaits_answer && !self.wire.has_unsent()
    }
}

impl Clients {
    pub fn listen() -> io::Result<Self> {
        let listener = native::ScopeListener::bind()?;
        listener.socket.set_nonblocking(true)?;
        Ok(Self {
            listener,
            connected: BTreeMap::new(),
            next_id: 0,
            resting: false,
        })
    }

    pub fn address(&self) -> &str {
        &self.listener.address
    }

    pub fn descriptor(&self) -> RawFd {
        self.listener.socket.as_raw_fd()
    }

    /// The listener, then each client; `serve` takes their events in this order.
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let accepting = if self.resting {
            PollFlags::empty()
        } else {
            PollFlags::IN
        };
        let clients = self
            .connected
            .values()
            .map(|client| client.wire.interest(client.has_turn()));
        [PollFd::new(&self.listener.socket, accepting)]
            .into_iter()
            .chain(clients)
    }

    pub fn has_request_waiting(&self) -> bool {
        self.connected
            .values()
            .any(|client| client.has_turn() && client.wire.has_line())
    }

    /// Takes at most one request from each client, and one new client.
    pub fn serve(&mut self, mut ready: impl Iterator<Item = bool>, incoming: &mut Vec<Incoming>) {
        let is_knocking = ready.next() == Some(true);
        self.connected.retain(|&client, state| {
            if ready.next() == Some(true) {
                state.wire.flush();
                if !state.has_turn() || !state.wire.has_line() {
                    state.wire.receive();
                }
            }
            if state.has_turn() && state.wire.line_length() > MAX_REQUEST_BYTES {
                state.awaits_answer = true;
                incoming.push(Incoming::Oversized(client));
            } else if state.has_turn()
                && let Some(line) = state.wire.take_line()
            {
                state.awaits_answer = true;
                incoming.push(Incoming::Request { client, line });
            } else if state.wire.is_closed() {
                incoming.push(Incoming::Disconnected(client));
                return false;
            }
            true
        });
        self.resting = false;
        if is_knocking {
            incoming.extend(self.accept());
        }
    }

    fn accept(&mut self) -> Option<Incoming> {
        let room = self.room();
        let accepted = self.listener.socket.accept();
        self.resting = accepted.as_ref().is_err_and(|error| {
            !matches!(
                error.kind(),
                io::ErrorKind::WouldBlock | io::ErrorKind::ConnectionAborted
            )
        });
        let (stream, _) = accepted.ok().filter(|_| self.connected.len() < room)?;
        let (client, pid) = (self.next_id, native::peer_pid(&stream));
        self.next_id += 1;
        self.connected.insert(
            client,
            Client {
                wire: Wire::new(stream),
                awaits_answer: false,
            },
        );
        Some(Incoming::Connected { client, pid })
    }

    /// How many clients fit. The root has its own limit by now, so the keeper may raise this one.
    fn room(&self) -> usize {
        let wanted = MAX_CLIENTS as u64 + RESERVED_DESCRIPTORS;
        let mut limit = getrlimit(Resource::Nofile);
        if limit.current.is_some_and(|current| current < wanted) {
            let raised = Rlimit {
                current: Some(wanted.min(limit.maximum.unwrap_or(wanted))),
                ..limit
            };
            limit = setrlimit(Resource::Nofile, raised).map_or(limit, |()| raised);
        }
        limit
            .current
            .unwrap_or(wanted)
            .min(wanted)
            .saturating_sub(RESERVED_DESCRIPTORS) as usize
    }

    pub fn answer(&mut self, client: ClientId, line: &[u8]) {
        if let Some(client) = self.connected.get_mut(&client) {
            client.awaits_answer = false;
            client.wire.send(line);
        }
    }

    pub fn hang_up(&mut self, client: ClientId) {
        self.connected.remove(&client);
    }
}
