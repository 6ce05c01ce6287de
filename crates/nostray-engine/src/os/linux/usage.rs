//! How much work a process has done, and how much memory it has.

use std::time::Duration;

use super::procfs;
use super::stat::Stat;
use super::time_limit::{self, Part};
use crate::model::ProcessInfo;
use crate::os::unix::read_clock;

/// Processor time is counted in nanoseconds, so every read or write moves it too. A process in
/// uninterruptible sleep is waiting for its I/O to finish, and gives `None`.
pub fn work_done(processes: &[&ProcessInfo]) -> Vec<Option<u64>> {
    let work = |&pid: &u32| {
        let stat = Stat::read(pid).ok().filter(|stat| stat.state != b'D')?;
        Some(cpu_time(pid).map_or(stat.cpu_ticks, |time| time.as_nanos() as u64))
    };
    let pids = Vec::from_iter(processes.iter().map(|it| it.id.pid));
    time_limit::batch(move || pids.iter().map(work).collect())
}

fn cpu_time(pid: u32) -> Option<Duration> {
    let mut clock = 0;
    // SAFETY: the pointer is to a local of the right type.
    let error = unsafe { libc::clock_getcpuclockid(pid.try_into().ok()?, &mut clock) };
    read_clock((error == 0).then_some(clock)?)
}

/// A page that several processes share is divided among them. Where that cannot be read, as for
/// another user's process, the resident size stands in.
pub fn memory_used(processes: &[&ProcessInfo]) -> Vec<u64> {
    let size = |&(pid, resident): &(u32, u64)| {
        let rollup = move || procfs::read(format_args!("{pid}/smaps_rollup"));
        match time_limit::read(pid, Part::Memory, rollup) {
            Ok(text) => proportional_size(&text).unwrap_or(resident),
            // The process may have exited, or have left its parent's memory by an exec.
            Err(_) => Stat::read(pid).map_or(0, |stat| stat.into_info(pid, 0).resident_bytes),
        }
    };
    let sizes = Vec::from_iter(processes.iter().map(|it| (it.id.pid, it.resident_bytes)));
    time_limit::batch(move || sizes.iter().map(size).collect())
}

fn proportional_size(rollup: &[u8]) -> Option<u64> {
    let bytes = |label| {
        let kibibytes = procfs::line_after(rollup, label)?.strip_suffix(" kB")?;
        Some(kibibytes.parse::<u64>().ok()? * 1024)
    };
    Some(bytes("Pss:")? + bytes("SwapPss:").unwrap_or(0))
}
