//! Starts the keeper's thread, and holds the owner's end of the lines to it.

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
use crate::os::{StreamSource, lock};

/// Defines `static $name: KeeperEntry`, with which a keeper's thread runs `$serve`.
macro_rules! keeper_entry {
    ($visibility:vis $name:ident = $serve:path) => {
        $visibility static $name: $crate::os::KeeperEntry = $crate::os::KeeperEntry($serve);
    };
}
pub(crate) use keeper_entry;

pub struct KeeperEntry(pub fn(NativeKeeperIo));

/// Starts a keeper for the library. The root's standard streams will be `streams`.
pub fn launch_keeper(
    entry: &KeeperEntry,
    streams: [StreamSource; 3],
) -> io::Result<KeeperConnection> {
    KeeperConnection::start(Some(streams), entry.0)
}

/// Starts a keeper for the `nostray` command.
pub fn split_keeper(
    _: &SignalForwarder,
    keep: impl FnOnce(NativeKeeperIo) + Send + 'static,
) -> io::Result<KeeperConnection> {
    KeeperConnection::start(None, keep)
}

/// What the owner sends.
pub(super) enum Mail {
    Order(Vec<u8>, Option<Channel>),
    OwnerGone,
}

/// The keeper's end of the lines. The news ends when it is dropped, even by a panic.
pub(super) struct Lines {
    pub mail: Receiver<Mail>,
    pub replies: Sender<Vec<u8>>,
    news: Arc<News>,
}

impl Lines {
    pub fn notify(&self, line: &[u8]) {
        self.news
            .change(|state| state.unread.extend([line, b"\n"].concat()));
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.news.change(|state| state.has_ended = true);
    }
}

struct News {
    state: Mutex<NewsState>,
    /// Set while there is unread news, and for good at its end, so that no waiter can miss that.
    is_ready: Event,
}

#[derive(Default)]
struct NewsState {
    unread: Vec<u8>,
    has_ended: bool,
    tasks: Vec<Waker>,
}

impl News {
    fn change(&self, change: impl FnOnce(&mut NewsState)) {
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
    mail: Sender<Mail>,
    replies: Mutex<Receiver<Vec<u8>>>,
    news: Arc<News>,
    keeper: Mutex<Option<JoinHandle<()>>>,
}

impl KeeperConnection {
    fn start(
        streams: Option<[StreamSource; 3]>,
        keep: impl FnOnce(NativeKeeperIo) + Send + 'static,
    ) -> io::Result<Self> {
        let port = Port::new()?;
        let (mail, keepers_mail) = mpsc::channel();
        let (keepers_replies, replies) = mpsc::channel();
        let news = Arc::new(News {
            state: Mutex::default(),
            is_ready: Event::new()?,
        });
        let lines = Lines {
            mail: keepers_mail,
            replies: keepers_replies,
            news: Arc::clone(&news),
        };
        let keepers_port = Arc::clone(&port);
        let keeper = thread::Builder::new()
            .name(KEEPER_NAME.into())
            .spawn(move || keep(NativeKeeperIo::new(keepers_port, lines, streams)))?;
        Ok(Self {
            port,
            mail,
            replies: Mutex::new(replies),
            news,
            keeper: Mutex::new(Some(keeper)),
        })
    }

    /// Sends a line, and with it the command's input.
    pub fn send(&self, line: &[u8], input: Option<Channel>) -> io::Result<()> {
        self.post(Mail::Order(line.to_vec(), input))
    }

    fn post(&self, mail: Mail) -> io::Result<()> {
        self.mail
            .send(mail)
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        self.port.ring();
        Ok(())
    }

    /// Waits for the keeper's reply to the last question; `None` if the keeper has ended.
    pub fn read_reply(&self) -> io::Result<Option<Vec<u8>>> {
        Ok(lock(&self.replies).recv().ok())
    }

    /// Adds the news that has arrived to `text`, with line feeds. Returns whether more may come.
    pub fn read_news(&self, text: &mut Vec<u8>) -> bool {
        let mut state = lock(&self.news.state);
        text.append(&mut state.unread);
        if !state.has_ended {
            self.news.is_ready.reset();
        }
        !state.has_ended
    }

    /// Sleeps until there is news, or no more can come. It may return early.
    pub fn await_news(&self, timeout: Option<Duration>) -> io::Result<()> {
        wait_any(&[self.news()], timeout).map(drop)
    }

    /// Call it after the news has ended.
    pub fn reap(&self, _keeper: Option<Identity>) {
        // A waker that runs its task at once would bring the keeper's own thread here.
        let is_another = |keeper: &JoinHandle<()>| keeper.thread().id() != thread::current().id();
        if let Some(keeper) = lock(&self.keeper).take().filter(is_another) {
            let _ = keeper.join();
        }
    }

    pub(super) fn news(&self) -> BorrowedHandle<'_> {
        self.news.is_ready.as_handle()
    }
}

impl Drop for KeeperConnection {
    fn drop(&mut self) {
        let _ = self.post(Mail::OwnerGone);
    }
}

/// [`KeeperConnection::await_news`] for a task.
#[cfg(feature = "tokio")]
pub struct NewsReadiness(Arc<News>);

#[cfg(feature = "tokio")]
impl NewsReadiness {
    pub fn new(link: &KeeperConnection) -> io::Result<Self> {
        Ok(Self(Arc::clone(&link.news)))
    }

    /// Read the news after each return: only unread news, or its end, wakes the next call.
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
