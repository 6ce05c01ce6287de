//! Reads files and folders below `/proc`.

use std::fmt::Arguments;
use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::{Errno, Result};

pub use crate::sys::portable::proc_records::{line_after, number};

pub fn open(path: Arguments<'_>) -> Result<OwnedFd> {
    rustix::fs::open(
        format!("/proc/{path}"),
        OFlags::RDONLY | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

pub fn read(path: Arguments<'_>) -> Result<Vec<u8>> {
    let file = open(path)?;
    let mut bytes = Vec::new();
    loop {
        bytes.reserve(4096);
        match rustix::io::read(&file, spare_capacity(&mut bytes)) {
            Ok(0) => return Ok(bytes),
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error),
        }
    }
}

/// The entries of a folder whose names are numbers: processes, threads or descriptors.
pub fn numbered_entries(folder: &OwnedFd) -> Result<Vec<u32>> {
    let mut buffer = Vec::with_capacity(16 * 1024);
    let mut entries = RawDir::new(folder, buffer.spare_capacity_mut());
    let mut numbers = Vec::new();
    while let Some(entry) = entries.next() {
        numbers.extend(number::<u32>(entry?.file_name().to_bytes()));
    }
    Ok(numbers)
}

pub fn all_pids() -> Result<Vec<u32>> {
    numbered_entries(&open(format_args!(""))?)
}

pub fn threads(pid: u32) -> Result<Vec<u32>> {
    numbered_entries(&open(format_args!("{pid}/task"))?)
}

/// Whether the error says that the process has been reaped, or is hidden from us.
pub fn is_absent(error: Errno) -> bool {
    matches!(error, Errno::NOENT | Errno::SRCH)
}
