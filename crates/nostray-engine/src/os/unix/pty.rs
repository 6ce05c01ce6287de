//! The master side of a pseudo-terminal.
//!
//! Only closing the master hangs a terminal up, and that discards what was not read. So the master
//! never blocks, is used under a lock, and is emptied into memory before it is closed.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::termios::{InputModes, OptionalActions, Winsize};

use super::{behaves_as_macos, poll};
use crate::model::{Identity, RootSpec};
use crate::os::terminal::{MOST_FINAL_OUTPUT, closed};
use crate::os::{StreamSource, native};

/// Close-on-exec from the first instant, so that no child of any thread inherits either side.
const OPEN: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// How long the root's exit may wait on macOS for output that nobody is reading.
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Pty {
    state: Mutex<State>,
    #[cfg(feature = "tokio")]
    waiters: Arc<crate::os::waiters::Waiters>,
}

#[derive(Default)]
struct State {
    /// `None` after the hang-up. A thread that sleeps on it has a share, until the alarm wakes it.
    master: Option<Arc<OwnedFd>>,
    /// macOS discards unread output 0.6 s after the last copy of the slave is closed, so there we
    /// hold one until the root is gone.
    slave: Option<OwnedFd>,
    is_claimed: bool,
    final_output: VecDeque<u8>,
    /// Made by the first thread that sleeps.
    alarm: Option<Arc<(PipeReader, PipeWriter)>>,
    #[cfg(feature = "tokio")]
    readiness: Option<tokio::io::unix::AsyncFd<Arc<OwnedFd>>>,
}

impl Pty {
    /// Returns the streams for the root, whose spec it completes.
    pub fn open(
        columns: u16,
        rows: u16,
        spec: &mut RootSpec,
    ) -> io::Result<(Self, [StreamSource; 3])> {
        let master = rustix::fs::open(c"/dev/ptmx", OPEN, Mode::empty())?;
        rustix::pty::grantpt(&master)?;
        rustix::pty::unlockpt(&master)?;
        let slave = open_slave(&master)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        set_size(&slave, columns, rows)?;
        // So that an erase takes back a whole character.
        let mut modes = rustix::termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        rustix::termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        spec.own_terminal = true;
        let pty = Self {
            state: Mutex::new(State {
                master: Some(Arc::new(master)),
                slave: behaves_as_macos().then(|| slave.try_clone()).transpose()?,
                ..State::default()
            }),
            #[cfg(feature = "tokio")]
            waiters: Arc::default(),
        };
        let streams = [slave.try_clone()?, slave.try_clone()?, slave];
        Ok((pty, streams.map(StreamSource::Channel)))
    }

    /// On Linux the kernel itself ends the output, when the last member closes the terminal.
    ///
    /// On macOS the root's exit waits until the output has been read, and then takes the terminal
    /// away from everybody. A host may wait for that exit before it reads, so a thread saves the
    /// output for it. No event marks the start of an exit, so the thread polls.
    pub fn end_output_with(self: &Arc<Self>, root: Identity) -> io::Result<()> {
        if self.lock().slave.is_none() {
            return Ok(());
        }
        let pty = Arc::downgrade(self);
        let follow_root = move || {
            loop {
                let is_gone = native::wait_gone(root, EXIT_CHECK_INTERVAL).unwrap_or(true);
                let Some(pty) = pty.upgrade() else { return };
                let mut state = pty.lock();
                if is_gone || state.master.is_none() {
                    return drop(state.slave.take());
                }
                #[cfg(target_os = "macos")]
                if native::is_exiting(root) {
                    state.save_output();
                }
            }
        };
        let thread = std::thread::Builder::new().name("nostray-terminal".into());
        thread.spawn(follow_root).map(drop)
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.until_done(PollFlags::IN, |state, is_deserted| {
            state.read(buffer, is_deserted)
        })
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.until_done(PollFlags::OUT, |state, is_deserted| {
            state.write(bytes, is_deserted)
        })
    }

    pub fn resize(&self, columns: u16, rows: u16) -> io::Result<()> {
        set_size(self.lock().unclaimed()?, columns, rows)
    }

    /// An error once the terminal has been claimed.
    pub fn check_open(&self) -> io::Result<()> {
        self.lock().unclaimed().map(drop)
    }

    /// From now on nothing can be typed.
    pub fn claim(&self) {
        self.lock().is_claimed = true;
    }

    /// Never blocks. What was written until now stays readable.
    pub fn hang_up(&self) {
        let mut state = self.lock();
        let Some(master) = state.master.clone() else {
            return;
        };
        hold_writers(&master);
        state.save_output();
        state.master = None;
        drop(master);
        state.slave = None;
        if let Some(alarm) = state.alarm.take() {
            let _ = rustix::io::write(&alarm.1, &[0]);
        }
        #[cfg(feature = "tokio")]
        {
            state.readiness = None;
            drop(state);
            std::task::Wake::wake_by_ref(&self.waiters);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        crate::os::lock(&self.state)
    }

    /// `attempt` is told whether every member has closed the terminal, so that waiting is futile.
    fn until_done(
        &self,
        interest: PollFlags,
        mut attempt: impl FnMut(&mut State, bool) -> Option<io::Result<usize>>,
    ) -> io::Result<usize> {
        let mut is_deserted = false;
        loop {
            let mut state = self.lock();
            if let Some(result) = attempt(&mut state, is_deserted) {
                return result;
            }
            let alarm = match state.alarm.clone() {
                Some(alarm) => alarm,
                None => Arc::clone(state.alarm.insert(Arc::new(io::pipe()?))),
            };
            let master = state.master.clone().ok_or_else(closed)?;
            drop(state);
            let mut fds = [
                PollFd::new(&master, interest),
                PollFd::new(&alarm.0, PollFlags::IN),
            ];
            poll(&mut fds, None)?;
            is_deserted = fds[0].revents().contains(PollFlags::HUP);
        }
    }
}

/// `read` and `write` return `None` where they would block.
impl State {
    fn unclaimed(&self) -> io::Result<&OwnedFd> {
        let master = self.master.as_deref().filter(|_| !self.is_claimed);
        master.ok_or_else(closed)
    }

    /// Moves what the terminal holds into memory.
    fn save_output(&mut self) {
        let mut chunk = [0; 4096];
        while let Some(master) = &self.master
            && self.final_output.len() < MOST_FINAL_OUTPUT
            && let Ok(length @ 1..) = retry_on_intr(|| rustix::io::read(master, &mut chunk))
        {
            self.final_output.extend(&chunk[..length]);
        }
    }

    fn read(&mut self, buffer: &mut [u8], is_deserted: bool) -> Option<io::Result<usize>> {
        let is_next = !buffer.is_empty() && self.final_output.is_empty();
        let Some(master) = self.master.as_ref().filter(|_| is_next) else {
            return Some(self.final_output.read(buffer));
        };
        match retry_on_intr(|| rustix::io::read(master, &mut *buffer)) {
            Err(Errno::AGAIN) if !is_deserted => None,
            // Linux says the second once every member has closed the terminal.
            Err(Errno::AGAIN | Errno::IO) => Some(Ok(0)),
            read => Some(read.map_err(Into::into)),
        }
    }

    fn write(&self, bytes: &[u8], is_deserted: bool) -> Option<io::Result<usize>> {
        let written = self
            .unclaimed()
            .map(|master| retry_on_intr(|| rustix::io::write(master, bytes)));
        match written {
            Ok(Err(Errno::AGAIN)) if !is_deserted => None,
            Ok(Err(Errno::AGAIN | Errno::IO)) | Err(_) => Some(Err(closed())),
            Ok(written) => Some(written.map_err(Into::into)),
        }
    }
}

#[cfg(feature = "tokio")]
mod tasks {
    use std::task::{Context, Poll, Waker, ready};

    use super::*;

    impl Pty {
        /// Comes before any poll, inside a runtime.
        pub fn register(&self) -> io::Result<()> {
            let mut state = self.lock();
            // Deprecated for types that can swap their descriptor, which this one cannot.
            #[allow(deprecated)]
            let readiness = state.master.clone().map(tokio::io::unix::AsyncFd::new);
            state.readiness = readiness.transpose()?;
            Ok(())
        }

        pub fn poll_read(&self, task: &Waker, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
            self.poll_until_done(task, PollFlags::IN, |state, is_deserted| {
                state.read(buffer, is_deserted)
            })
        }

        pub fn poll_write(&self, task: &Waker, bytes: &[u8]) -> Poll<io::Result<usize>> {
            self.poll_until_done(task, PollFlags::OUT, |state, is_deserted| {
                state.write(bytes, is_deserted)
            })
        }

        fn poll_until_done(
            &self,
            task: &Waker,
            interest: PollFlags,
            mut attempt: impl FnMut(&mut State, bool) -> Option<io::Result<usize>>,
        ) -> Poll<io::Result<usize>> {
            let mut state = self.lock();
            let Some(readiness) = state.readiness.take() else {
                return Poll::Ready(attempt(&mut state, true).unwrap_or_else(|| Err(closed())));
            };
            self.waiters.add(task);
            let everyone = Waker::from(Arc::clone(&self.waiters));
            let context = &mut Context::from_waker(&everyone);
            let mut drive = || loop {
                let mut guard = ready!(if interest == PollFlags::IN {
                    readiness.poll_read_ready(context)
                } else {
                    readiness.poll_write_ready(context)
                })?;
                let is_deserted = guard.ready().is_read_closed() || guard.ready().is_write_closed();
                match attempt(&mut state, is_deserted) {
                    Some(result) => return Poll::Ready(result),
                    None => guard.clear_ready(),
                }
            };
            let result = drive();
            state.readiness = Some(readiness);
            result
        }
    }
}

fn set_size(terminal: &OwnedFd, columns: u16, rows: u16) -> io::Result<()> {
    let size = Winsize {
        ws_col: columns,
        ws_row: rows,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    Ok(rustix::termios::tcsetwinsize(terminal, size)?)
}

fn open_slave(master: &OwnedFd) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    if let Ok(slave) = open_peer(master) {
        return Ok(slave);
    }
    let name = rustix::pty::ptsname(master, Vec::new())?;
    Ok(rustix::fs::open(name, OPEN, Mode::empty())?)
}

/// Unlike a name, this cannot lead to a terminal of another mount namespace. It needs Linux 4.13.
#[cfg(target_os = "linux")]
fn open_peer(master: &OwnedFd) -> rustix::io::Result<OwnedFd> {
    use rustix::pty::OpenptFlags as Flags;
    rustix::pty::ioctl_tiocgptpeer(master, Flags::RDWR | Flags::NOCTTY | Flags::CLOEXEC)
}

/// A write between the last read and the close would succeed and be lost. With the flow stopped
/// it waits instead, and fails with the hang-up.
#[cfg(target_os = "linux")]
fn hold_writers(master: &OwnedFd) {
    let _ = open_peer(master)
        .and_then(|slave| rustix::termios::tcflow(slave, rustix::termios::Action::OOff));
}

/// Here a stopped flow would hold back the output that is already queued, too.
#[cfg(not(target_os = "linux"))]
fn hold_writers(_master: &OwnedFd) {}
