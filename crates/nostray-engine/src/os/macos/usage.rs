//! How much work a process has done, and how much memory it has.

use crate::model::ProcessInfo;

fn usage_of(process: &ProcessInfo) -> Option<libc::rusage_info_v2> {
    let pid = process.id.pid.try_into().ok()?;
    // SAFETY: the record has only numbers, and is the one that this flavor fills.
    unsafe {
        let mut usage: libc::rusage_info_v2 = std::mem::zeroed();
        let result = libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        (result == 0).then_some(usage)
    }
}

/// Another user's process gives `None`.
pub fn work_done(processes: &[&ProcessInfo]) -> Vec<Option<u64>> {
    let work = |usage: libc::rusage_info_v2| {
        let counters = [
            usage.ri_user_time,
            usage.ri_system_time,
            usage.ri_diskio_bytesread,
            usage.ri_diskio_byteswritten,
        ];
        counters.into_iter().fold(0, u64::wrapping_add)
    };
    processes.iter().map(|it| usage_of(it).map(work)).collect()
}

/// The footprint, which Activity Monitor shows. It leaves out the clean pages of shared files.
pub fn memory_used(processes: &[&ProcessInfo]) -> Vec<u64> {
    let size = |it: &&ProcessInfo| usage_of(it).map_or(0, |usage| usage.ri_phys_footprint);
    processes.iter().map(size).collect()
}
