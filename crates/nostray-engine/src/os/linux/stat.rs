//! Reads `/proc/PID/stat`.

use std::time::Duration;

use rustix::io::{Errno, Result};

use super::procfs;
use super::time_limit::{self, Part};
use crate::model::{Identity, ProcessInfo};
use crate::os::algorithms::proc_walk::state_from_letter;
pub use crate::os::parsers::proc_records::Stat;

impl Stat {
    pub fn read(pid: u32) -> Result<Self> {
        Self::read_in(pid, pid.to_string())
    }

    pub fn of_thread(pid: u32, thread: u32) -> Result<Self> {
        Self::read_in(pid, format!("{pid}/task/{thread}"))
    }

    fn read_in(pid: u32, folder: String) -> Result<Self> {
        time_limit::read(pid, Part::Stat, move || {
            // The kernel writes the whole record at once, and it is well below this size.
            let mut record = [0; 2048];
            let length =
                rustix::io::read(procfs::open(format_args!("{folder}/stat"))?, &mut record)?;
            Self::parse(&record[..length]).ok_or(if length == 0 { Errno::SRCH } else { Errno::IO })
        })
    }

    pub fn into_info(self, pid: u32, serial: u64) -> ProcessInfo {
        let time = |ticks: u64| {
            Duration::from_millis(ticks.saturating_mul(1000) / constant(libc::_SC_CLK_TCK))
        };
        ProcessInfo {
            id: Identity {
                pid,
                start: self.start_ticks,
                serial,
            },
            ppid: self.ppid,
            state: state_from_letter(self.state, self.threads),
            age: uptime().saturating_sub(time(self.start_ticks)),
            cpu: Some(time(self.cpu_ticks)),
            resident_bytes: self
                .resident_pages
                .saturating_mul(constant(libc::_SC_PAGESIZE)),
            name: self.name,
            has_run_exec: Some(self.has_run_exec),
            // Programs differ in size, and most are loaded at a random address.
            image: self.code.end,
        }
    }
}

// The next two functions avoid rustix. It calls into the vDSO, which Valgrind unmaps.

fn constant(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    (unsafe { libc::sysconf(name) }).max(1) as u64
}

fn uptime() -> Duration {
    // SAFETY: all zeroes is a valid time, and the call only writes to it.
    let now = unsafe {
        let mut now: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now);
        now
    };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}
