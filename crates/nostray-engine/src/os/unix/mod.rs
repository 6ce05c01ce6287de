//! What Linux and macOS share: the keeper as a process, its sockets, and signals.

mod c_strings;
mod dial;
mod keeper_connection;
mod keeper_io;
mod launch;
mod listener;
#[cfg(feature = "pty")]
pub mod pty;
mod root;
pub mod session;
mod signal_forwarder;
mod signals;
mod streams;
mod terminal_modes;
mod title;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, WaitStatus};

use super::tracker_api::ChildChange;
use crate::model::Change;

#[cfg(target_os = "macos")]
pub use c_strings::{CStrings, environment_entry};
pub use dial::{PeerStream, dial};
pub use keeper_connection::KeeperConnection;
#[cfg(feature = "tokio")]
pub use keeper_connection::Readiness;
pub use keeper_io::NativeKeeperIo;
pub(crate) use launch::keeper_entry;
pub use launch::{
    KeeperEntry, is_launched_keeper, launch_keeper, principal, run_in_keeper_process, split_keeper,
};
pub use root::{PreparedTracker, run_unguarded, start_root};
pub use signal_forwarder::{SignalForwarder, can_catch, can_send, exit_like};
pub use signals::{
    NAMED_SIGNALS, OTHER_SIGNALS, SignalSet, fatal_signal, is_protected, is_signal_number, kill,
    native_signal, status_from_raw, status_to_raw,
};
#[cfg(feature = "tokio")]
pub use streams::async_input_channel;
pub use streams::{Channel, read_to_end_or_quiet, stdin_has_other_end, stream_pipe};
pub use terminal_modes::TerminalModes;

pub const HAS_ZOMBIES: bool = true;

/// Whether this is macOS, or a test on Linux that takes its ways.
pub fn behaves_as_macos() -> bool {
    #[cfg(all(target_os = "linux", debug_assertions))]
    return super::native::imitated_macos::is_selected();
    #[cfg(not(all(target_os = "linux", debug_assertions)))]
    return cfg!(target_os = "macos");
}

/// `None` for 0 and for numbers that would be negative: those name groups of processes.
pub fn native_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(i32::try_from(pid).ok()?)
}

pub fn parent_pid() -> Option<u32> {
    rustix::process::getppid().map(|pid| pid.as_raw_pid().unsigned_abs())
}

/// The group of a process, or of this one for 0. Unlike rustix's, the answer may be 0, as it is
/// for a group in an outer PID namespace.
pub fn process_group(pid: u32) -> i32 {
    // SAFETY: `getpgid` has no preconditions.
    unsafe { libc::getpgid(pid as i32) }
}

/// What a child's wait status would mean if the child were the root.
pub fn child_change((pid, status): (Pid, WaitStatus)) -> ChildChange {
    // macOS encodes "continued" as a stop by `SIGCONT`, so that is tested first.
    let change = match status.stopping_signal() {
        _ if status.continued() => Change::RootResumed,
        Some(number) => Change::RootSuspended(super::signal_from_number(number)),
        None => Change::RootExited(status_from_raw(status.as_raw().into())),
    };
    (pid.as_raw_pid().unsigned_abs(), change)
}

pub fn own_cpu_time() -> Option<Duration> {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    // SAFETY: all zeroes is a valid time, and the call only writes to it.
    let (result, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time), time)
    };
    (result == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

pub fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

/// How many descriptors are ready. It may return 0 early.
pub fn poll(fds: &mut [PollFd<'_>], timeout: Option<Duration>) -> io::Result<usize> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout.min(DAY)).ok());
    match rustix::event::poll(fds, timeout.as_ref()) {
        Err(Errno::INTR) => Ok(0),
        ready => Ok(ready?),
    }
}

/// Returns whether the watched process ended within `timeout`.
pub fn await_exit(watch: &super::native::ExitWatch, timeout: Duration) -> io::Result<bool> {
    let start = Instant::now();
    loop {
        let left = timeout.saturating_sub(start.elapsed());
        let pause = watch
            .poll_interval()
            .map_or(left, |most| (start.elapsed() / 4).min(most).min(left));
        let mut fds = Vec::from_iter(
            watch
                .descriptor()
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
        );
        let ended = watch.has_ended(poll(&mut fds, Some(pause))? > 0);
        if ended || left.is_zero() {
            return Ok(ended);
        }
    }
}
