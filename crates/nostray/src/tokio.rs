//! Trees for async code, on the same keeper.
//!
//! Dropping a future loses nothing, and a stop that it began goes on. But `output`, `output_async`
//! and `detach` own the tree, so dropping one of those may kill it.
//!
//! Waiting takes no thread, except in `ready`. The runtime needs its I/O and time drivers.
//!
//! ```no_run
//! # async fn example() -> std::io::Result<()> {
//! let mut tree = nostray::Command::new("node").arg("sidecar.js").spawn_async()?;
//! let outcome = tree.stop(nostray::Stop::default()).await?;
//! assert!(outcome.verdict.is_gone());
//! # Ok(()) }
//! ```

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::runtime::Handle as Runtime;
use tokio::time::timeout;

use crate::tree::{DRAIN, Ownership};
use crate::{Command, Output, Ready, Stop};
use nostray_engine::model::Outcome;
use nostray_engine::model::Process;
use nostray_engine::model::Signal;
use nostray_engine::os;
use nostray_engine::os::{Channel, KEEPER_CHECK_INTERVAL, Readiness};
use nostray_engine::runtime::{End, OwnedTree};

impl Command {
    /// As [`spawn`](Self::spawn), for async code. Call it inside a tokio runtime.
    pub fn spawn_async(&mut self) -> io::Result<Tree> {
        Tree::new(current_runtime()?, self.spawn()?)
    }

    /// As [`output`](Self::output), for async code. Dropping the future kills the tree.
    pub async fn output_async(&mut self) -> io::Result<Output> {
        Tree::new(current_runtime()?, self.spawn_captured()?)?
            .output()
            .await
    }
}

/// The async twin of [`crate::Tree`].
///
/// Dropping it kills the tree without blocking: a task waits for the confirmation.
#[derive(Debug)]
#[must_use = "dropping a tree kills it"]
pub struct Tree {
    /// The root's input, if it was piped.
    pub stdin: Option<ChildStdin>,
    /// The root's output, if it was piped.
    pub stdout: Option<ChildStdout>,
    /// The root's error output, if it was piped.
    pub stderr: Option<ChildStderr>,
    ownership: AsyncOwnership,
}

#[derive(Debug)]
struct AsyncOwnership {
    handle: Handle,
    runtime: Runtime,
    blocking: Option<Ownership>,
}

impl Drop for AsyncOwnership {
    fn drop(&mut self) {
        let Some(blocking) = self.blocking.take_if(|blocking| blocking.is_here()) else {
            return;
        };
        let handle = self.handle.clone();
        if handle.shared.begin_drop() {
            // A runtime that shuts down drops the task, and with it `blocking`, which then waits.
            self.runtime.spawn(async move {
                match timeout(handle.shared.drop_ceiling(), handle.end()).await {
                    Ok(Ok(_)) => drop(blocking),
                    _ => drop(tokio::task::spawn_blocking(|| drop(blocking))),
                }
            });
        }
    }
}

impl Tree {
    pub(super) fn new(runtime: Runtime, tree: super::Tree) -> io::Result<Self> {
        let shared = Arc::clone(&tree.ownership.handle.0);
        let handle = Handle {
            readiness: Arc::new(Readiness::new(&shared.connection)?),
            shared,
        };
        Ok(Self {
            stdin: tree.stdin.map(ChildStdin::from_std).transpose()?,
            stdout: tree.stdout.map(ChildStdout::from_std).transpose()?,
            stderr: tree.stderr.map(ChildStderr::from_std).transpose()?,
            ownership: AsyncOwnership {
                handle,
                runtime,
                blocking: Some(tree.ownership),
            },
        })
    }

    /// The root's process id.
    pub fn id(&self) -> u32 {
        self.root().pid()
    }

    /// The root.
    pub fn root(&self) -> Process {
        self.ownership.handle.shared.root
    }

    /// A handle for other tasks.
    pub fn handle(&self) -> Handle {
        self.ownership.handle.clone()
    }

    /// As [`crate::Tree::members`].
    pub async fn members(&self) -> io::Result<Vec<Process>> {
        self.ownership.handle.members().await
    }

    /// As [`crate::Tree::ready`].
    pub async fn ready(&self, ready: Ready) -> io::Result<()> {
        self.ownership.handle.ready(ready).await
    }

    /// As [`crate::Tree::signal`].
    pub async fn signal(&self, signal: Signal) -> io::Result<()> {
        self.ownership.handle.signal(signal).await
    }

    /// As [`crate::Tree::wait`].
    pub async fn wait(&mut self) -> io::Result<Outcome> {
        self.stdin = None;
        self.ownership.handle.wait().await
    }

    /// As [`crate::Tree::try_wait`]. If the keeper was killed, it blocks while it stops the tree.
    pub fn try_wait(&mut self) -> io::Result<Option<Outcome>> {
        let shared = &self.ownership.handle.shared;
        shared.begin_wait();
        shared.end().map(End::into_outcome).transpose()
    }

    /// As [`crate::Tree::wait_timeout`].
    pub async fn wait_timeout(&mut self, limit: Duration) -> io::Result<Option<Outcome>> {
        timeout(limit, self.ownership.handle.wait())
            .await
            .ok()
            .transpose()
    }

    /// As [`crate::Tree::output`]. Dropping the future kills the tree.
    pub async fn output(mut self) -> io::Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let pipes = (self.stdout.take(), self.stderr.take());
        let outcome = {
            let mut reading = std::pin::pin!(async {
                tokio::try_join!(
                    read_all(pipes.0, &mut stdout),
                    read_all(pipes.1, &mut stderr)
                )
            });
            tokio::select! {
                read = &mut reading => {
                    read?;
                    self.wait().await?
                }
                outcome = self.wait() => {
                    timeout(DRAIN, reading).await.ok().transpose()?;
                    outcome?
                }
            }
        };
        Ok(Output {
            outcome,
            stdout,
            stderr,
        })
    }

    /// As [`crate::Tree::stop`].
    pub async fn stop(&mut self, stop: Stop) -> io::Result<Outcome> {
        let input = self
            .stdin
            .take_if(|_| stop.uses_input())
            .map(os::async_input_channel)
            .transpose()?;
        self.ownership.handle.stop_with(stop, input).await
    }

    /// As [`crate::Tree::kill`].
    pub async fn kill(&mut self) -> io::Result<Outcome> {
        self.ownership.handle.kill().await
    }

    /// As [`crate::Tree::detach`].
    pub async fn detach(self) -> io::Result<Process> {
        self.ownership.handle.shared.begin_detach();
        self.ownership
            .handle
            .end()
            .await?
            .into_detached(self.root())
    }
}

pub(super) fn current_runtime() -> io::Result<Runtime> {
    Runtime::try_current().map_err(io::Error::other)
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> io::Result<()> {
    if let Some(mut pipe) = pipe {
        while pipe.read_buf(bytes).await? > 0 {}
    }
    Ok(())
}

/// The async twin of [`crate::Handle`].
#[derive(Clone)]
pub struct Handle {
    shared: Arc<OwnedTree>,
    readiness: Arc<Readiness>,
}

impl Handle {
    /// As [`crate::Handle::stop`].
    pub async fn stop(&self, stop: Stop) -> io::Result<Outcome> {
        self.stop_with(stop, None).await
    }

    /// As [`crate::Handle::kill`].
    pub async fn kill(&self) -> io::Result<Outcome> {
        self.shared.begin_steps(self.shared.immediate_stop());
        self.end().await?.into_outcome()
    }

    /// As [`crate::Handle::wait`].
    pub async fn wait(&self) -> io::Result<Outcome> {
        self.shared.begin_wait();
        self.end().await?.into_outcome()
    }

    /// As [`crate::Handle::members`].
    pub async fn members(&self) -> io::Result<Vec<Process>> {
        self.ask(OwnedTree::members).await
    }

    /// As [`crate::Handle::ready`]. It waits on the blocking pool.
    pub async fn ready(&self, Ready(check): Ready) -> io::Result<()> {
        // The wait ends with this future, or it would hold up the runtime's shutdown.
        let wanted = Arc::new(());
        let is_wanted = Arc::downgrade(&wanted);
        self.ask(move |shared| {
            check.wait(|| match is_wanted.strong_count() {
                0 => Err(io::ErrorKind::Interrupted.into()),
                _ => shared.look_at_port(&check),
            })
        })
        .await
    }

    /// As [`crate::Handle::signal`].
    pub async fn signal(&self, signal: Signal) -> io::Result<()> {
        self.ask(move |shared| shared.signal(signal)).await
    }

    async fn stop_with(&self, stop: Stop, input: Option<Channel>) -> io::Result<Outcome> {
        let gave_up = if stop.steps.kill {
            self.shared.begin_stop(stop.steps, stop.farewell, input)?
        } else {
            self.ask(move |shared| shared.begin_stop(stop.steps, stop.farewell, input))
                .await?
        };
        match gave_up {
            Some(outcome) => Ok(outcome),
            None => self.end().await?.into_outcome(),
        }
    }

    /// A question and its reply go together on the blocking pool, so cancelling cannot part them.
    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&OwnedTree) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let shared = Arc::clone(&self.shared);
        tokio::task::spawn_blocking(move || question(&shared)).await?
    }

    pub(super) async fn end(&self) -> io::Result<End> {
        while !self.shared.has_keeper_ended() {
            timeout(KEEPER_CHECK_INTERVAL, self.readiness.changed())
                .await
                .ok()
                .transpose()?;
        }
        match self.shared.known_end() {
            Some(end) => Ok(end),
            // The keeper was killed, and the stop without it blocks.
            None => self.ask(OwnedTree::await_end).await,
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("root", &self.shared.root.pid())
            .finish()
    }
}
