//! The keeper's one place to sleep, and its lines to the owner and to the scope clients.

use std::io;
use std::os::windows::io::AsHandle;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clients::Clients;
use super::completion::{Alarm, Port};
use super::handle::is_signalled;
use super::link::{Lines, Mail};
use super::overlapped::Pipe;
use super::process::ProcessHandle;
use crate::model::{ClientId, Identity, Incoming, KeeperIo};
use crate::os::StreamSource;

/// All that a keeper has before the root is started.
pub struct NativeKeeperIo {
    pub(super) port: Arc<Port>,
    /// The root's, for the library. The `nostray` command's root has the command's own.
    pub(super) streams: Option<[StreamSource; 3]>,
    pub(super) clients: Option<Clients>,
    started: Instant,
    /// Other processes that the tree must not outlive.
    owners: Vec<(ProcessHandle, Option<Alarm>)>,
    input: Option<Pipe>,
    /// What needs no waiting for.
    due: Vec<Incoming>,
    /// It is dropped last, so that all else is closed when the news ends.
    lines: Lines,
}

impl NativeKeeperIo {
    pub(super) fn new(port: Arc<Port>, lines: Lines, streams: Option<[StreamSource; 3]>) -> Self {
        Self {
            port,
            streams,
            clients: None,
            started: Instant::now(),
            owners: Vec::new(),
            input: None,
            due: Vec::new(),
            lines,
        }
    }

    pub(super) fn watch_owner(&mut self, owner: Identity) -> io::Result<()> {
        match ProcessHandle::find(owner, 0)? {
            Some(process) => {
                let alarm = self.port.alarm(process.as_handle());
                self.owners.push((process, alarm));
            }
            None => self.due.push(Incoming::OwnerGone),
        }
        Ok(())
    }

    /// The owner has been sent everything already.
    pub fn finish(self) {}
}

impl KeeperIo for NativeKeeperIo {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&mut self, until: Option<Duration>) -> Vec<Incoming> {
        let mut incoming = std::mem::take(&mut self.due);
        if incoming.is_empty() {
            self.port
                .sleep(until.map(|until| until.saturating_sub(self.now())));
        }
        for mail in self.lines.mail.try_iter() {
            incoming.push(match mail {
                Mail::Order(line, input) => {
                    self.input = input
                        .and_then(|input| Pipe::new(input).ok())
                        .or(self.input.take());
                    Incoming::Order(line)
                }
                Mail::OwnerGone => Incoming::OwnerGone,
            });
        }
        let has_ended = |(owner, _): &mut (ProcessHandle, _)| is_signalled(owner).unwrap_or(false);
        incoming.extend(
            self.owners
                .extract_if(.., has_ended)
                .map(|_| Incoming::OwnerGone),
        );
        if let Some(clients) = &mut self.clients {
            clients.serve(&mut incoming);
        }
        if self.input.as_mut().and_then(Pipe::finish).is_some() {
            incoming.push(Incoming::InputWritten);
        }
        incoming
    }

    fn reply(&mut self, line: &[u8]) {
        // An owner that has left needs none.
        let _ = self.lines.replies.send(line.to_vec());
    }

    fn notify(&mut self, line: &[u8]) {
        self.lines.notify(line);
    }

    fn write_input(&mut self, bytes: Vec<u8>) {
        // The root would read a write of no bytes as the end of its input.
        match self.input.as_mut().filter(|_| !bytes.is_empty()) {
            Some(input) => {
                input.begin_write(bytes);
                input.ring_when_done(&self.port);
            }
            None => self.due.push(Incoming::InputWritten),
        }
    }

    fn close_input(&mut self) {
        self.input = None;
    }

    fn answer(&mut self, client: ClientId, line: &[u8]) {
        if let Some(clients) = &mut self.clients {
            clients.answer(client, line);
        }
    }

    fn hang_up(&mut self, client: ClientId) {
        if let Some(clients) = &mut self.clients {
            clients.hang_up(client);
        }
    }
}
