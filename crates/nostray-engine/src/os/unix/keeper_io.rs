//! The keeper's one place to sleep: a `poll` over the owner, the tree and the scope clients.

use std::cell::{LazyCell, OnceCell};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use super::clients::Clients;
use super::signals::Inherited;
use super::wire::Wire;
use super::{kill, parent_pid, poll};
use crate::model::{ClientId, Identity, Incoming, KeeperIo, Signal};
use crate::os::native::ExitWatch;

/// All that a keeper has before the root is started.
pub struct NativeKeeperIo {
    pub(super) inherited: Inherited,
    /// The keeper is a fork of the `nostray` command, and writes its report.
    pub(super) is_command: bool,
    pub(super) wake_fd: Option<Arc<OwnedFd>>,
    pub(super) clients: Option<Clients>,
    /// Read when first needed, so that the root need not wait for the clock to be paged in.
    started: LazyCell<Instant>,
    /// `None` once it has ended.
    owner: Option<Owner>,
    second_owner: Option<ExitWatch>,
    input: Option<OwnedFd>,
    unwritten_input: Option<Vec<u8>>,
}

struct Owner {
    pid: u32,
    /// A forked child of the owner may hold the lifeline open, so the process is watched too.
    watch: OnceCell<ExitWatch>,
    lifeline: Wire,
    news: Wire,
}

impl Owner {
    /// Set up when first needed, so that the root need not wait for it. An owner that has ended
    /// by then is noticed all the same.
    fn watch(&self) -> &ExitWatch {
        self.watch.get_or_init(|| ExitWatch::of_parent(self.pid))
    }
}

impl NativeKeeperIo {
    pub(super) fn new(
        owner: u32,
        lifeline: UnixStream,
        news: UnixStream,
        inherited: Inherited,
    ) -> Self {
        let (lifeline, news) = (Wire::new(lifeline), Wire::new(news));
        Self {
            inherited,
            is_command: false,
            wake_fd: None,
            clients: None,
            started: LazyCell::new(Instant::now),
            owner: Some(Owner {
                pid: owner,
                watch: OnceCell::new(),
                lifeline,
                news,
            }),
            second_owner: None,
            input: None,
            unwritten_input: None,
        }
    }

    pub(super) fn watch_second_owner(&mut self, owner: Identity) {
        self.second_owner = Some(ExitWatch::of(owner));
    }

    fn watches(&self) -> impl Iterator<Item = &ExitWatch> {
        self.owner
            .iter()
            .map(Owner::watch)
            .chain(&self.second_owner)
    }

    pub(super) fn descriptors(&self) -> Vec<RawFd> {
        let wires = self
            .owner
            .iter()
            .flat_map(|owner| [&owner.lifeline, &owner.news]);
        let watches = self
            .watches()
            .filter_map(ExitWatch::descriptor)
            .map(|fd| fd.as_raw_fd());
        let listener = self.clients.as_ref().map(Clients::descriptor);
        wires
            .map(|wire| wire.stream.as_raw_fd())
            .chain(watches)
            .chain(listener)
            .collect()
    }

    /// Waits until the owner has been sent everything, or has ended.
    pub fn finish(mut self) {
        (self.wake_fd, self.clients, self.input, self.unwritten_input) = (None, None, None, None);
        while self
            .owner
            .as_ref()
            .is_some_and(|owner| owner.news.has_unsent() || owner.lifeline.has_unsent())
        {
            // The timeout stands in for the bell, which some watches need.
            self.wait(Some(self.now() + Duration::from_secs(1)));
        }
        if let Some(owner) = &self.owner {
            let _ = (owner.lifeline.shut_down(), owner.news.shut_down());
        }
    }

    /// Which descriptors are ready, in the order in which `wait` takes them.
    fn sleep(&self, until: Option<Duration>) -> Vec<bool> {
        let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
        let mut fds = Vec::with_capacity(8);
        fds.extend(
            self.watches()
                .filter_map(ExitWatch::descriptor)
                .map(readable),
        );
        if let Some(owner) = &self.owner {
            fds.extend([owner.lifeline.interest(true), owner.news.interest(false)]);
        }
        fds.extend(self.clients.iter().flat_map(Clients::interests));
        let input = self
            .input
            .as_ref()
            .filter(|_| self.unwritten_input.is_some());
        fds.extend(input.map(|input| PollFd::new(input, PollFlags::OUT)));
        fds.extend(
            self.wake_fd
                .as_ref()
                .map(|wake_fd| PollFd::new(wake_fd, PollFlags::IN)),
        );

        let has_work = self
            .clients
            .as_ref()
            .is_some_and(Clients::has_request_waiting)
            || (self.unwritten_input.is_some() && input.is_none());
        let timeouts = self.watches().filter_map(ExitWatch::poll_interval);
        let timeout = timeouts
            .chain(until.map(|until| until.saturating_sub(self.now())))
            .chain(has_work.then_some(Duration::ZERO))
            .min();
        if poll(&mut fds, timeout).is_err() {
            // Only a lack of memory makes it fail; the tree still needs its keeper.
            std::thread::sleep(Duration::from_millis(10));
        }
        fds.iter().map(|fd| !fd.revents().is_empty()).collect()
    }

    fn take_orders(&mut self) -> Vec<Incoming> {
        let Some(Owner { lifeline, .. }) = &mut self.owner else {
            return Vec::new();
        };
        lifeline.flush();
        self.input = lifeline.receive().or(self.input.take());
        Vec::from_iter(std::iter::from_fn(|| lifeline.take_line()).map(Incoming::Order))
    }

    /// Returns whether the write is over.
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

    fn wait(&mut self, until: Option<Duration>) -> Vec<Incoming> {
        // The first order, which starts the root, has usually come already.
        if self
            .owner
            .as_ref()
            .is_some_and(|owner| owner.watch.get().is_none())
        {
            let orders = self.take_orders();
            if !orders.is_empty() {
                return orders;
            }
        }
        let mut ready = self.sleep(until).into_iter();
        let mut has_ended = |watch: &ExitWatch| {
            watch.has_ended(watch.descriptor().is_some() && ready.next() == Some(true))
        };
        let owner_ended = self
            .owner
            .as_ref()
            .is_some_and(|owner| has_ended(owner.watch()));
        let second_ended = self
            .second_owner
            .take_if(|watch| has_ended(watch))
            .is_some();

        let mut incoming = Vec::new();
        if self.owner.is_some() && ready.next() == Some(true) {
            incoming = self.take_orders();
        }
        if let Some(owner) = &mut self.owner
            && ready.next() == Some(true)
        {
            owner.news.flush();
            owner.news.receive();
        }
        let is_gone =
            |owner: &mut Owner| owner_ended || owner.lifeline.is_closed() || owner.news.is_closed();
        if self.owner.take_if(is_gone).is_some() || second_ended {
            incoming.push(Incoming::OwnerGone);
        }
        if let Some(clients) = &mut self.clients {
            clients.serve(ready, &mut incoming);
        }
        if self.continue_writing() {
            incoming.push(Incoming::InputWritten);
        }
        incoming
    }

    fn reply(&mut self, line: &[u8]) {
        if let Some(owner) = &mut self.owner {
            owner.lifeline.send(line);
        }
    }

    fn notify(&mut self, line: &[u8]) {
        if let Some(owner) = &mut self.owner {
            owner.news.send(line);
        }
    }

    fn resume_owner(&mut self) {
        // While the owner is our parent, its pid is its own.
        if let Some(owner) = self
            .owner
            .as_ref()
            .filter(|owner| parent_pid() == Some(owner.pid))
        {
            let _ = kill(owner.pid, Signal::Continue);
        }
    }

    fn write_input(&mut self, bytes: Vec<u8>) {
        self.input = self
            .input
            .take()
            .filter(|input| rustix::io::ioctl_fionbio(input, true).is_ok());
        self.unwritten_input = Some(bytes);
    }

    fn close_input(&mut self) {
        (self.input, self.unwritten_input) = (None, None);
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
