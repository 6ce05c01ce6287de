//! The signals of the `nostray` command: it catches them to pass them on, and ends as the root did.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, exit};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};
use std::time::Duration;
use std::{io, mem};

use rustix::event::{PollFd, PollFlags};
use rustix::net::{RecvFlags, SendFlags};
use rustix::process::{
    Pid, Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions, getpid, getrlimit, setrlimit, waitid,
};

use super::signals::{Inherited, SignalSet, is_ignored, set_ignored};
use super::streams::release_descriptors;
use super::{KeeperConnection, poll};
use crate::model::{CaughtSignal, Signal};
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

pub fn can_send(_: Signal) -> bool {
    true
}

pub fn can_catch(signal: Signal) -> bool {
    !OUR_OWN.contains(&signal_number(signal))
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

    /// For a root that stands in for a child of its own. It catches only the signals that are meant
    /// to end or to prod a program, and leaves ignored ones ignored, so that its children inherit that.
    pub fn for_supervisor() -> io::Result<Self> {
        use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
        let (reader, writer) = native::socket_pair()?;
        writer.set_nonblocking(true)?;
        HANDLER_SOCKET.store(writer.as_raw_fd(), Ordering::Relaxed);
        let inherited = Inherited {
            mask: SignalSet::blocked(),
            ignores_sigpipe: false,
            ignores_sigchld: set_ignored(SIGCHLD, false),
            closed: [false; 3],
        };
        for number in [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
            if !is_ignored(number) {
                catch(number);
            }
        }
        Ok(Self {
            inherited,
            caught: Some((reader, writer)),
            ignored_at_start: Vec::new(),
        })
    }

    /// Once the root runs, this process gives up the command's descriptors and starts to catch signals.
    pub fn listen(&mut self, connection: &KeeperConnection) {
        release_descriptors(true);
        let Ok(pair) = native::socket_pair() else {
            // Signals then end this process, and the keeper ends the tree.
            self.inherited.mask.apply(libc::SIG_SETMASK);
            return;
        };
        let (_, writer) = self.caught.insert(pair);
        // On macOS a send waits for room in spite of `MSG_DONTWAIT`.
        let _ = writer.set_nonblocking(true);
        HANDLER_SOCKET.store(writer.as_raw_fd(), Ordering::Relaxed);
        KEEPER.store(connection.keeper.as_raw_pid(), Ordering::Relaxed);
        let passed_on = (1..=native::last_signal()).filter(|number| !OUR_OWN.contains(number));
        self.ignored_at_start = passed_on.filter(|&number| catch(number)).collect();
        catch(libc::SIGCHLD);
        // With SIGTTOU held back, a line of ours cannot stop a job that is in the background.
        SignalSet::of([libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU]).apply(libc::SIG_SETMASK);
    }

    /// Sleeps until a signal comes, and returns it; or until the keeper has sent something.
    pub fn wait(&self, connection: &KeeperConnection) -> io::Result<Option<CaughtSignal>> {
        let Some((caught, _)) = &self.caught else {
            return connection.wait_readable(None).map(|()| None);
        };
        poll(
            &mut [PollFd::new(caught, PollFlags::IN), connection.interest()],
            has_overflowed().then_some(Duration::ZERO),
        )?;
        Ok(self.take_signal())
    }

    /// Sleeps until a signal comes, and returns it. It may return early.
    pub fn wait_for_signal(&self, timeout: Duration) -> Option<CaughtSignal> {
        let caught = self
            .caught
            .iter()
            .map(|(caught, _)| PollFd::new(caught, PollFlags::IN));
        let timeout = if has_overflowed() {
            Duration::ZERO
        } else {
            timeout
        };
        let _ = poll(&mut Vec::from_iter(caught), Some(timeout));
        self.take_signal()
    }

    fn take_signal(&self) -> Option<CaughtSignal> {
        let mut record = [0; 2];
        let (number, from_kernel) =
            match rustix::net::recv(&self.caught.as_ref()?.0, &mut record, RecvFlags::DONTWAIT) {
                Ok((2, _)) => (i32::from(record[0]), record[1] == 1),
                _ => take_overflowed()?,
            };
        if number == libc::SIGCHLD {
            tend_children();
            return None;
        }
        Some(CaughtSignal {
            signal: signal_from_number(number),
            from_terminal: from_kernel && reaches_whole_group(number),
            was_ignored: self.ignored_at_start.contains(&number),
        })
    }

    /// Stops this process as the root was stopped, so that the shell takes the terminal back.
    /// Returns false, without stopping, if the keeper has sent something that must be read first.
    pub fn suspend(&self, signal: Signal, connection: &KeeperConnection) -> bool {
        let number = if signal == Signal::Stop {
            libc::SIGTSTP
        } else {
            signal_number(signal)
        };
        let mask = SignalSet::of([number]).apply(libc::SIG_BLOCK);
        set_ignored(number, false);
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(number) };
        // If the root is continued, the keeper first says so and then sends SIGCONT. Either that
        // line is here by now, or the SIGCONT is still to come, and will cancel the stop or end it.
        let ready = poll(&mut [connection.interest()], Some(Duration::ZERO));
        let has_news = ready.is_ok_and(|ready| ready > 0);
        if has_news {
            set_ignored(number, true);
        }
        SignalSet::of([number]).apply(libc::SIG_UNBLOCK);
        catch(number);
        mask.apply(libc::SIG_SETMASK);
        !has_news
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

fn has_overflowed() -> bool {
    OVERFLOWED
        .iter()
        .any(|set| set.load(Ordering::Relaxed) != 0)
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
/// so it is continued. `waitid` finds only our own child, so the pid is still the keeper's.
fn tend_children() {
    let stopped = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
    if let Some(keeper) = Pid::from_raw(KEEPER.load(Ordering::Relaxed))
        && matches!(waitid(WaitId::Pid(keeper), stopped), Ok(Some(_)))
    {
        let _ = rustix::process::kill_process(keeper, rustix::process::Signal::CONT);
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
        // SAFETY: the forwarder keeps this socket open for as long as the process lives.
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

/// The signals whose default action is a core dump on macOS. Number 7 is `SIGEMT` there.
const CRASHES: [i32; 9] = [
    libc::SIGQUIT,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGABRT,
    7,
    libc::SIGFPE,
    libc::SIGBUS,
    libc::SIGSEGV,
    libc::SIGSYS,
];

/// Exits with the same code, or dies of the same signal without a core dump.
pub fn exit_like(status: ExitStatus) -> ! {
    let Some(number) = status.signal() else {
        exit(status.code().unwrap_or(1))
    };
    // macOS files a crash report for whoever dies of such a signal, whatever its limits are. The
    // report would blame this program, so it exits with the code that shells give for the signal.
    if super::behaves_as_macos() && CRASHES.contains(&number) {
        exit(128 + number)
    }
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
    // Process 1 is immune to its own signals, except under gVisor, so it gives the shell's status.
    if std::process::id() != 1 {
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(number) };
    }
    exit(128 + number)
}
