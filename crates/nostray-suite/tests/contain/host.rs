//! A client of the control protocol that shares no code with the product.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use nostray_suite::{Guard, Running, TestDir, budget, wait_until};
use serde_json::{Value, json};

/// Where the guard is told to connect to.
pub const CONTROL: &str = "--control host.sock";

pub struct Peer {
    pub stream: UnixStream,
    lines: BufReader<UnixStream>,
    /// Every message in either direction, apart from those written to `stream` directly.
    pub traffic: Vec<Value>,
}

impl Peer {
    pub fn new(stream: UnixStream) -> Self {
        stream.set_nonblocking(false).unwrap();
        // On macOS this fails if the guard has already closed its end.
        let _ = stream.set_read_timeout(Some(budget()));
        Self {
            lines: BufReader::new(stream.try_clone().unwrap()),
            stream,
            traffic: Vec::new(),
        }
    }

    /// Starts a guard that has the option [`CONTROL`], and becomes its owner.
    pub fn owning<'a>(dir: &TestDir, guard: Guard<'a>) -> (Self, Running<'a>) {
        let listener = UnixListener::bind(dir.path("host.sock")).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (guard, mut accepted) = (guard.start(), None);
        wait_until("the guard connects", || {
            accepted = listener.accept().ok();
            accepted.is_some()
        });
        (Self::new(accepted.unwrap().0), guard)
    }

    /// `None` once the guard has closed the connection.
    #[track_caller]
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        match self.lines.read_line(&mut line) {
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => return None,
            read if *read.as_ref().expect("the guard speaks") == 0 => return None,
            _ => self.traffic.push(serde_json::from_str(&line).unwrap()),
        }
        self.traffic.last().cloned()
    }

    /// The first message, received so far or yet to come, that has this value under this key.
    #[track_caller]
    fn message_with(&mut self, key: &str, value: Value) -> Value {
        loop {
            let mut received = self.traffic.iter().filter(|it| it.get("op").is_none());
            match received.find(|it| it[key] == value) {
                Some(message) => return message.clone(),
                None => self.receive().expect("the connection is open"),
            };
        }
    }

    #[track_caller]
    pub fn event(&mut self, name: &str) -> Value {
        self.message_with("event", name.into())
    }

    /// Sends a request with a new id, and returns its answer.
    #[track_caller]
    pub fn ask(&mut self, mut request: Value) -> Value {
        let id = json!(self.traffic.len());
        (request["v"], request["id"]) = (1.into(), id.clone());
        writeln!(self.stream, "{request}").unwrap();
        self.traffic.push(request);
        self.message_with("id", id)
    }

    #[track_caller]
    pub fn state(&mut self) -> Value {
        self.ask(json!({ "op": "status" }))["state"].clone()
    }
}
