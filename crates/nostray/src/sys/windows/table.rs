//! The system's table of processes, and a walk down it.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::ERROR_NO_MORE_FILES;
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};

use super::handle::{checked, has_code, owned};
use super::process::ProcessHandle;
use crate::sys::portable::job_kinship::is_parent;
use crate::sys::{Identity, Listing};

pub struct Row {
    pub pid: u32,
    ppid: u32,
}

/// Every process of the system.
pub fn table() -> io::Result<Vec<Row>> {
    // SAFETY: the call takes no pointer, and the handle is new.
    let snapshot = unsafe { owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) }?;
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    let mut rows = Vec::new();
    loop {
        let read = if rows.is_empty() {
            Process32FirstW
        } else {
            Process32NextW
        };
        // SAFETY: the snapshot is open, and the entry has its size in it.
        match checked(unsafe { read(snapshot.as_raw_handle(), &mut entry) }) {
            Err(error) if has_code(&error, ERROR_NO_MORE_FILES) => return Ok(rows),
            result => result?,
        }
        rows.push(Row {
            pid: entry.th32ProcessID,
            ppid: entry.th32ParentProcessID,
        });
    }
}

/// Those of `tops` that are running, and their running descendants. A console host is passed
/// over with all that it started, which under Wine is the desktop.
pub fn lineage(tops: &[Identity]) -> io::Result<Listing> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for row in table()? {
        children.entry(row.ppid).or_default().push(row.pid);
    }
    let mut pending = Vec::new();
    for &top in tops.iter().rev() {
        if let Some(process) = ProcessHandle::find(top, 0)? {
            pending.push((process.sight()?, process));
        }
    }
    let (mut processes, mut visited, mut complete) = (Vec::new(), HashSet::new(), true);
    // A parent's handle stays open while its children are looked at, so its pid is its own.
    while let Some((parent, handle)) = pending.pop() {
        let is_passed_over = handle.is_console_host() && !tops.contains(&parent.id);
        if !parent.is_alive() || is_passed_over || !visited.insert(parent.id) {
            continue;
        }
        for pid in children.remove(&parent.id.pid).unwrap_or_default() {
            let look = |child: ProcessHandle| Ok((child.sight()?, child));
            match ProcessHandle::open(pid, 0).and_then(|child| child.map(look).transpose()) {
                Ok(child) => pending.extend(child.filter(|(child, _)| is_parent(&parent, child))),
                Err(_) => complete = false,
            }
        }
        processes.push(parent);
    }
    Ok(Listing {
        processes,
        complete,
    })
}
