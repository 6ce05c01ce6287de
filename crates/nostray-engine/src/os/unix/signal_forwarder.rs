//! The signals of the `nostray` command: it catches them to pass them on, and ends as the root did.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};
use std::{io, mem};

use rustix::event::{PollFd, PollFlags};
use rustix::net::{RecvFlags, SendFlags};
use rustix::process::{
    Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions, getpid, getrlimit, setrlimit, waitid,
};

use super::signals::{Inherited, SignalSet, is_ignored, set_ignored};
use super::streams::release_descriptors;
use super::{KeeperConnection, poll};
use crate::model::{CaughtSignal, Signal, Wake};
use crate::os::{native, signal_from_number, signal_number};

/// Signals that are about this process itself, and are never passed on.
const OUR_OWN: [i32; 11] = [
    libc::SIGKILL,
    libc::SIGSTOP,
    libc::SIGCHLD,
    libc::SIGPIPE,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGXFSZ,
];

/// Signals that a terminal sends to its whole foreground group.
const FROM_TERMINALS: &[i32] = &[
    #[cfg(target_os = "macos")]
    libc::SIGINFO,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGWINCH,
];

/// Whether `SIGPIPE` was ignored and which standard descriptors were closed: Rust's runtime
/// changes both before `main`.
static AT_START: OnceLock<(bool, [bool; 3])> = OnceLock::new();

static HANDLER_SOCKET: AtomicI32 = AtomicI32::new(-1);
static KEEPER: AtomicI32 = AtomicI32::new(0);

/// The signals that found the handler's socket full, one bit for each number. The second set has
/// those from the kernel. A flood of one signal may thus lose repeats, but never another signal.
static OVERFLOWED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

pub fn remember_start() {
    // SAFETY: `F_GETFD` only reads, and may be given a closed descriptor.
    let closed = [0, 1, 2].map(|fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } == -1);
    let _ = AT_START.set((is_ignored(libc::SIGPIPE), closed));
}

pub struct SignalForwarder {
    pub(super) inherited: Inherited,
    /// The handler writes to the second.
    caught: Option<(UnixStream, UnixStream)>,
    ignored_at_start: Vec<i32>,
}

impl SignalForwarder {
    /// Holds every signal back until `listen`. A keeper that is forked meanwhile holds them for good.
    pub fn begin() -> Self {
        let (ignores_sigpipe, closed) = AT_START.get().copied().unwrap_or_default();
        #[cfg(target_os = "macos")]
        native::take_responsibility(!ignores_sigpipe, closed);
        let mask = SignalSet::all().apply(libc::SIG_BLOCK);
        // While it is ignored the kernel reaps children itself, and their statuses are lost.
        let ignores_sigchld = set_ignored(libc::SIGCHLD, false);
        Self {
            inherited: Inherited {
                mask,
                ignores_sigpipe,
                ignores_sigchld,
                closed,
            },
            caught: None,
            ignored_at_start: Vec::new(),
        }
    }

    /// The root runs: gives up its descriptors, and starts to catch signals.
    /// The command must hold no file open across this call, but those in `keep_open`.
    pub fn listen(&mut self, link: &KeeperConnection, keep_open: &[i32]) {
        let keep = [&link.descriptors()[..], keep_open].concat();
        // SAFETY: these are the command's only descriptors of its own.
        unsafe { release_descriptors(&keep, true) };
        let Ok(pair) = native::socket_pair() else {
            // Signals then end this process, and the keeper ends the tree.
            self.inherited.mask.apply(libc::SIG_SETMASK);
            return;
        };
        let (_, writer) = self.caught.insert(pair);
        // On macOS a send waits for room in spite of `MSG_DONTWAIT`.
        let _ = writer.set_nonblocking(true);
        HANDLER_SOCKET.store(writer.as_raw_fd(), Ordering::Relaxed);
        KEEPER.store(link.keeper.as_raw_pid(), Ordering::Relaxed);
        let passed_on = (1..=native::last_signal()).filter(|number| !OUR_OWN.contains(number));
        self.ignored_at_start = passed_on.filter(|&number| catch(number)).collect();
        catch(libc::SIGCHLD);
        // With SIGTTOU held back, a line of ours cannot stop a job that is in the background.
        SignalSet::of([libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU]).apply(libc::SIG_SETMASK);
    }

    pub fn wait(&mut self, link: &KeeperConnection) -> io::Result<Wake> {
        let Some((caught, _)) = &self.caught else {
            return link.await_news(None).map(|()| Wake::News);
        };
        loop {
            let mut record = [0; 2];
            let record = match rustix::net::recv(caught, &mut record, RecvFlags::DONTWAIT) {
                Ok((2, _)) => Some((i32::from(record[0]), record[1] == 1)),
                _ => take_overflowed(),
            };
            match record {
                Some((libc::SIGCHLD, _)) => tend_children(link),
                Some((number, from_kernel)) => {
                    return Ok(Wake::Signal(CaughtSignal {
                        signal: signal_from_number(number),
                        from_terminal: from_kernel && reaches_whole_group(number),
                        was_ignored: self.ignored_at_start.contains(&number),
                    }));
                }
                None => {
                    let news = PollFd::from_borrowed_fd(link.news(), PollFlags::IN);
                    let mut fds = [PollFd::new(caught, PollFlags::IN), news];
                    poll(&mut fds, None)?;
                    if fds[0].revents().is_empty() && !fds[1].revents().is_empty() {
                        return Ok(Wake::News);
                    }
                }
            }
        }
    }

    /// Stops this process as the root was stopped, so that the shell takes the terminal back.
    pub fn suspend(&self, signal: Signal, link: &KeeperConnection) {
        let number = if signal == Signal::Stop {
            libc::SIGTSTP
        } else {
            signal_number(signal)
        };
        let mask = SignalSet::of([number]).apply(libc::SIG_BLOCK);
        set_ignored(number, false);
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(number) };
        // If the root goes on, the keeper first says so and then sends SIGCONT. Either the news is
        // here by now, or that SIGCONT is still to come and will cancel the pending stop or end it.
        let news = PollFd::from_borrowed_fd(link.news(), PollFlags::IN);
        if poll(&mut [news], Some(std::time::Duration::ZERO)).is_ok_and(|ready| ready > 0) {
            set_ignored(number, true);
        }
        SignalSet::of([number]).apply(libc::SIG_UNBLOCK);
        catch(number);
        mask.apply(libc::SIG_SETMASK);
    }
}

/// A terminal that hangs up tells the session's leader alone; the group hears when the leader exits.
fn reaches_whole_group(number: i32) -> bool {
    match number {
        // SAFETY: `getsid` has no preconditions. Unlike rustix's, it may return 0, as it does for
        // a leader in an outer PID namespace.
        libc::SIGHUP | libc::SIGCONT => (unsafe { libc::getsid(0) }) != getpid().as_raw_pid(),
        _ => FROM_TERMINALS.contains(&number),
    }
}

/// A signal that did not fit into the handler's socket, and whether the kernel sent it.
fn take_overflowed() -> Option<(i32, bool)> {
    OVERFLOWED
        .iter()
        .zip([false, true])
        .find_map(|(set, from_kernel)| {
            let bits = set.load(Ordering::Relaxed);
            let bit = (bits != 0).then(|| bits.trailing_zeros())?;
            set.fetch_and(!(1 << bit), Ordering::Relaxed);
            Some((bit as i32 + 1, from_kernel))
        })
}

/// Answers `SIGCHLD`. A keeper that was sent `SIGSTOP` would miss the timeout and the root's exit,
/// so it is continued. It is our child and has not been reaped, so its pid is still its own.
fn tend_children(link: &KeeperConnection) {
    let stopped = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
    if matches!(waitid(WaitId::Pid(link.keeper), stopped), Ok(Some(_))) {
        let _ = rustix::process::kill_process(link.keeper, rustix::process::Signal::CONT);
    }
    // Process 1 also inherits the orphans of whatever else enters its namespace.
    while getpid().is_init() && matches!(rustix::process::wait(WaitOptions::NOHANG), Ok(Some(_))) {}
}

/// Returns whether the signal was ignored until now.
fn catch(number: i32) -> bool {
    extern "C" fn handler(number: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // SAFETY: the kernel passes a valid record to a handler with `SA_SIGINFO`.
        let (info, sender) = unsafe { (&*info, (*info).si_pid()) };
        if number == libc::SIGCONT && sender == KEEPER.load(Ordering::Relaxed) {
            return;
        }
        // SAFETY: the relay keeps this socket open for as long as the process lives.
        let socket =
            unsafe { std::os::fd::BorrowedFd::borrow_raw(HANDLER_SOCKET.load(Ordering::Relaxed)) };
        let record = [number as u8, native::is_from_terminal(info).into()];
        // A full socket is readable, so `wait` will look at the overflow before it sleeps again.
        if rustix::net::send(socket, &record, native::SEND_FLAGS | SendFlags::DONTWAIT).is_err() {
            OVERFLOWED[usize::from(record[1])].fetch_or(1 << (number - 1), Ordering::Relaxed);
        }
    }
    // SAFETY: all zeroes is a valid action, and the handler makes one async-signal-safe call.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        let mut before: libc::sigaction = mem::zeroed();
        libc::sigaction(number, &action, &mut before);
        before.sa_sigaction == libc::SIG_IGN
    }
}

impl Drop for SignalForwarder {
    fn drop(&mut self) {
        // The handlers stay, and with them their socket.
        mem::forget(self.caught.take());
    }
}

/// Skips the exit handlers: there are none of ours, and the C library's slow a short run.
pub fn exit(code: i32) -> ! {
    let _ = io::Write::flush(&mut io::stdout());
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Exits with the same code, or dies of the same signal without a core dump.
pub fn exit_like(status: ExitStatus) -> ! {
    let Some(number) = status.signal() else {
        exit(status.code().unwrap_or(1))
    };
    let _ = setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            ..getrlimit(Resource::Core)
        },
    );
    native::forbid_core_dump();
    set_ignored(number, false);
    SignalSet::of([number]).apply(libc::SIG_UNBLOCK);
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(number) };
    // Process 1 is immune to its own signals.
    exit(128 + number)
}
