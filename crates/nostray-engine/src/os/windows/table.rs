//! The system's table of processes, and a walk down it.

use std::collections::{HashMap, HashSet};
use std::io;

use windows_sys::Wdk::System::SystemInformation::{
    NtQuerySystemInformation, SystemProcessInformation,
};
use windows_sys::Win32::Foundation::STATUS_INFO_LENGTH_MISMATCH;
use windows_sys::Win32::System::WindowsProgramming::SYSTEM_PROCESS_INFORMATION;

use super::handle::checked_status;
use super::process::ProcessHandle;
use crate::model::{Identity, Listing};

/// Where a record's first reserved field has the creation time.
const CREATED_AT: usize = 24;

pub struct Row {
    pub pid: u32,
    pub ppid: u32,
    start: u64,
}

/// Every process of the system. Unlike a Toolhelp snapshot, it dates those that cannot be opened.
pub fn table() -> io::Result<Vec<Row>> {
    let mut buffer = vec![0_u64; 32 * 1024];
    loop {
        let (size, mut needed) = (size_of_val(&buffer[..]) as u32, 0);
        // SAFETY: the buffer is aligned, and has the size that is given.
        let status = unsafe {
            NtQuerySystemInformation(
                SystemProcessInformation,
                buffer.as_mut_ptr().cast(),
                size,
                &mut needed,
            )
        };
        if status != STATUS_INFO_LENGTH_MISMATCH {
            checked_status(status)?;
            break;
        }
        buffer = vec![0; 2 * needed.max(size) as usize / size_of::<u64>()];
    }
    let mut rows = Vec::new();
    let mut next = buffer.as_ptr().cast::<SYSTEM_PROCESS_INFORMATION>();
    loop {
        // SAFETY: the call wrote a record at the start, and wherever an earlier one points.
        let record = unsafe { next.read_unaligned() };
        rows.push(Row {
            pid: record.UniqueProcessId.addr() as u32,
            ppid: record.Reserved2.addr() as u32,
            start: u64::from_ne_bytes(std::array::from_fn(|at| record.Reserved1[CREATED_AT + at])),
        });
        match record.NextEntryOffset {
            0 => return Ok(rows),
            offset => next = next.wrapping_byte_add(offset as usize),
        }
    }
}

/// Those of `tops` that are running, and their running descendants. A console host is passed
/// over with all that it started, which under Wine is the desktop.
pub fn subtrees(tops: &[Identity]) -> io::Result<Listing> {
    let mut children = HashMap::<u32, Vec<Row>>::new();
    for row in table()? {
        children.entry(row.ppid).or_default().push(row);
    }
    let mut pending = Vec::new();
    for &top in tops.iter().rev() {
        if let Some(process) = ProcessHandle::find(top, 0)? {
            pending.push((process.read_process()?, process));
        }
    }
    let (mut processes, mut visited, mut complete) = (Vec::new(), HashSet::new(), true);
    // A parent's handle stays open while its children are looked at, so its pid is its own.
    while let Some((parent, handle)) = pending.pop() {
        let is_passed_over = handle.is_console_host() && !tops.contains(&parent.id);
        if !parent.is_alive() || is_passed_over || !visited.insert(parent.id) {
            continue;
        }
        for row in children.remove(&parent.id.pid).unwrap_or_default() {
            let look = |child: ProcessHandle| Ok((child.read_process()?, child));
            match ProcessHandle::open(row.pid, 0).and_then(|child| child.map(look).transpose()) {
                Ok(child) => pending.extend(child.filter(|(child, _)| parent.is_parent_of(child))),
                // One that is older names an earlier holder of the pid, as system processes do.
                Err(_) => complete &= row.start < parent.id.start,
            }
        }
        processes.push(parent);
    }
    Ok(Listing {
        processes,
        complete,
    })
}

/// Windows has no PID namespaces, and its start times are dates, which no restart repeats.
pub fn pid_space() -> crate::model::PidSpace {
    Default::default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_row_has_the_parent_and_the_start_that_a_handle_gives() {
        let this = crate::os::read_process(std::process::id())
            .unwrap()
            .unwrap();
        let rows = super::table().unwrap();
        let row = rows.iter().find(|row| row.pid == this.id.pid).unwrap();
        assert_eq!((row.ppid, row.start), (this.ppid, this.id.start));
    }
}
