//! Identifies a process, and signals it only while it has that identity.

use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::process::{PidfdFlags, pidfd_open, pidfd_send_signal, test_kill_process};

use super::stat::Stat;
use super::{facilities, procfs};
use crate::sys::unix::{kill, native_pid, native_signal};
use crate::sys::{Identity, Sighting, Signal};

/// A process that was there a moment ago.
pub struct Found {
    pub sighting: Sighting,
    pub threads: u64,
    pub pidfd: Option<OwnedFd>,
}

/// `None` only if the pid is certainly free. A process that cannot be looked at is an error.
pub fn find(pid: u32) -> io::Result<Option<Found>> {
    let Some(native) = native_pid(pid) else {
        return Ok(None);
    };
    // The pidfd comes first. If the pid is recycled before the record is read, the pidfd refers to
    // the dead process, and a signal through it reaches nobody.
    let pidfd = match facilities::has_pidfd().then(|| pidfd_open(native, PidfdFlags::empty())) {
        // The last two mean that the number is a thread's, or only a group's.
        Some(Err(Errno::SRCH | Errno::INVAL | Errno::NOENT)) => return Ok(None),
        opened => opened.transpose()?,
    };
    // Unique since Linux 6.9. Before that all pidfds share one inode, which does no harm.
    let serial = pidfd
        .as_ref()
        .map(rustix::fs::fstat)
        .transpose()?
        .map_or(0, |stat| stat.st_ino);
    let record = if facilities::has_proc() {
        Stat::read(pid)
    } else {
        Err(Errno::NOENT)
    };
    match record {
        Ok(stat) => {
            let threads = stat.threads;
            Ok(Some(Found {
                sighting: stat.into_sighting(pid, serial),
                threads,
                pidfd,
            }))
        }
        Err(_) if test_kill_process(native) == Err(Errno::SRCH) => Ok(None),
        Err(error) if procfs::is_absent(error) => {
            let cause = format!("process {pid} exists, but /proc does not show it");
            Err(io::Error::new(io::ErrorKind::PermissionDenied, cause))
        }
        Err(error) => Err(error.into()),
    }
}

/// `None` if that very process has been reaped.
pub fn find_again(id: Identity) -> io::Result<Option<Found>> {
    if id.start == Identity::UNKNOWN_START && find(id.pid)?.is_some() {
        return Err(io::Error::other(format!(
            "process {} was never identified",
            id.pid
        )));
    }
    Ok(find(id.pid)?.filter(|found| id.is(found.sighting.id)))
}

pub fn sight(pid: u32) -> io::Result<Option<Sighting>> {
    Ok(find(pid)?.map(|found| found.sighting))
}

pub fn signal(id: Identity, signal: Signal) -> io::Result<()> {
    let Some(found) = find_again(id)? else {
        return Ok(());
    };
    match found.pidfd {
        Some(pidfd) => match pidfd_send_signal(pidfd, native_signal(signal)?) {
            Ok(()) | Err(Errno::SRCH) => Ok(()),
            Err(error) => Err(error.into()),
        },
        // To hit a stranger, the pid must be reaped and given out again since the check above.
        None => kill(id.pid, signal),
    }
}
