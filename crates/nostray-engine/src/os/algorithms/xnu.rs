//! Lists subtrees and signals processes on macOS, whose kernel is XNU, by their unique ids.

use std::collections::HashMap;
use std::io;

use crate::model::{Identity, Listing, ProcessInfo, Signal};

/// The ids that the kernel keeps for each process, and shows to every user.
#[derive(Clone, Copy, Debug)]
pub struct KernelIds {
    /// Counts births since boot, and survives exec.
    pub serial: u64,
    /// It stays when the parent dies. Since macOS 13, the orphan's next exec sets it to launchd's.
    pub parent_serial: u64,
    /// Each fork and each exec takes a new one from a single counter.
    pub version: i32,
    /// The parent's version at the fork. It never changes. Before macOS 15.4 the field is reserved.
    pub first_parent_version: i32,
}

pub struct ProcessStatus {
    pub info: ProcessInfo,
    /// The process has begun to exit, or is a zombie. It forks no more, and its markers cannot be read.
    pub is_exiting: bool,
}

/// The serial also serves as the start time, which macOS shows only to the process's own user.
pub fn identity(pid: u32, serial: u64) -> Identity {
    Identity {
        pid,
        start: serial,
        serial,
    }
}

/// Zombies count as processes. `None` means that the pid is free.
pub trait XnuApi {
    /// Every pid that was in use at one instant.
    fn pids(&self) -> io::Result<Vec<u32>>;

    fn ids(&self, pid: u32) -> io::Result<Option<KernelIds>>;

    /// The [`KernelIds::serial`] of a process that [`Self::read_process`] has described.
    fn serial_of(&self, id: Identity) -> u64 {
        id.serial
    }

    fn read_process(&self, pid: u32) -> io::Result<Option<ProcessStatus>>;

    /// Signals the process if it has this version, and returns whether it had. `None` where the
    /// system cannot do that.
    fn signal_version(&self, pid: u32, version: i32, signal: Signal) -> Option<io::Result<bool>>;

    fn signal_pid(&self, pid: u32, signal: Signal) -> io::Result<()>;
}

/// `None` if that very process has been reaped.
fn reread_ids(os: &impl XnuApi, id: Identity) -> io::Result<Option<KernelIds>> {
    match os.ids(id.pid)? {
        Some(_) if id.start == Identity::UNKNOWN_START => {
            let cause = format!("process {} was never identified", id.pid);
            Err(io::Error::other(cause))
        }
        found => Ok(found.filter(|ids| ids.serial == id.serial)),
    }
}

/// Those of `tops` that still exist, and their descendants by the parents that they have now.
pub fn subtrees(os: &impl XnuApi, tops: &[Identity]) -> io::Result<Listing> {
    let mut listing = Listing {
        processes: Vec::new(),
        complete: true,
    };
    // The pid of each process in the subtrees, by its serial.
    let mut found = HashMap::new();
    for &top in tops {
        found.extend(reread_ids(os, top)?.map(|_| (top.serial, top.pid)));
    }
    let mut all = Vec::new();
    for pid in os.pids()? {
        match os.ids(pid) {
            Ok(ids) => all.extend(ids.map(|ids| (pid, ids))),
            Err(error) => listing.complete &= error.kind() == io::ErrorKind::PermissionDenied,
        }
    }
    all.sort_by_key(|(_, ids)| ids.serial);
    for (pid, ids) in all {
        let is_top = found.contains_key(&ids.serial);
        let parent = found.get(&ids.parent_serial).copied();
        if (is_top || parent.is_some())
            && let Some(status) = os.read_process(pid)?
            && status.info.id.serial == ids.serial
            && (is_top || parent == Some(status.info.ppid))
        {
            found.insert(ids.serial, pid);
            listing.processes.push(status.info);
        }
    }
    Ok(listing)
}

/// An exec changes a process's version, so a signal by version is tried again this many times.
const MAX_ATTEMPTS: usize = 8;

/// Signals that very process, and no later holder of its pid.
pub fn signal(os: &impl XnuApi, id: Identity, signal: Signal) -> io::Result<()> {
    let mut refused = None;
    for _ in 0..MAX_ATTEMPTS {
        let Some(ids) = reread_ids(os, id)? else {
            return Ok(());
        };
        // The signal was refused although the version is unchanged, so no exec was the cause. Either
        // the process is exiting, or signals by version do not work.
        if refused == Some(ids.version) {
            break;
        }
        match os.signal_version(id.pid, ids.version, signal) {
            Some(Ok(false)) => refused = Some(ids.version),
            Some(result) => return result.map(drop),
            None => break,
        }
    }
    // To hit a stranger, the pid must be reaped and given out again between these two calls.
    match os.read_process(id.pid)? {
        Some(status) if status.info.id.is(id) && !status.is_exiting => {
            os.signal_pid(id.pid, signal)
        }
        _ => Ok(()),
    }
}
