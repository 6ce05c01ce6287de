//! The system calls of `forest`.

#![allow(unsafe_code)]

use std::{io, mem, ptr};

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// Returns whether this is the child.
pub fn fork() -> io::Result<bool> {
    // SAFETY: this program has one thread.
    check(unsafe { libc::fork() }).map(|pid| pid == 0)
}

pub fn leave_session() {
    // SAFETY: takes no pointer.
    unsafe { libc::setsid() };
}

pub fn become_subreaper() -> io::Result<()> {
    // SAFETY: takes no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_usize) }).map(drop)
}

pub fn kill(pid: u32) -> io::Result<()> {
    let pid = pid
        .try_into()
        .ok()
        .filter(|&pid| pid > 1)
        .ok_or(io::ErrorKind::InvalidInput)?;
    // SAFETY: takes no pointer, and the pid names one process.
    check(unsafe { libc::kill(pid, libc::SIGKILL) }).map(drop)
}

/// Returns whether there was a child to wait for.
pub fn reap_one() -> bool {
    // SAFETY: the status may be null.
    unsafe { libc::wait(ptr::null_mut()) > 0 }
}

pub fn reap_all() {
    while reap_one() {}
}

pub fn now() -> i64 {
    // SAFETY: zeroes are a valid `timespec`, which the call fills.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as i64
}

/// The largest resident set, in KiB, of any descendant that has been waited for.
pub fn peak_of_children() -> libc::c_long {
    // SAFETY: zeroes are a valid `rusage`, which the call fills.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage.ru_maxrss
    }
}
