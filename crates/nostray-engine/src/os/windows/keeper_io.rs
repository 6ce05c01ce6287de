//! The keeper's one place to sleep, and its connections.

use std::collections::BTreeMap;
use std::io;
use std::os::windows::io::AsHandle;
use std::sync::Arc;
use std::time::{Duration, Instant};

use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;

use super::completion::{Alarm, Port};
use super::dial::open_pipe;
use super::handle::is_signalled;
use super::hangup::HangupWatch;
use super::keeper_connection::{KeeperEnd, Message};
use super::listener::Listener;
use super::overlapped::Pipe;
use super::process::ProcessHandle;
use crate::model::{
    CONTROL_HOST, ConnectionId, Identity, Interest, KeeperIo, LAUNCHER, MAX_CONNECTIONS, Wakeup,
};
use crate::os::StreamSource;

pub struct NativeKeeperIo {
    pub(super) port: Arc<Port>,
    /// The root's streams, for the library. The `nostray` command's root has the command's own.
    pub(super) streams: Option<[StreamSource; 3]>,
    listener: Option<Listener>,
    started: Instant,
    other_owners: Vec<(ProcessHandle, Option<Alarm>)>,
    pub(super) stdin_owner: Option<HangupWatch>,
    pipes: BTreeMap<ConnectionId, Duplex>,
    last_id: ConnectionId,
    input: Option<Pipe>,
    /// What the next `wait` returns without sleeping.
    due: Vec<Wakeup>,
    /// It is dropped last, so that all else is closed when the launcher sees its connection end.
    launcher: KeeperEnd,
}

/// Two handles to one pipe, since each can have one operation under way.
struct Duplex {
    reader: Pipe,
    writer: Pipe,
    has_ended: bool,
}

impl NativeKeeperIo {
    pub(super) fn new(
        port: Arc<Port>,
        launcher: KeeperEnd,
        streams: Option<[StreamSource; 3]>,
    ) -> Self {
        Self {
            port,
            streams,
            listener: None,
            started: Instant::now(),
            other_owners: Vec::new(),
            stdin_owner: None,
            pipes: BTreeMap::new(),
            last_id: CONTROL_HOST,
            input: None,
            due: Vec::new(),
            launcher,
        }
    }

    pub(super) fn watch_owner(&mut self, owner: Identity) -> io::Result<()> {
        match ProcessHandle::find(owner, 0)? {
            Some(process) => {
                let alarm = self.port.alarm(process.as_handle());
                self.other_owners.push((process, alarm));
            }
            None => self.due.push(Wakeup::OwnerGone),
        }
        Ok(())
    }

    /// Begins to accept connections, unless it has already, and returns the address.
    pub fn listen(&mut self) -> Option<&str> {
        self.listener = self
            .listener
            .take()
            .or_else(|| Listener::bind(&self.port).ok());
        self.listener.as_ref().map(Listener::address)
    }

    pub fn connect_to_host(&mut self, address: &str) -> io::Result<()> {
        let pipe = open_pipe(address, FILE_FLAG_OVERLAPPED)?;
        self.add(CONTROL_HOST, Pipe::new(pipe.into())?)
    }

    fn add(&mut self, id: ConnectionId, reader: Pipe) -> io::Result<()> {
        let writer = Pipe::new(reader.as_handle().try_clone_to_owned()?)?;
        self.pipes.insert(
            id,
            Duplex {
                reader,
                writer,
                has_ended: false,
            },
        );
        Ok(())
    }
}

impl KeeperIo for NativeKeeperIo {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&mut self, interests: &[Interest], until: Option<Duration>) -> Vec<Wakeup> {
        for interest in interests.iter().filter(|interest| interest.reads) {
            let pipe = self.pipes.get_mut(&interest.connection);
            if let Some(pipe) = pipe.filter(|pipe| pipe.reader.is_idle() && !pipe.has_ended) {
                pipe.reader.begin_read();
                pipe.reader.ring_when_done(&self.port);
            }
        }
        let mut wakeups = std::mem::take(&mut self.due);
        if wakeups.is_empty() {
            self.port
                .sleep(until.map(|until| until.saturating_sub(self.now())));
        }
        for message in self.launcher.messages.try_iter() {
            wakeups.push(match message {
                Message::Bytes(bytes, input) => {
                    self.input = input
                        .and_then(|input| Pipe::new(input).ok())
                        .or(self.input.take());
                    Wakeup::Received(LAUNCHER, bytes)
                }
                Message::End => Wakeup::Ended(LAUNCHER),
            });
        }
        let has_ended = |(owner, _): &mut (ProcessHandle, _)| is_signalled(owner).unwrap_or(false);
        wakeups.extend(
            self.other_owners
                .extract_if(.., has_ended)
                .map(|_| Wakeup::OwnerGone),
        );
        let ended_input = self.stdin_owner.take_if(|watch| watch.has_hung_up());
        wakeups.extend(ended_input.map(|_| Wakeup::OwnerGone));
        for (&id, pipe) in &mut self.pipes {
            let read = pipe.reader.finish();
            pipe.has_ended |= matches!(read, Some(Err(_)));
            wakeups.extend(read.map(|read| {
                read.map_or(Wakeup::Ended(id), |bytes| {
                    Wakeup::Received(id, bytes.to_vec())
                })
            }));
        }
        for (pipe, credentials) in self
            .listener
            .as_mut()
            .map(Listener::accept)
            .unwrap_or_default()
        {
            self.last_id += 1;
            if self.pipes.len() < MAX_CONNECTIONS && self.add(self.last_id, pipe).is_ok() {
                wakeups.push(Wakeup::Accepted(self.last_id, credentials));
            }
        }
        if self.input.as_mut().and_then(Pipe::finish).is_some() {
            wakeups.push(Wakeup::InputWritten);
        }
        wakeups
    }

    /// Bytes count as written only once they are in the pipe, since closing it cancels a write.
    fn write(&mut self, id: ConnectionId, bytes: &[u8]) -> usize {
        if id == LAUNCHER {
            self.launcher.write(bytes);
        }
        let Some(Duplex { writer, .. }) = self.pipes.get_mut(&id) else {
            return bytes.len();
        };
        let is_new = writer.is_idle();
        if is_new {
            writer.begin_write(bytes.to_vec());
        }
        let written = writer
            .finish()
            .map(|written| written.map_or(bytes.len(), <[u8]>::len));
        if is_new && written.is_none() {
            writer.ring_when_done(&self.port);
        }
        written.unwrap_or(0)
    }

    fn close(&mut self, id: ConnectionId) {
        self.pipes.remove(&id);
    }

    fn write_input(&mut self, bytes: Vec<u8>) {
        // The root would read a write of no bytes as the end of its input.
        match self.input.as_mut().filter(|_| !bytes.is_empty()) {
            Some(input) => {
                input.begin_write(bytes);
                input.ring_when_done(&self.port);
            }
            None => self.due.push(Wakeup::InputWritten),
        }
    }

    fn close_input(&mut self) {
        self.input = None;
    }
}
