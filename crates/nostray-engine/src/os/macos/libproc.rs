//! The calls that ask about processes. Only those that return a `Vec` allocate.

use std::ffi::{CStr, c_void};
use std::os::fd::RawFd;
use std::ptr::{self, NonNull};
use std::{io, mem};

use rustix::io::{Errno, Result};

use super::records::Record;

/// Without this argument a process is "not found" from the start of its exit, while its files are
/// still open. With it, the status flavors find it until it has been reaped.
const EVEN_IF_EXITING: u64 = 1;

/// `libproc` returns 0 for an error too, so `errno` is cleared first to tell the two apart.
fn bytes_written(call: impl FnOnce() -> i32) -> Result<usize> {
    // SAFETY: `__error` points to this thread's `errno`.
    unsafe { *libc::__error() = 0 };
    let written = call();
    match io::Error::last_os_error().raw_os_error() {
        Some(error @ 1..) if written <= 0 => Err(Errno::from_raw_os_error(error)),
        _ => Ok(written.max(0) as usize),
    }
}

fn filled<R: Record>(call: impl FnOnce(*mut c_void, i32) -> i32) -> Result<R> {
    // SAFETY: any bits are a valid record.
    let mut record: R = unsafe { mem::zeroed() };
    let written = bytes_written(|| call((&raw mut record).cast(), size_of::<R>() as i32))?;
    (written == size_of::<R>())
        .then_some(record)
        .ok_or(Errno::NOTSUP)
}

fn native(pid: u32) -> Result<i32> {
    i32::try_from(pid)
        .ok()
        .filter(|&pid| pid > 0)
        .ok_or(Errno::SRCH)
}

pub fn about<R: Record>(pid: u32) -> Result<R> {
    about_address(pid, EVEN_IF_EXITING)
}

pub fn about_address<R: Record>(pid: u32, address: u64) -> Result<R> {
    let pid = native(pid)?;
    // SAFETY: the buffer has the size that is given.
    filled(|buffer, size| unsafe { libc::proc_pidinfo(pid, R::FLAVOR, address, buffer, size) })
}

pub fn about_descriptor<R: Record>(pid: u32, fd: RawFd) -> Result<R> {
    let pid = native(pid)?;
    // SAFETY: the buffer has the size that is given.
    filled(|buffer, size| unsafe { libc::proc_pidfdinfo(pid, fd, R::FLAVOR, buffer, size) })
}

/// The kernel cuts a list short without saying so, to the caller's buffer or to its own, which
/// has room for 20 more than it counted a moment before.
pub fn all_pids() -> Result<Vec<u32>> {
    const PROC_ALL_PIDS: u32 = 1;
    let list = |buffer: *mut u32, room: usize| {
        let size = (room * size_of::<u32>()) as i32;
        // SAFETY: the buffer is null, which asks for the size, or has the size that is given.
        bytes_written(|| unsafe { libc::proc_listpids(PROC_ALL_PIDS, 0, buffer.cast(), size) })
            .map(|bytes| bytes / size_of::<u32>())
    };
    for _ in 0..8 {
        let mut pids = vec![0; list(ptr::null_mut(), 0)?];
        let count = list(pids.as_mut_ptr(), pids.len())?;
        if (1..pids.len()).contains(&count) {
            pids.truncate(count);
            pids.retain(|&pid| pid != 0);
            return Ok(pids);
        }
    }
    Err(Errno::AGAIN)
}

pub const NO_DESCRIPTOR: libc::proc_fdinfo = libc::proc_fdinfo {
    proc_fd: -1,
    proc_fdtype: 0,
};

/// As many of a process's descriptors as fit, lowest first.
pub fn first_descriptors(pid: u32, room: &mut [libc::proc_fdinfo]) -> Result<&[libc::proc_fdinfo]> {
    let (pid, size) = (native(pid)?, size_of_val(room) as i32);
    // SAFETY: the buffer has the size that is given, and holds only integers.
    let written = bytes_written(|| unsafe {
        libc::proc_pidinfo(
            pid,
            libc::PROC_PIDLISTFDS,
            0,
            room.as_mut_ptr().cast(),
            size,
        )
    })?;
    Ok(&room[..written / size_of::<libc::proc_fdinfo>()])
}

pub fn descriptors(pid: u32) -> Result<Vec<libc::proc_fdinfo>> {
    let mut room = vec![NO_DESCRIPTOR; 256];
    loop {
        let count = first_descriptors(pid, &mut room)?.len();
        if count < room.len() {
            room.truncate(count);
            return Ok(room);
        }
        room.resize(count * 4, NO_DESCRIPTOR);
    }
}

/// The `KERN_PROCARGS2` block of a process of this user.
pub fn argument_block(pid: u32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, native(pid).ok()?];
    let mut read = |buffer: *mut u8, mut size: usize| {
        // SAFETY: the name has three parts. The buffer is null, which asks for the size, or has
        // the size that is given.
        let failed = unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                3,
                buffer.cast(),
                &mut size,
                ptr::null_mut(),
                0,
            )
        };
        (failed == 0).then_some(size)
    };
    // After an exec in between, a block that is too long loses its beginning, and fills the buffer.
    let mut block = vec![0; read(ptr::null_mut(), 0)? + 1];
    let length = read(block.as_mut_ptr(), block.len()).filter(|&length| length < block.len())?;
    block.truncate(length);
    Some(block)
}

/// The serial numbers of processes begin again at each boot. There are no PID namespaces.
pub fn pid_space() -> crate::model::PidSpace {
    let mut uuid = [0_u8; 64];
    let (name, mut size) = (c"kern.bootsessionuuid".as_ptr(), uuid.len());
    // SAFETY: the name is terminated, and the buffer has the size that is given.
    unsafe {
        libc::sysctlbyname(
            name,
            uuid.as_mut_ptr().cast(),
            &mut size,
            ptr::null_mut(),
            0,
        )
    };
    crate::model::PidSpace {
        boot: String::from_utf8_lossy(super::records::terminated(&uuid)).into_owned(),
        namespace: String::new(),
    }
}

/// The address of a function that not every macOS has.
pub fn optional_function(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is terminated.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}
