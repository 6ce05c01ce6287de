//! Identifies a process, and signals it only while it has that identity.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal, test_kill_process};

use super::stat::Stat;
use super::{facilities, procfs, threads};
use crate::model::{Identity, ProcessInfo, Signal};
use crate::os::unix::{kill, native_pid, native_signal, poll};

/// A process that was there a moment ago.
pub struct OpenProcess {
    pub info: ProcessInfo,
    pub threads: u64,
    handle: PidHandle,
}

/// A hold on whoever has a pid now.
pub struct PidHandle {
    pub pidfd: Option<OwnedFd>,
    /// Before Linux 6.9 all pidfds share one inode, which does no harm.
    serial: u64,
}

fn handle(pid: Pid) -> io::Result<Option<PidHandle>> {
    let pidfd = match facilities::has_pidfd().then(|| pidfd_open(pid, PidfdFlags::empty())) {
        // The last two mean that the number is a thread's, or only a group's.
        Some(Err(Errno::SRCH | Errno::INVAL | Errno::NOENT)) => return Ok(None),
        None if threads::process_of(pid.as_raw_pid().unsigned_abs()).is_some() => return Ok(None),
        opened => opened.transpose()?,
    };
    let inode = pidfd.as_ref().map(rustix::fs::fstat).transpose()?;
    Ok(Some(PidHandle {
        pidfd,
        serial: inode.map_or(0, |inode| inode.st_ino),
    }))
}

/// `None` only if the pid is certainly free. A process that cannot be looked at is an error.
pub fn open_process(pid: u32) -> io::Result<Option<OpenProcess>> {
    // The pidfd comes first. If the pid is recycled before the record is read, the pidfd refers to
    // the dead process, and a signal through it reaches nobody.
    let Some(native) = native_pid(pid) else {
        return Ok(None);
    };
    let Some(handle) = handle(native)? else {
        return Ok(None);
    };
    let record = if facilities::has_proc() {
        Stat::read(pid)
    } else {
        Err(Errno::NOENT)
    };
    match record {
        Ok(mut stat) => {
            let threads = stat.threads;
            if matches!(stat.state, b'Z' | b'T' | b't') && threads > 1 {
                stat.state = busiest_thread(pid).unwrap_or(b'R');
            }
            Ok(Some(OpenProcess {
                info: stat.into_info(pid, handle.serial),
                threads,
                handle,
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

/// The state of a thread that is not at rest, else of one that is suspended. A process's record
/// shows its first thread, which may have exited, or stopped while another is still in a fork.
fn busiest_thread(pid: u32) -> rustix::io::Result<u8> {
    let mut resting = b'Z';
    for thread in procfs::threads(pid)? {
        match Stat::of_thread(pid, thread).map(|stat| stat.state) {
            Ok(b'T' | b't') => resting = b'T',
            Ok(b'Z' | b'X') => {}
            Err(error) if procfs::is_absent(error) => {}
            busy => return busy,
        }
    }
    Ok(resting)
}

/// `None` if that very process has been reaped.
pub fn reopen(id: Identity) -> io::Result<Option<PidHandle>> {
    if let Some(pid) = native_pid(id.pid).filter(|_| id.serial != 0 && facilities::has_serials()) {
        return Ok(handle(pid)?.filter(|handle| handle.serial == id.serial));
    }
    if id.start == Identity::UNKNOWN_START && open_process(id.pid)?.is_some() {
        return Err(io::Error::other(format!(
            "process {} was never identified",
            id.pid
        )));
    }
    Ok(open_process(id.pid)?
        .filter(|found| id.is(found.info.id))
        .map(|found| found.handle))
}

/// True only if that very process has certainly given up its pid.
pub fn is_reaped(id: Identity) -> bool {
    matches!(reopen(id), Ok(None))
}

/// Keeps the pidfd of the process that was last asked after, since opening one is slow.
#[derive(Default)]
pub struct CachedPidfd(Option<(Identity, OwnedFd)>);

impl CachedPidfd {
    /// True only if that very process holds its pid.
    pub fn is_there(&mut self, id: Identity) -> bool {
        // A pidfd becomes readable at the exit, which comes before the pid is freed.
        if let Some((_, pidfd)) = self.0.as_ref().filter(|(known, _)| *known == id) {
            let exit = PollFd::new(pidfd, PollFlags::IN);
            return matches!(poll(&mut [exit], Some(Duration::ZERO)), Ok(0));
        }
        let Ok(Some(handle)) = reopen(id) else {
            return false;
        };
        self.0 = handle.pidfd.map(|pidfd| (id, pidfd));
        true
    }
}

pub fn read_process(pid: u32) -> io::Result<Option<ProcessInfo>> {
    Ok(open_process(pid)?.map(|found| found.info))
}

pub fn signal(id: Identity, signal: Signal) -> io::Result<()> {
    signal_in_turn(id, &[signal])
}

pub fn signal_in_turn(id: Identity, signals: &[Signal]) -> io::Result<()> {
    let Some(handle) = reopen(id)? else {
        return Ok(());
    };
    let Some(pidfd) = handle.pidfd else {
        // To hit a stranger, the pid must be reaped and given out again since the check above. One
        // signal may have that effect, so the next gets a check of its own.
        let Some((&first, later)) = signals.split_first() else {
            return Ok(());
        };
        kill(id.pid, first)?;
        return later.iter().try_for_each(|&next| signal(id, next));
    };
    for &signal in signals {
        match pidfd_send_signal(&pidfd, native_signal(signal)?) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
