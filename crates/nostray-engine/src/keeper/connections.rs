//! The keeper's connections: their roles, the framing of their lines, and back-pressure.
//!
//! Nothing here blocks. What a peer has not read stays in a buffer, and the peer's next request is
//! not taken until that buffer is empty. So a slow peer costs a bounded amount of memory, and no time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::model::{ConnectionId, Credentials, Interest, KeeperIo, LAUNCHER, Wakeup};
use crate::protocol::{LineBuffer, encode, refusal};

/// The longest request from any peer but the launcher.
pub const MAX_REQUEST_BYTES: usize = 64 * 1024;

/// How many requests a peer that uses the control protocol may have waiting for their answers.
const MAX_UNANSWERED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The tree is stopped when this connection ends.
    Owner,
    /// It may use scopes. Its requests are answered one at a time, and so in order.
    Member {
        is_same_user: bool,
    },
    SameUser,
}

/// Where the answer to one request goes.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplyTo {
    pub connection: ConnectionId,
    pub id: Value,
}

#[derive(Debug)]
pub enum Incoming {
    /// The peer has the role [`Role::SameUser`] until it is given another, or dismissed.
    Connected(ConnectionId, Credentials),
    /// It must be answered exactly once.
    Request(ConnectionId, Vec<u8>),
    /// The peer will ask no more.
    Disconnected(ConnectionId, Role),
    OwnerGone,
    InputWritten,
}

pub struct Connections<'a> {
    pub io: &'a mut dyn KeeperIo,
    open: BTreeMap<ConnectionId, Connection>,
}

struct Connection {
    role: Role,
    received: LineBuffer,
    unsent: Vec<u8>,
    unanswered: usize,
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Open,
    /// The peer has closed its end, and some of its requests may still be in the buffer.
    Ended,
    /// [`Incoming::Disconnected`] has been reported. The connection lasts until its answers are out.
    Reported,
}

impl Connection {
    /// The launcher always has its turn. It may be blocked in sending a long request, and then
    /// reads nothing until the keeper has taken that.
    fn has_turn(&self, id: ConnectionId) -> bool {
        let most = if matches!(self.role, Role::Member { .. }) {
            1
        } else {
            MAX_UNANSWERED
        };
        id == LAUNCHER || (self.unsent.is_empty() && self.unanswered < most)
    }

    fn flush(&mut self, id: ConnectionId, io: &mut dyn KeeperIo) {
        while !self.unsent.is_empty()
            && let written @ 1.. = io.write(id, &self.unsent)
        {
            self.unsent.drain(..written);
        }
    }
}

impl<'a> Connections<'a> {
    pub fn new(io: &'a mut dyn KeeperIo, owners: &[ConnectionId]) -> Self {
        let mut connections = Self {
            io,
            open: BTreeMap::new(),
        };
        owners
            .iter()
            .for_each(|&id| connections.add(id, Role::Owner));
        connections
    }

    fn add(&mut self, id: ConnectionId, role: Role) {
        let (received, unsent) = Default::default();
        self.open.insert(
            id,
            Connection {
                role,
                received,
                unsent,
                unanswered: 0,
                input: Input::Open,
            },
        );
    }

    pub fn now(&self) -> Duration {
        self.io.now()
    }

    pub fn role(&self, id: ConnectionId) -> Option<Role> {
        self.open.get(&id).map(|connection| connection.role)
    }

    pub fn set_role(&mut self, id: ConnectionId, role: Role) {
        self.open
            .entry(id)
            .and_modify(|connection| connection.role = role);
    }

    pub fn peers(&self) -> impl Iterator<Item = (ConnectionId, Role)> {
        self.open
            .iter()
            .map(|(&id, connection)| (id, connection.role))
    }

    /// Whether this peer may yet ask something.
    pub fn is_talking(&self, id: ConnectionId) -> bool {
        self.open
            .get(&id)
            .is_some_and(|connection| connection.input != Input::Reported)
    }

    pub fn has_unsent(&self, id: ConnectionId) -> bool {
        self.open
            .get(&id)
            .is_some_and(|connection| !connection.unsent.is_empty())
    }

    /// Sleeps until there is something to do, or `until`. So that no peer can starve the others,
    /// it returns at most one request from each, apart from the launcher.
    pub fn wait(&mut self, until: Option<Duration>) -> Vec<Incoming> {
        let has_work = self
            .open
            .iter()
            .any(|(&id, it)| match it.received.has_line() {
                true => it.has_turn(id),
                false => it.input == Input::Ended,
            });
        let interest = |(&id, it): (&ConnectionId, &Connection)| Interest {
            connection: id,
            reads: it.input == Input::Open && it.has_turn(id) && !it.received.has_line(),
            writes: !it.unsent.is_empty(),
        };
        let interests = Vec::from_iter(self.open.iter().map(interest));
        let mut incoming = Vec::new();
        for wakeup in self
            .io
            .wait(&interests, has_work.then_some(Duration::ZERO).or(until))
        {
            incoming.extend(self.note(wakeup));
        }
        for id in Vec::from_iter(self.open.keys().copied()) {
            self.advance(id, &mut incoming);
        }
        incoming
    }

    fn note(&mut self, wakeup: Wakeup) -> Option<Incoming> {
        let is_open = |connection: &&mut Connection| connection.input == Input::Open;
        match wakeup {
            Wakeup::Accepted(id, credentials) => {
                self.add(id, Role::SameUser);
                return Some(Incoming::Connected(id, credentials));
            }
            Wakeup::Received(id, bytes) => self
                .open
                .get_mut(&id)
                .filter(is_open)?
                .received
                .push(&bytes),
            Wakeup::Ended(id) => self.open.get_mut(&id).filter(is_open)?.input = Input::Ended,
            Wakeup::OwnerGone => return Some(Incoming::OwnerGone),
            Wakeup::InputWritten => return Some(Incoming::InputWritten),
        }
        None
    }

    fn advance(&mut self, id: ConnectionId, incoming: &mut Vec<Incoming>) {
        let Some(connection) = self.open.get_mut(&id) else {
            return;
        };
        connection.flush(id, self.io);
        if id != LAUNCHER
            && connection.has_turn(id)
            && connection.received.line_length() > MAX_REQUEST_BYTES
        {
            let cause = format!("a request may have {MAX_REQUEST_BYTES} bytes at most");
            // Closing an owner's connection would stop the tree.
            if connection.role == Role::Owner {
                connection.received.skip_line();
                return self.send(id, &refusal(&cause));
            }
            incoming.push(Incoming::Disconnected(id, connection.role));
            return self.dismiss(id, &cause);
        }
        while connection.has_turn(id)
            && let Some(line) = connection.received.pop()
        {
            connection.unanswered += 1;
            incoming.push(Incoming::Request(id, line));
            if id != LAUNCHER {
                return;
            }
        }
        // An owner's end must stop the tree even if requests are stuck behind unanswered ones.
        let is_done = !connection.received.has_line() || connection.role == Role::Owner;
        if connection.input == Input::Ended && is_done {
            (connection.input, connection.received) = (Input::Reported, LineBuffer::default());
            incoming.push(Incoming::Disconnected(id, connection.role));
        }
        // An owner that has only stopped sending still gets the events.
        let is_served = connection.role != Role::Owner
            && connection.unanswered == 0
            && connection.unsent.is_empty();
        if connection.input == Input::Reported && is_served {
            self.close(id);
        }
    }

    /// Sends a line that answers no request.
    pub fn send(&mut self, id: ConnectionId, message: &impl Serialize) {
        if let Some(connection) = self.open.get_mut(&id) {
            connection.unsent.extend(encode(message));
            connection.unsent.push(b'\n');
            connection.flush(id, self.io);
        }
    }

    /// `answer` must be an object. It gets the request's `id`, if that had one.
    pub fn answer(&mut self, to: &ReplyTo, mut answer: Value) {
        if !to.id.is_null() {
            answer["id"] = to.id.clone();
        }
        self.send(to.connection, &answer);
        (self.open.entry(to.connection))
            .and_modify(|it| it.unanswered = it.unanswered.saturating_sub(1));
    }

    /// Tells a peer why, and closes its connection.
    pub fn dismiss(&mut self, id: ConnectionId, cause: &str) {
        self.send(id, &refusal(cause));
        self.close(id);
    }

    fn close(&mut self, id: ConnectionId) {
        self.open.remove(&id);
        self.io.close(id);
    }

    /// Waits until every owner has been sent everything, or has gone.
    pub fn flush_owners(&mut self) {
        while self
            .open
            .values()
            .any(|it| it.role == Role::Owner && !it.unsent.is_empty())
        {
            self.wait(None);
        }
    }
}
