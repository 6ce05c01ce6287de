//! Reads `/proc/PID/stat`.

use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::time::{ClockId, clock_gettime};

use super::procfs;
pub use crate::sys::portable::proc_records::Stat;
use crate::sys::portable::walk::state_from_letter;
use crate::sys::{Identity, Sighting};

impl Stat {
    pub fn read(pid: u32) -> Result<Self> {
        // The kernel writes the whole record at once, and it is well below this size.
        let mut record = [0; 2048];
        let length = rustix::io::read(procfs::open(format_args!("{pid}/stat"))?, &mut record)?;
        Self::parse(&record[..length]).ok_or(if length == 0 { Errno::SRCH } else { Errno::IO })
    }

    pub fn into_sighting(self, pid: u32, serial: u64) -> Sighting {
        let started_ms =
            self.start_ticks.saturating_mul(1000) / rustix::param::clock_ticks_per_second();
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        Sighting {
            id: Identity {
                pid,
                start: self.start_ticks,
                serial,
            },
            ppid: self.ppid,
            state: state_from_letter(self.state, self.threads),
            age: uptime.saturating_sub(Duration::from_millis(started_ms)),
            resident_bytes: self
                .resident_pages
                .saturating_mul(rustix::param::page_size() as u64),
            name: self.name,
        }
    }
}
