//! Signal numbers, masks and dispositions, and exit statuses.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{io, mem, ptr};

use rustix::io::Errno;

use super::native_pid;
use crate::model::Signal;
use crate::os::{native, signal_from_number, signal_number};

pub const NAMED_SIGNALS: [(Signal, i32); 9] = [
    (Signal::Hangup, libc::SIGHUP),
    (Signal::Interrupt, libc::SIGINT),
    (Signal::Quit, libc::SIGQUIT),
    (Signal::Terminate, libc::SIGTERM),
    (Signal::Kill, libc::SIGKILL),
    (Signal::User1, libc::SIGUSR1),
    (Signal::User2, libc::SIGUSR2),
    (Signal::Stop, libc::SIGSTOP),
    (Signal::Continue, libc::SIGCONT),
];

/// The names of the signals that are [`Signal::Other`].
pub const OTHER_SIGNALS: &[(&str, i32)] = &[
    ("ABRT", libc::SIGABRT),
    ("ALRM", libc::SIGALRM),
    ("BUS", libc::SIGBUS),
    ("CHLD", libc::SIGCHLD),
    ("FPE", libc::SIGFPE),
    ("ILL", libc::SIGILL),
    ("IO", libc::SIGIO),
    ("PIPE", libc::SIGPIPE),
    ("PROF", libc::SIGPROF),
    ("SEGV", libc::SIGSEGV),
    ("SYS", libc::SIGSYS),
    ("TRAP", libc::SIGTRAP),
    ("TSTP", libc::SIGTSTP),
    ("TTIN", libc::SIGTTIN),
    ("TTOU", libc::SIGTTOU),
    ("URG", libc::SIGURG),
    ("VTALRM", libc::SIGVTALRM),
    ("WINCH", libc::SIGWINCH),
    ("XCPU", libc::SIGXCPU),
    ("XFSZ", libc::SIGXFSZ),
    #[cfg(target_os = "linux")]
    ("PWR", libc::SIGPWR),
    #[cfg(target_os = "macos")]
    ("INFO", libc::SIGINFO),
];

pub fn is_signal_number(number: i32) -> bool {
    (1..=native::last_signal()).contains(&number)
}

pub fn native_signal(signal: Signal) -> io::Result<rustix::process::Signal> {
    let number = signal_number(signal);
    if !is_signal_number(number) {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("there is no signal {number}"),
        ));
    }
    // SAFETY: the number is a valid signal, and it is only ever sent to other processes.
    Ok(unsafe { rustix::process::Signal::from_raw_unchecked(number) })
}

/// The caller must know that `pid` has not been recycled. A process that is gone is no error.
pub fn kill(pid: u32, signal: Signal) -> io::Result<()> {
    let pid = native_pid(pid).ok_or(io::ErrorKind::InvalidInput)?;
    match rustix::process::kill_process(pid, native_signal(signal)?) {
        Ok(()) | Err(Errno::SRCH) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The signal that ended a process; with `as_shells_do`, also the one in an exit code of 128 + n.
pub fn fatal_signal(status: ExitStatus, as_shells_do: bool) -> Option<Signal> {
    let in_code = status
        .code()
        .map(|code| code - 128)
        .filter(|&number| as_shells_do && number > 0);
    status.signal().or(in_code).map(signal_from_number)
}

pub fn status_to_raw(status: ExitStatus) -> i64 {
    status.into_raw().into()
}

pub fn status_from_raw(raw: i64) -> ExitStatus {
    ExitStatus::from_raw(raw as i32)
}

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn of(numbers: impl IntoIterator<Item = i32>) -> Self {
        // SAFETY: a set is plain bits, and both calls only write to the set that they are given.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            for number in numbers {
                libc::sigaddset(&mut set, number);
            }
            Self(set)
        }
    }

    pub fn all() -> Self {
        Self::of(1..=native::last_signal())
    }

    /// The calling thread's mask.
    pub fn blocked() -> Self {
        Self::of([]).apply(libc::SIG_BLOCK)
    }

    pub fn raw(&self) -> &libc::sigset_t {
        &self.0
    }

    /// Changes the calling thread's mask, and returns the one before.
    pub fn apply(&self, how: i32) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    pub fn to_bits(self) -> u64 {
        // SAFETY: the set is initialised.
        let is_member = |number| unsafe { libc::sigismember(&self.0, number) } == 1;
        (1..=64)
            .filter(|&number| is_member(number))
            .map(|number| 1 << (number - 1))
            .sum()
    }

    pub fn from_bits(bits: u64) -> Self {
        Self::of((1..=64).filter(|number| bits >> (number - 1) & 1 == 1))
    }
}

pub fn is_ignored(number: i32) -> bool {
    // SAFETY: all zeroes is a valid action, and a null new action changes nothing.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(number, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ignores a signal, or gives it its default action. Returns whether it was ignored before.
pub fn set_ignored(number: i32, ignored: bool) -> bool {
    // SAFETY: neither disposition runs any code of ours.
    unsafe {
        libc::signal(
            number,
            if ignored {
                libc::SIG_IGN
            } else {
                libc::SIG_DFL
            },
        ) == libc::SIG_IGN
    }
}

/// What the root must start with, of the state that owner and keeper change for themselves.
#[derive(Clone, Copy)]
pub struct Inherited {
    pub mask: SignalSet,
    pub ignores_sigpipe: bool,
    pub ignores_sigchld: bool,
    /// Standard descriptors that were closed until Rust's runtime opened `/dev/null` on them.
    pub closed: [bool; 3],
}

impl Inherited {
    /// Safe between fork and exec.
    pub fn restore(&self) {
        set_ignored(libc::SIGPIPE, self.ignores_sigpipe);
        set_ignored(libc::SIGCHLD, self.ignores_sigchld);
        for fd in (0..3).filter(|&fd| self.closed[fd as usize]) {
            // SAFETY: the process is about to exec, and uses this descriptor no more.
            unsafe { libc::close(fd) };
        }
        self.mask.apply(libc::SIG_SETMASK);
    }
}

/// Whether we lack the permission to signal this process. It sends nothing.
pub fn is_protected(pid: u32) -> bool {
    native_pid(pid).is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(Errno::PERM))
}
