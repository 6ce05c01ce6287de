//! The connections to the named pipe for scopes.

use std::collections::BTreeMap;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::sync::Arc;

use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX};
use windows_sys::Win32::System::Pipes::{GetNamedPipeClientProcessId, PIPE_UNLIMITED_INSTANCES};

use super::completion::Port;
use super::overlapped::{Pipe, create_pipe, new_pipe_name};
use crate::model::{ClientId, Incoming, MAX_CLIENTS, MAX_REQUEST_BYTES};

/// How many clients can connect between two wake-ups. A further one is told that the pipe is busy.
const BACKLOG: usize = 16;

pub struct Clients {
    address: String,
    port: Arc<Port>,
    listening: Vec<Pipe>,
    connected: BTreeMap<ClientId, Client>,
    next_id: ClientId,
}

struct Client {
    pipe: Pipe,
    received: Vec<u8>,
    turn: Turn,
}

/// A client is not read from until it has taken its last answer, which bounds its memory.
#[derive(PartialEq, Eq)]
enum Turn {
    Asking,
    Waiting,
    Answered,
}

impl Clients {
    pub fn listen(port: &Arc<Port>) -> io::Result<Self> {
        let mut clients = Self {
            address: new_pipe_name(),
            port: Arc::clone(port),
            listening: Vec::new(),
            connected: BTreeMap::new(),
            next_id: 0,
        };
        clients.add_listener(FILE_FLAG_FIRST_PIPE_INSTANCE)?;
        clients.fill_backlog();
        Ok(clients)
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    fn add_listener(&mut self, flags: u32) -> io::Result<()> {
        let mode = PIPE_ACCESS_DUPLEX | flags;
        let mut pipe = Pipe::new(create_pipe(&self.address, mode, PIPE_UNLIMITED_INSTANCES)?)?;
        pipe.begin_connect();
        pipe.ring_when_done(&self.port);
        self.listening.push(pipe);
        Ok(())
    }

    /// What fails is tried again at the next wake-up.
    fn fill_backlog(&mut self) {
        while self.listening.len() < BACKLOG && self.add_listener(0).is_ok() {}
    }

    /// Takes at most one request from each client, and the new clients.
    pub fn serve(&mut self, incoming: &mut Vec<Incoming>) {
        self.connected.retain(|&id, client| {
            let news = client.advance(id, &self.port);
            let is_open = news != Some(Incoming::Disconnected(id));
            incoming.extend(news);
            is_open
        });
        let mut knocking = Vec::new();
        for mut pipe in std::mem::take(&mut self.listening) {
            match pipe.finish().map(|result| result.is_ok()) {
                Some(is_connected) => knocking.push((pipe, is_connected)),
                None => self.listening.push(pipe),
            }
        }
        // These come before any is closed: a name with no instance left is anybody's to take.
        self.fill_backlog();
        for (pipe, is_connected) in knocking {
            if is_connected && self.connected.len() < MAX_CLIENTS {
                incoming.push(self.accept(pipe));
            }
        }
    }

    fn accept(&mut self, mut pipe: Pipe) -> Incoming {
        let (client, mut pid) = (self.next_id, 0);
        self.next_id += 1;
        // SAFETY: the handle is open, and the pointer is to a local.
        let is_known =
            unsafe { GetNamedPipeClientProcessId(pipe.as_handle().as_raw_handle(), &mut pid) } != 0;
        pipe.begin_read();
        pipe.ring_when_done(&self.port);
        let (received, turn) = (Vec::new(), Turn::Asking);
        self.connected.insert(
            client,
            Client {
                pipe,
                received,
                turn,
            },
        );
        Incoming::Connected {
            client,
            pid: is_known.then_some(pid),
        }
    }

    pub fn answer(&mut self, client: ClientId, line: &[u8]) {
        if let Some(client) = self.connected.get_mut(&client) {
            client.turn = Turn::Answered;
            client.pipe.begin_write([line, b"\n"].concat());
            client.pipe.ring_when_done(&self.port);
        }
    }

    /// The client can still read an answer that is in the pipe.
    pub fn hang_up(&mut self, client: ClientId) {
        self.connected.remove(&client);
    }
}

impl Client {
    fn advance(&mut self, client: ClientId, port: &Arc<Port>) -> Option<Incoming> {
        match self.pipe.finish()? {
            Ok(bytes) if self.turn == Turn::Asking => self.received.extend(bytes),
            Ok(_) => {}
            Err(_) => return Some(Incoming::Disconnected(client)),
        }
        let end = self.received.iter().position(|&byte| byte == b'\n');
        self.turn = Turn::Waiting;
        if end.unwrap_or(self.received.len()) > MAX_REQUEST_BYTES {
            return Some(Incoming::Oversized(client));
        }
        let Some(end) = end else {
            self.turn = Turn::Asking;
            self.pipe.begin_read();
            self.pipe.ring_when_done(port);
            return None;
        };
        let line = self.received.drain(..=end).take(end).collect();
        Some(Incoming::Request { client, line })
    }
}
