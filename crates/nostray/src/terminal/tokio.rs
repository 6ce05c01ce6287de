//! Terminals for async code.
//!
//! As in [`crate::tokio`], dropping a future loses nothing: a close that has begun goes on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::timeout;

use crate::Command;
use crate::terminal::session::Session;
use crate::terminal::{Close, Size};
use crate::tokio::{Tree, current_runtime};
use nostray_engine::model::{Outcome, Process, Signal};
use nostray_engine::os::Pty;

impl Command {
    /// As [`spawn_terminal`](Self::spawn_terminal), for async code. Call it inside a tokio runtime.
    pub fn spawn_terminal_async(&mut self, size: Size) -> io::Result<Terminal> {
        let runtime = current_runtime()?;
        let (session, tree) = Session::start(self, size)?;
        let tree = Tree::new(runtime, tree)?;
        session.pty.register()?;
        Ok(Terminal { session, tree })
    }
}

/// The async version of [`super::Terminal`]. Dropping it kills the tree without blocking.
#[derive(Debug)]
#[must_use = "dropping a terminal kills its tree"]
pub struct Terminal {
    session: Session,
    tree: Tree,
}

impl Terminal {
    /// The root.
    pub fn root(&self) -> Process {
        self.tree.root()
    }

    /// As [`crate::Tree::members`].
    pub async fn members(&self) -> io::Result<Vec<Process>> {
        self.tree.members().await
    }

    /// As [`crate::Tree::signal`].
    pub async fn signal(&self, signal: Signal) -> io::Result<()> {
        self.tree.signal(signal).await
    }

    /// As [`super::Terminal::resize`].
    pub fn resize(&self, size: Size) -> io::Result<()> {
        Session::resize(&self.session.pty, size)
    }

    /// As [`super::Terminal::attach`].
    pub fn attach(&self) -> io::Result<Attachment> {
        self.session.attach().map(|pty| Attachment { pty })
    }

    /// As [`super::Terminal::wait`].
    pub async fn wait(&self) -> io::Result<Outcome> {
        self.session.shared.begin_wait();
        self.end().await
    }

    /// As [`super::Terminal::wait_timeout`].
    pub async fn wait_timeout(&self, limit: Duration) -> io::Result<Option<Outcome>> {
        timeout(limit, self.wait()).await.ok().transpose()
    }

    /// As [`super::Terminal::close`].
    pub async fn close(&self, close: Close) -> io::Result<Outcome> {
        self.session.begin_close(close);
        self.end().await
    }

    /// As [`super::Terminal::detach`].
    pub async fn detach(self) -> io::Result<(Process, Attachment)> {
        let attachment = self.attach()?;
        let root = self.tree.detach().await?;
        self.session.leave_open();
        Ok((root, attachment))
    }

    async fn end(&self) -> io::Result<Outcome> {
        self.session.ended(self.tree.handle().end().await?)
    }
}

/// As [`super::close_all`].
pub async fn close_all<'a>(
    terminals: impl IntoIterator<Item = &'a Terminal>,
    close: Close,
    deadline: Duration,
) -> Vec<Outcome> {
    let start = Instant::now();
    let terminals = Vec::from_iter(terminals);
    for Terminal { session, .. } in &terminals {
        session.begin_close(Close(close.0.within(deadline)));
    }
    for terminal in &terminals {
        let _ = timeout(deadline.saturating_sub(start.elapsed()), terminal.end()).await;
    }
    let sessions = terminals.into_iter().map(|terminal| &terminal.session);
    sessions.map(Session::outcome_now).collect()
}

/// The async version of [`super::Attachment`].
#[derive(Clone)]
pub struct Attachment {
    pty: Arc<Pty>,
}

impl Attachment {
    /// As [`super::Terminal::resize`].
    pub fn resize(&self, size: Size) -> io::Result<()> {
        Session::resize(&self.pty, size)
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").finish_non_exhaustive()
    }
}

macro_rules! read_and_write {
    ($($holder:ty => $($pty:ident).+;)*) => {$(
        impl AsyncRead for $holder {
            fn poll_read(
                self: Pin<&mut Self>,
                task: &mut Context<'_>,
                buffer: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                let read = self.$($pty).+.poll_read(task.waker(), buffer.initialize_unfilled());
                read.map_ok(|length| buffer.advance(length))
            }
        }

        impl AsyncWrite for $holder {
            fn poll_write(
                self: Pin<&mut Self>,
                task: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.$($pty).+.poll_write(task.waker(), bytes)
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            /// A terminal has no end of input apart from its close, so this does nothing.
            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }
        }
    )*};
}

read_and_write! {
    Terminal => session.pty;
    &Terminal => session.pty;
    Attachment => pty;
}
