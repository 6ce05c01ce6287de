//! How much work a process has done, and how much memory it has.

use std::os::windows::io::{AsHandle, AsRawHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{GetProcessIoCounters, GetProcessTimes, IO_COUNTERS};

use super::handle::checked;
use super::process::{ProcessHandle, ticks};
use crate::model::ProcessInfo;

/// The keeper may be a thread of a busy process, whose time says nothing about the keeper's.
pub fn own_cpu_time() -> Option<Duration> {
    None
}

/// Processor time moves only in steps of about 16 ms, so operations of I/O are counted too.
pub fn work_done(processes: &[&ProcessInfo]) -> Vec<Option<u64>> {
    let work = |process: &&ProcessInfo| {
        let process = ProcessHandle::find(process.id, 0).ok()??;
        let handle = process.as_handle().as_raw_handle();
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        let mut io = IO_COUNTERS::default();
        // SAFETY: the handle is open, and each pointer is to a local of the right type.
        unsafe {
            checked(GetProcessTimes(
                handle,
                &mut created,
                &mut exited,
                &mut kernel,
                &mut user,
            ))
            .ok()?;
            checked(GetProcessIoCounters(handle, &mut io)).ok()?;
        }
        let operations = io.ReadOperationCount + io.WriteOperationCount + io.OtherOperationCount;
        Some(ticks(kernel) + ticks(user) + operations)
    };
    processes.iter().map(work).collect()
}

/// The private memory that each has committed, which is also what a job counts.
pub fn memory_used(processes: &[&ProcessInfo]) -> Vec<u64> {
    let size = |process: &ProcessInfo| {
        let process = ProcessHandle::find(process.id, 0).ok()??;
        let handle = process.as_handle().as_raw_handle();
        let mut counters = PROCESS_MEMORY_COUNTERS::default();
        let room = size_of_val(&counters) as u32;
        // SAFETY: the handle is open, and the call writes no more than `room` bytes.
        checked(unsafe { K32GetProcessMemoryInfo(handle, &mut counters, room) }).ok()?;
        Some(counters.PagefileUsage as u64)
    };
    processes.iter().map(|it| size(it).unwrap_or(0)).collect()
}
