//! Reads files and folders below `/proc`.

use std::fmt::Arguments;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::{Errno, Result, retry_on_intr};

use crate::model::PidSpace;
pub use crate::os::parsers::proc_records::{line_after, number};

const CHUNK: usize = 16 * 1024;

pub fn open(path: Arguments<'_>) -> Result<OwnedFd> {
    rustix::fs::open(
        format!("/proc/{path}"),
        OFlags::RDONLY | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

pub fn read(path: Arguments<'_>) -> Result<Vec<u8>> {
    read_until_short(path, 0)
}

/// For `cmdline` and `environ`, which fill the buffer unless they have ended.
pub fn read_memory(path: Arguments<'_>) -> Result<Vec<u8>> {
    read_until_short(path, CHUNK - 1)
}

fn read_until_short(path: Arguments<'_>, short: usize) -> Result<Vec<u8>> {
    let file = open(path)?;
    let mut bytes = Vec::new();
    let mut chunk = [MaybeUninit::uninit(); CHUNK];
    loop {
        let length = retry_on_intr(|| {
            let (read, _) = rustix::io::read(&file, &mut chunk)?;
            bytes.extend_from_slice(read);
            Ok(read.len())
        })?;
        if length <= short {
            return Ok(bytes);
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

pub fn pid_space() -> PidSpace {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
    let namespace = std::fs::read_link("/proc/self/ns/pid");
    PidSpace {
        boot: boot.unwrap_or_default(),
        namespace: namespace.unwrap_or_default().display().to_string(),
    }
}
