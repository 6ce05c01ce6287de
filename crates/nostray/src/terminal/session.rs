//! The part of a terminal that never waits, shared by the blocking and the async one.

use std::sync::Arc;
use std::{fmt, io};

use crate::terminal::{Close, Size};
use crate::{Command, Tree};
use nostray_engine::model::{EndedBy, Outcome, Verdict, empty_outcome, identity_of};
use nostray_engine::os::Pty;
use nostray_engine::runtime::{End, OwnedTree};

/// Dropping it hangs up, even if attachments to the terminal still exist.
pub struct Session {
    pub pty: Arc<Pty>,
    pub shared: Arc<OwnedTree>,
    /// Only this process hangs up on drop, so that a forked copy of the host does not. It is `None`
    /// after a detach.
    owner_pid: Option<u32>,
}

impl Session {
    pub fn start(command: &Command, size: Size) -> io::Result<(Self, Tree)> {
        let (columns, rows) = size.checked()?;
        let mut launch = command.launch.clone();
        let (pty, streams) = Pty::open(columns, rows, &mut launch.root).map_err(|error| {
            // The error's kind is replaced, since a caller takes `NotFound` for a missing program.
            io::Error::new(
                io::ErrorKind::Unsupported,
                format!("cannot open a terminal: {error}"),
            )
        })?;
        let shared = OwnedTree::launch(&launch, streams)?;
        let tree = Tree::new(Arc::clone(&shared), None, None, None);
        let session = Self {
            pty: Arc::new(pty),
            shared,
            owner_pid: Some(std::process::id()),
        };
        session.pty.end_output_with(identity_of(tree.root()))?;
        Ok((session, tree))
    }

    pub fn resize(pty: &Pty, size: Size) -> io::Result<()> {
        let (columns, rows) = size.checked()?;
        pty.resize(columns, rows)
    }

    pub fn attach(&self) -> io::Result<Arc<Pty>> {
        self.pty.check_open().map(|()| Arc::clone(&self.pty))
    }

    /// The request is sent before the hang-up, or the keeper would take the root's death for a crash.
    pub fn begin_close(&self, close: Close) {
        self.pty.claim();
        self.shared.begin_steps(close.0);
        self.pty.hang_up();
    }

    /// Hangs up once the tree has ended, so that writes fail and readers get to the end of the output.
    pub fn ended(&self, end: End) -> io::Result<Outcome> {
        self.pty.hang_up();
        end.into_outcome()
    }

    /// The outcome when a deadline has come, whether or not the keeper has answered.
    pub fn outcome_now(&self) -> Outcome {
        let outcome = self.shared.end().and_then(|end| self.ended(end).ok());
        outcome.unwrap_or_else(|| empty_outcome(Verdict::Unconfirmed, EndedBy::Stop))
    }

    pub fn leave_open(mut self) {
        self.owner_pid = None;
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.owner_pid == Some(std::process::id()) {
            self.pty.hang_up();
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
