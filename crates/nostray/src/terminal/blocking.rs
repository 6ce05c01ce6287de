//! Terminals for blocking code.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::terminal::session::Session;
use crate::terminal::{Close, Size};
use crate::{Command, Tree};
use nostray_engine::model::{Outcome, Process, Signal};
use nostray_engine::os::Pty;

impl Command {
    /// Starts the tree on a new terminal, which takes the place of all three standard streams.
    ///
    /// The root leads a session of its own, with no signal ignored or blocked. `TERM` is yours to set.
    ///
    /// # Errors
    /// Those of [`spawn`](Self::spawn). [`Unsupported`](io::ErrorKind::Unsupported) also means that
    /// the system has no terminal to give.
    pub fn spawn_terminal(&mut self, size: Size) -> io::Result<Terminal> {
        let (session, tree) = Session::start(self, size)?;
        Ok(Terminal { session, tree })
    }
}

/// A tree on a terminal. Read what it shows, and write what is typed.
///
/// Threads can share it: `&Terminal` reads and writes too, and one may close it while others are
/// blocked. Dropping it kills the tree, as dropping a [`Tree`] does.
#[derive(Debug)]
#[must_use = "dropping a terminal kills its tree"]
pub struct Terminal {
    // The session is dropped first, and hangs up. On macOS even a killed process cannot exit while
    // its output is unread.
    session: Session,
    tree: Tree,
}

impl Terminal {
    /// The root.
    pub fn root(&self) -> Process {
        self.tree.root()
    }

    /// As [`Tree::members`].
    pub fn members(&self) -> io::Result<Vec<Process>> {
        self.tree.members()
    }

    /// As [`Tree::signal`].
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.tree.signal(signal)
    }

    /// Changes the size, and tells the foreground job.
    pub fn resize(&self, size: Size) -> io::Result<()> {
        Session::resize(&self.session.pty, size)
    }

    /// Another way to read and write, which does not own the tree.
    ///
    /// # Errors
    /// [`BrokenPipe`](io::ErrorKind::BrokenPipe) once a close has begun.
    pub fn attach(&self) -> io::Result<Attachment> {
        self.session.attach().map(|pty| Attachment { pty })
    }

    /// As [`Tree::wait`]; then the terminal is closed. Somebody must read meanwhile, or a root that
    /// fills the terminal's buffer never exits.
    pub fn wait(&self) -> io::Result<Outcome> {
        self.session.shared.begin_wait();
        self.session.ended(self.session.shared.await_end()?)
    }

    /// As [`wait`](Self::wait), for up to `timeout`. From the first call on, the root's exit ends the tree.
    pub fn wait_timeout(&self, timeout: Duration) -> io::Result<Option<Outcome>> {
        self.session.shared.begin_wait();
        let end = self.session.shared.end_within(Some(timeout))?;
        end.map(|end| self.session.ended(end)).transpose()
    }

    /// Hangs up, stops every member, and returns once that is confirmed or the last wait has run out.
    ///
    /// From its first instant, writing, resizing and attaching fail with
    /// [`BrokenPipe`](io::ErrorKind::BrokenPipe). What was shown before the hang-up can still be
    /// read. Closes that overlap are one close, as with [`Tree::stop`].
    pub fn close(&self, close: Close) -> io::Result<Outcome> {
        self.session.begin_close(close);
        self.session.ended(self.session.shared.await_end()?)
    }

    /// Gives the tree up, as [`Tree::detach`] does, and returns its root and its terminal.
    ///
    /// The terminal stays open while an attachment to it exists. After that, or when this process
    /// ends, it hangs up like any other, and the members that ignore a hang-up run on.
    ///
    /// # Errors
    /// If a close had begun; the tree has ended then.
    pub fn detach(self) -> io::Result<(Process, Attachment)> {
        let attachment = self.attach()?;
        let root = self.tree.detach()?;
        self.session.leave_open();
        Ok((root, attachment))
    }

    /// Closes as an ordinary terminal does, and stops nobody. It is for `nostray probe`, and is no
    /// part of the public API.
    #[doc(hidden)]
    pub fn hang_up_only(&self) {
        self.session.pty.hang_up();
    }
}

/// Closes all of `terminals` at once, and returns their outcomes in order, within `deadline`.
///
/// Each wait of `close` is cut to a quarter of the deadline. A tree whose end is not known by the
/// deadline has been told to die, and is [`Unconfirmed`](crate::Verdict::Unconfirmed).
pub fn close_all<'a>(
    terminals: impl IntoIterator<Item = &'a Terminal>,
    close: Close,
    deadline: Duration,
) -> Vec<Outcome> {
    let start = Instant::now();
    let sessions = Vec::from_iter(terminals.into_iter().map(|terminal| &terminal.session));
    for session in &sessions {
        session.begin_close(Close(close.0.within(deadline)));
    }
    for session in &sessions {
        let left = deadline.saturating_sub(start.elapsed());
        let _ = session.shared.end_within(Some(left));
    }
    sessions.into_iter().map(Session::outcome_now).collect()
}

/// Reads and writes a [`Terminal`] without owning it. Each byte of output goes to one reader.
#[derive(Clone)]
pub struct Attachment {
    pty: Arc<Pty>,
}

impl Attachment {
    /// As [`Terminal::resize`].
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
        impl Read for $holder {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.$($pty).+.read(buffer)
            }
        }

        impl Write for $holder {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.$($pty).+.write(bytes)
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
    )*};
}

read_and_write! {
    Terminal => session.pty;
    &Terminal => session.pty;
    Attachment => pty;
}
