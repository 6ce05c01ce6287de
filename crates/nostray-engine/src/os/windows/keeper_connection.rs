//! Starts the keeper's thread, and connects the launcher to it through memory.

use std::os::windows::io::{AsHandle, BorrowedHandle};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use super::completion::Port;
use super::handle::{Event, wait_any};
use super::{Channel, NativeKeeperIo, SignalForwarder};
use crate::model::{Identity, KEEPER_NAME};
use crate::os::{SingleThreaded, StreamSource, lock};

/// Defines `static $name: KeeperEntry`, with which a keeper's thread runs `$serve`.
macro_rules! keeper_entry {
    ($visibility:vis $name:ident = $serve:path) => {
        $visibility static $name: $crate::os::KeeperEntry = $crate::os::KeeperEntry($serve);
    };
}
pub(crate) use keeper_entry;

pub struct KeeperEntry(pub fn(NativeKeeperIo));

/// The library's keeper is a thread here, so no process is started to be one.
pub fn is_launched_keeper() -> bool {
    false
}

/// Starts a keeper for the library. The root's standard streams will be `streams`.
pub fn launch_keeper(
    entry: &KeeperEntry,
    streams: [StreamSource; 3],
) -> io::Result<KeeperConnection> {
    KeeperConnection::start(Some(streams), entry.0)
}

/// Starts a keeper for the `nostray` command.
pub fn split_keeper(
    _: SingleThreaded,
    _: &SignalForwarder,
    keep: impl FnOnce(NativeKeeperIo) + Send + 'static,
) -> io::Result<KeeperConnection> {
    KeeperConnection::start(None, keep)
}

/// What the launcher sends.
pub(super) enum Message {
    Bytes(Vec<u8>, Option<Channel>),
    End,
}

/// The keeper's end. Dropping it ends the connection, even in a panic.
pub(super) struct KeeperEnd {
    pub messages: Receiver<Message>,
    inbox: Arc<Inbox>,
}

impl KeeperEnd {
    pub fn write(&self, bytes: &[u8]) {
        self.inbox.change(|state| state.unread.extend(bytes));
    }
}

impl Drop for KeeperEnd {
    fn drop(&mut self) {
        self.inbox.change(|state| state.has_ended = true);
    }
}

struct Inbox {
    state: Mutex<InboxState>,
    /// Set while there are unread bytes, and for good at their end, so that no waiter can miss that.
    is_ready: Event,
}

#[derive(Default)]
struct InboxState {
    unread: Vec<u8>,
    has_ended: bool,
    tasks: Vec<Waker>,
}

impl Inbox {
    fn change(&self, change: impl FnOnce(&mut InboxState)) {
        let mut state = lock(&self.state);
        change(&mut state);
        self.is_ready.set();
        let tasks = mem::take(&mut state.tasks);
        drop(state);
        tasks.into_iter().for_each(Waker::wake);
    }
}

pub struct KeeperConnection {
    port: Arc<Port>,
    messages: Sender<Message>,
    inbox: Arc<Inbox>,
    keeper: Mutex<Option<JoinHandle<()>>>,
}

impl KeeperConnection {
    fn start(
        streams: Option<[StreamSource; 3]>,
        keep: impl FnOnce(NativeKeeperIo) + Send + 'static,
    ) -> io::Result<Self> {
        let port = Port::new()?;
        let (messages, keepers_messages) = mpsc::channel();
        let inbox = Arc::new(Inbox {
            state: Mutex::default(),
            is_ready: Event::new()?,
        });
        let keepers_end = KeeperEnd {
            messages: keepers_messages,
            inbox: Arc::clone(&inbox),
        };
        let keepers_port = Arc::clone(&port);
        let keeper = thread::Builder::new()
            .name(KEEPER_NAME.into())
            .spawn(move || keep(NativeKeeperIo::new(keepers_port, keepers_end, streams)))?;
        Ok(Self {
            port,
            messages,
            inbox,
            keeper: Mutex::new(Some(keeper)),
        })
    }

    /// Sends a line, and with it the root's input.
    pub fn send(&self, line: &[u8], input: Option<Channel>) -> io::Result<()> {
        self.post(Message::Bytes([line, b"\n"].concat(), input))
    }

    fn post(&self, message: Message) -> io::Result<()> {
        self.messages
            .send(message)
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        self.port.ring();
        Ok(())
    }

    /// Adds all that has arrived to `text`, without waiting. Returns whether more may come.
    pub fn read(&self, text: &mut Vec<u8>) -> bool {
        let mut state = lock(&self.inbox.state);
        text.append(&mut state.unread);
        if !state.has_ended {
            self.inbox.is_ready.reset();
        }
        !state.has_ended
    }

    /// Sleeps until there is something to read, or nothing more can come. It may return early.
    pub fn wait_readable(&self, timeout: Option<Duration>) -> io::Result<()> {
        wait_any(&[self.readable()], timeout).map(drop)
    }

    /// Call it after the keeper's last line.
    pub fn reap(&self, _keeper: Option<Identity>) {
        // A waker that runs its task at once would bring the keeper's own thread here.
        let is_another = |keeper: &JoinHandle<()>| keeper.thread().id() != thread::current().id();
        if let Some(keeper) = lock(&self.keeper).take().filter(is_another) {
            let _ = keeper.join();
        }
    }

    pub(super) fn readable(&self) -> BorrowedHandle<'_> {
        self.inbox.is_ready.as_handle()
    }
}

impl Drop for KeeperConnection {
    fn drop(&mut self) {
        let _ = self.post(Message::End);
    }
}

/// [`KeeperConnection::wait_readable`] for a task.
#[cfg(feature = "tokio")]
pub struct Readiness(Arc<Inbox>);

#[cfg(feature = "tokio")]
impl Readiness {
    pub fn new(connection: &KeeperConnection) -> io::Result<Self> {
        Ok(Self(Arc::clone(&connection.inbox)))
    }

    /// Read after each return, since only unread bytes, or their end, wake the next call.
    pub async fn changed(&self) -> io::Result<()> {
        use std::task::Poll;
        std::future::poll_fn(|context| {
            let mut state = lock(&self.0.state);
            if state.has_ended || !state.unread.is_empty() {
                return Poll::Ready(Ok(()));
            }
            if !state
                .tasks
                .iter()
                .any(|task| task.will_wake(context.waker()))
            {
                state.tasks.push(context.waker().clone());
            }
            Poll::Pending
        })
        .await
    }
}
