//! What a blocking terminal and an async one have in common: all that does not wait.

use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use crate::terminal::{Close, Size};
use crate::{Command, Tree};
use nostray_engine::model::empty_outcome;
use nostray_engine::model::identity_of;
use nostray_engine::model::{EndedBy, Ending, Fate, Judgement, Outcome, Verdict};
use nostray_engine::os::Pty;
use nostray_engine::runtime::{End, OwnedTree};

/// Hangs up when dropped, so that no attachment keeps the terminal open.
pub struct Session {
    pub pty: Arc<Pty>,
    pub shared: Arc<OwnedTree>,
    /// Who hangs up: not a forked copy of the host, and nobody after a detach.
    owner_pid: Option<u32>,
    root_ran_at_close: OnceLock<bool>,
}

impl Session {
    pub fn start(command: &Command, size: Size) -> io::Result<(Self, Tree)> {
        let (columns, rows) = size.checked()?;
        let mut launch = command.launch.clone();
        let (pty, streams) = Pty::open(columns, rows, &mut launch.root).map_err(|error| {
            // Its own kind could pass for the program's, which `NotFound` is taken to be about.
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
            root_ran_at_close: OnceLock::new(),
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

    /// The order goes out before the hang-up, or the keeper would take the root's death for a crash.
    pub fn begin_close(&self, close: Close) {
        self.pty.claim();
        // Unlike `is_running`, this needs no `/proc`, which would slow the close.
        self.root_ran_at_close
            .get_or_init(|| !self.shared.root.wait_gone(Duration::ZERO));
        self.shared.begin_steps(close.0);
        self.pty.hang_up();
    }

    /// A tree that has ended takes no more input, and its output has an end.
    pub fn ended(&self, end: End) -> io::Result<Outcome> {
        self.pty.hang_up();
        let mut outcome = end.into_outcome()?;
        if self.root_ran_at_close.get() == Some(&true) {
            blame_the_close(&mut outcome);
        }
        Ok(outcome)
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

/// A keeper that was busy when the order came looks at its children before it reads the order, and
/// so may still see the root die first. Waiting for it to answer would let it block a close.
fn blame_the_close(outcome: &mut Outcome) {
    if outcome.ended_by == EndedBy::Exit {
        outcome.ended_by = EndedBy::Stop;
    }
    for member in &mut outcome.processes {
        if member.verdict == Judgement::Leak {
            member.verdict = Judgement::Stopped;
        }
    }
    if outcome.ending == Ending::AbnormalExit {
        let was_forced = outcome
            .processes
            .iter()
            .any(|member| member.fate == Fate::Killed);
        outcome.ending = if was_forced {
            Ending::Forced
        } else {
            Ending::Graceful
        };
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
