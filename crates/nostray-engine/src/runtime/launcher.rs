//! The launcher's side of the protocol, for the command and the library alike.

use crate::os::{Channel, KeeperConnection};
use crate::protocol::control::Request;
use crate::protocol::launcher::{Answer, Event};
use crate::protocol::{LineBuffer, decode, encode_request};

/// The id of a request whose answer nobody waits for.
pub const UNAWAITED: u64 = 0;

/// A keeper that cannot be reached has ended, and reading the connection will show how.
pub fn send(connection: &KeeperConnection, id: u64, request: &Request, input: Option<Channel>) {
    let _ = connection.send(&encode_request(id, request), input);
}

/// What the keeper has sent, and has not been taken yet.
#[derive(Default)]
pub struct Inbox {
    lines: LineBuffer,
    pub events: Vec<Event>,
    pub answers: Vec<Answer>,
    /// The keeper has closed the connection.
    pub has_ended: bool,
}

impl Inbox {
    /// Reads all that has arrived, without waiting.
    pub fn fill(&mut self, connection: &KeeperConnection) {
        let mut bytes = Vec::new();
        self.has_ended |= !connection.read(&mut bytes);
        self.lines.push(&bytes);
        while let Some(line) = self.lines.pop() {
            match decode(&line) {
                Ok(event) => self.events.push(event),
                Err(_) => self
                    .answers
                    .extend(decode(&line).ok().filter(|it: &Answer| it.id != UNAWAITED)),
            }
        }
    }
}
