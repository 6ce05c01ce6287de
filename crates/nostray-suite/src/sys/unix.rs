//! Locks, signals and inherited state on Linux and macOS.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use libc::c_int;

pub const HAS_SIGNALS: bool = true;
pub const FIRST_TIMEOUT: Duration = Duration::from_millis(250);

/// Turns a C call's -1 into its error.
pub fn check(result: c_int) -> io::Result<c_int> {
    if result == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().expect("the folder exists")
}

/// Takes a share of the lock. Children inherit it, so that a member holds it from its first instant.
pub fn hold_lock(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    file.lock_shared()?;
    // SAFETY: changes a flag on a descriptor that `file` owns.
    check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) })?;
    Ok(file)
}

pub fn lock_is_free(path: &Path) -> bool {
    let file = File::open(path).expect("the lock exists");
    match file.try_lock() {
        // Closing is not enough: a child that another test is starting has a copy of the descriptor until its exec.
        Ok(()) => file.unlock().is_ok(),
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(error)) => panic!("cannot probe the lock: {error}"),
    }
}

/// Signals one process that the test started.
#[track_caller]
pub fn signal(pid: u32, signal: c_int) {
    // SAFETY: takes no pointer, and `target` rules out the values that mean many processes.
    check(unsafe { libc::kill(target(pid), signal) }).expect("the process can be signalled");
}

/// Signals the group that a process started by the test leads.
#[track_caller]
pub fn signal_group(leader: u32, signal: c_int) {
    // SAFETY: takes no pointer, and `target` rules out the values that mean other groups.
    check(unsafe { libc::killpg(target(leader), signal) }).expect("the group can be signalled");
}

#[track_caller]
fn target(pid: u32) -> libc::pid_t {
    pid.try_into()
        .ok()
        .filter(|&pid| pid > 1)
        .expect("the pid of one ordinary process")
}

/// The command starts with exactly these standard signals ignored and blocked, whatever the suite inherited.
pub fn with_signals<'a>(
    command: &'a mut Command,
    ignored: &'static [c_int],
    blocked: &'static [c_int],
) -> &'a mut Command {
    // SAFETY: the closure makes only async-signal-safe calls, on a set that it owns.
    unsafe {
        command.pre_exec(move || {
            let mut mask = std::mem::zeroed();
            libc::sigemptyset(&mut mask);
            for signal in 1..32 {
                libc::signal(
                    signal,
                    if ignored.contains(&signal) {
                        libc::SIG_IGN
                    } else {
                        libc::SIG_DFL
                    },
                );
                if blocked.contains(&signal) {
                    libc::sigaddset(&mut mask, signal);
                }
            }
            check(libc::sigprocmask(
                libc::SIG_SETMASK,
                &mask,
                std::ptr::null_mut(),
            ))
            .map(drop)
        })
    }
}

/// Undoes a `nohup` or a `&` around the suite.
pub fn with_default_signals(command: &mut Command) -> &mut Command {
    with_signals(command, &[], &[])
}

pub fn in_new_session(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| check(libc::setsid()).map(drop)) }
}

/// The command inherits this descriptor, which must stay open until it has started.
pub fn inheriting(command: &mut Command, descriptor: RawFd) -> &mut Command {
    // SAFETY: `fcntl` is async-signal-safe and changes only the child's table.
    unsafe { command.pre_exec(move || check(libc::fcntl(descriptor, libc::F_SETFD, 0)).map(drop)) }
}

/// The command starts with this descriptor closed.
pub fn closing(command: &mut Command, descriptor: RawFd) -> &mut Command {
    // SAFETY: `close` is async-signal-safe and changes only the child's table.
    unsafe { command.pre_exec(move || check(libc::close(descriptor)).map(drop)) }
}

pub fn with_descriptor_limit(command: &mut Command, limit: libc::rlim_t) -> &mut Command {
    let limit = libc::rlimit {
        rlim_cur: limit,
        rlim_max: limit,
    };
    // SAFETY: `setrlimit` is a plain system call that reads a value the closure owns.
    unsafe {
        command.pre_exec(move || check(libc::setrlimit(libc::RLIMIT_NOFILE, &limit)).map(drop))
    }
}

/// The command may dump core as far as the hard limit allows.
pub fn allowing_cores(command: &mut Command) -> &mut Command {
    // SAFETY: both are plain system calls, on a value that the closure owns.
    unsafe {
        command.pre_exec(|| {
            let mut limit = libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            };
            check(libc::getrlimit(libc::RLIMIT_CORE, &mut limit))?;
            limit.rlim_cur = limit.rlim_max;
            check(libc::setrlimit(libc::RLIMIT_CORE, &limit)).map(drop)
        })
    }
}
