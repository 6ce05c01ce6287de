//! The record in `/proc/PID/stat`.

use std::ops::Range;
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::time::{ClockId, clock_gettime};

use super::procfs;
use crate::sys::walk::state_from_letter;
use crate::sys::{Identity, Sighting};

#[derive(Debug, PartialEq, Eq)]
pub struct Stat {
    pub name: String,
    pub state: u8,
    pub ppid: u32,
    pub threads: u64,
    pub start_ticks: u64,
    pub resident_pages: u64,
    /// Where the kernel put the code of the executable.
    pub code: Range<u64>,
}

impl Stat {
    pub fn read(pid: u32) -> Result<Self> {
        // The kernel writes the whole record at once, and it is well below this size.
        let mut record = [0; 2048];
        let length = rustix::io::read(procfs::open(format_args!("{pid}/stat"))?, &mut record)?;
        Self::parse(&record[..length]).ok_or(if length == 0 { Errno::SRCH } else { Errno::IO })
    }

    /// The name may hold any byte, so the fields begin after the last parenthesis.
    pub fn parse(record: &[u8]) -> Option<Self> {
        let name_start = record.iter().position(|&byte| byte == b'(')? + 1;
        let name_end = record.iter().rposition(|&byte| byte == b')')?;
        let mut fields = record.get(name_end + 2..)?.split(u8::is_ascii_whitespace);
        let state = *fields.next()?.first()?;
        let mut next_column = 4;
        let mut column = |wanted: usize| {
            let field = fields.nth(wanted - next_column)?;
            next_column = wanted + 1;
            procfs::number::<u64>(field)
        };
        Some(Self {
            name: String::from_utf8_lossy(record.get(name_start..name_end)?).into_owned(),
            state,
            ppid: column(4)?.try_into().ok()?,
            threads: column(20)?,
            start_ticks: column(22)?,
            resident_pages: column(24)?,
            code: column(26)?..column(27)?,
        })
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
