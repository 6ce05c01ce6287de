//! Sessions, and the signals that come from them.

use std::marker::PhantomData;

use super::native_pid;
use super::signals::{SignalSet, is_ignored, set_ignored};

pub const CAN_FREEZE: bool = true;

/// `None` if the process is gone or hidden.
pub fn session_of(pid: u32) -> Option<u32> {
    // SAFETY: `getsid` has no preconditions. Unlike rustix's, it may return 0, as it does for a
    // leader in an outer PID namespace.
    u32::try_from(unsafe { libc::getsid(native_pid(pid)?.as_raw_pid()) }).ok()
}

/// The leader of this process's session, if that has a terminal. It is usually the terminal's shell.
pub fn terminal_leader() -> Option<u32> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(c"/dev/tty", flags, Mode::empty()).ok()?;
    session_of(std::process::id()).filter(|&leader| leader != 0)
}

/// Puts this process out of reach of its terminal, and of signals to its parent's group.
pub fn leave_session() {
    let _ = new_session();
}

/// Not rustix's wrapper, which relies on getting the session's id: an old gVisor returns 0.
pub(super) fn new_session() -> rustix::io::Result<()> {
    // SAFETY: `setsid` has no preconditions, and may be called between fork and exec.
    // Its one error is `EPERM`.
    match unsafe { libc::setsid() } {
        -1 => Err(rustix::io::Errno::PERM),
        _ => Ok(()),
    }
}

/// A new terminal starts afresh: under a host's `nohup` or `&`, the hang-up and Ctrl-C would
/// otherwise do nothing in it. Safe between fork and exec.
pub(super) fn reset_signals() {
    for number in 1..32 {
        set_ignored(number, false);
    }
    SignalSet::of([]).apply(libc::SIG_SETMASK);
}

/// Holds signals back from this thread and those that it starts. They take effect at the drop.
pub struct HeldSignals {
    before: SignalSet,
    _this_thread: PhantomData<*const ()>,
}

impl HeldSignals {
    /// Begins to hold them.
    pub fn hold() -> Self {
        Self {
            before: SignalSet::all().apply(libc::SIG_BLOCK),
            _this_thread: PhantomData,
        }
    }

    /// Whether one of them asks this process to end.
    pub fn is_interrupted(&self) -> bool {
        let mut pending = *SignalSet::of([]).raw();
        // SAFETY: the set is initialised, and the call only writes to it.
        unsafe { libc::sigpending(&mut pending) };
        // SAFETY: the set is initialised.
        let is_pending = |number| unsafe { libc::sigismember(&pending, number) } == 1;
        [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM]
            .into_iter()
            .any(|number| is_pending(number) && !is_ignored(number))
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        self.before.apply(libc::SIG_SETMASK);
    }
}
