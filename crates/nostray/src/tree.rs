use std::io;
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::sync::Arc;
use std::time::Duration;

use crate::{Handle, Ready, Stop};
use nostray_engine::model::Outcome;
use nostray_engine::model::Process;
use nostray_engine::model::Signal;
use nostray_engine::os;
use nostray_engine::runtime::{End, OwnedTree};

/// How long the pipes are read after the tree has ended. Only a spared member, a survivor or a
/// stranger can hold them open so long.
pub(super) const DRAIN: Duration = Duration::from_millis(250);

/// A running command, the *root*, with all its descendants, the *members*.
///
/// Members that outlive the root run on until you wait for the tree, stop it or drop it, so the
/// root may be a launcher that starts a daemon. Dropping the tree kills it and waits, within a
/// bound, for the confirmation. If this process dies, the keeper stops the tree.
#[derive(Debug)]
#[must_use = "dropping a tree kills it"]
pub struct Tree {
    /// The root's input, if it was piped.
    pub stdin: Option<ChildStdin>,
    /// The root's output, if it was piped.
    pub stdout: Option<ChildStdout>,
    /// The root's error output, if it was piped.
    pub stderr: Option<ChildStderr>,
    pub(super) ownership: Ownership,
}

/// A finished tree's outcome and output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    pub outcome: Outcome,
    /// What it wrote to a piped standard output.
    pub stdout: Vec<u8>,
    /// What it wrote to a piped standard error.
    pub stderr: Vec<u8>,
}

/// Kills the tree when dropped. It is apart from [`Tree`] so that the pipes can be moved out.
#[derive(Debug)]
pub(super) struct Ownership {
    pub handle: Handle,
    /// A forked copy of the host must not end the tree when it unwinds.
    owner_pid: u32,
}

impl Ownership {
    pub fn is_here(&self) -> bool {
        self.owner_pid == std::process::id()
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        let shared = &self.handle.0;
        if self.is_here() && shared.begin_drop() {
            shared.finish_drop(shared.drop_ceiling());
        }
    }
}

impl Tree {
    pub(super) fn new(
        shared: Arc<OwnedTree>,
        stdin: Option<ChildStdin>,
        stdout: Option<ChildStdout>,
        stderr: Option<ChildStderr>,
    ) -> Self {
        Self {
            stdin,
            stdout,
            stderr,
            ownership: Ownership {
                handle: Handle(shared),
                owner_pid: std::process::id(),
            },
        }
    }

    pub(super) fn shared(&self) -> &OwnedTree {
        &self.ownership.handle.0
    }

    /// The root's process id.
    pub fn id(&self) -> u32 {
        self.root().pid()
    }

    /// The root. Its parent is the keeper, not this process.
    pub fn root(&self) -> Process {
        self.shared().root
    }

    /// A handle for other threads.
    pub fn handle(&self) -> Handle {
        self.ownership.handle.clone()
    }

    /// The members that are running, the root and orphans included, each after its parent.
    pub fn members(&self) -> io::Result<Vec<Process>> {
        self.shared().members()
    }

    /// Waits until a member listens on a port. A failure does not stop the tree.
    ///
    /// # Errors
    /// [`AddrInUse`](io::ErrorKind::AddrInUse) at once, with its name, if a stranger listens there;
    /// [`UnexpectedEof`](io::ErrorKind::UnexpectedEof) if the root fails or the tree ends first;
    /// [`TimedOut`](io::ErrorKind::TimedOut) if the wait runs out.
    pub fn ready(&self, ready: Ready) -> io::Result<()> {
        self.ownership.handle.ready(ready)
    }

    /// Sends a signal to the root alone. It does nothing once the root has exited.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.shared().signal(signal)
    }

    /// Closes the root's input and waits for its exit. Then the other members get the settle to
    /// exit unaided; those that do not are leaks, and are stopped.
    ///
    /// Once the tree has ended, every call here returns the same outcome.
    pub fn wait(&mut self) -> io::Result<Outcome> {
        self.stdin = None;
        self.ownership.handle.wait()
    }

    /// The outcome, if the tree has ended. From the first call on, the root's exit ends the tree
    /// as in [`wait`](Self::wait).
    pub fn try_wait(&mut self) -> io::Result<Option<Outcome>> {
        self.wait_timeout(Duration::ZERO)
    }

    /// As [`try_wait`](Self::try_wait), but waits up to `timeout`. The root's input stays open.
    pub fn wait_timeout(&mut self, timeout: Duration) -> io::Result<Option<Outcome>> {
        self.shared().begin_wait();
        self.shared()
            .end_within(Some(timeout))?
            .map(End::into_outcome)
            .transpose()
    }

    /// Waits as [`wait`](Self::wait) does, and collects the piped output. A leak that holds a pipe
    /// cannot make it hang: the end is the root's exit, not the end of the file.
    pub fn output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let pipes = (self.stdout.take(), self.stderr.take());
        let shared = self.shared();
        shared.begin_wait();
        let [stdout, stderr] =
            os::read_to_end_or_quiet(pipes, &shared.connection, || shared.end().is_some(), DRAIN)?;
        Ok(Output {
            outcome: shared.wait()?,
            stdout,
            stderr,
        })
    }

    /// Stops every member, and returns once that is confirmed or the last wait has run out.
    ///
    /// Stops that overlap are one stop: the first decides the steps, and all get the same outcome.
    /// Only an immediate stop hurries an earlier one.
    pub fn stop(&mut self, stop: Stop) -> io::Result<Outcome> {
        let input = self.stdin.take_if(|_| stop.uses_input());
        self.shared()
            .stop(stop.steps, stop.farewell, input.map(Into::into))
    }

    /// Kills every member at once, and waits for the confirmation.
    pub fn kill(&mut self) -> io::Result<Outcome> {
        self.ownership.handle.kill()
    }

    /// Gives the tree up, so that it outlives this process, and returns its root. Take the pipes
    /// that you still need first. Under an outer guard, the members become that guard's.
    ///
    /// # Errors
    /// If a stop had begun; the tree has ended then.
    pub fn detach(self) -> io::Result<Process> {
        self.shared().begin_detach();
        self.shared().await_end()?.into_detached(self.root())
    }
}
