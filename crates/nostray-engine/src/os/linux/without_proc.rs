//! Finds our own children without `/proc`, by asking `waitid` about every pid that may be one.

use super::subreaper::peek;
use crate::model::{Identity, Listing, ProcessInfo, State};
use crate::os::algorithms::proc_walk::OwnChildren;
use crate::os::unix::native_pid;

const HIGHEST_PID: u32 = 1 << 22;

/// Their descendants stay unseen until they are orphaned, and so become our children.
pub fn own_children() -> (Listing, OwnChildren) {
    let this = std::process::id();
    // Unless the numbers have wrapped around, every member's lies between ours and the newest.
    let newest = std::thread::Builder::new()
        .spawn(|| rustix::thread::gettid().as_raw_pid().unsigned_abs())
        .ok()
        .and_then(|thread| thread.join().ok());
    let among = |pids: std::ops::RangeInclusive<u32>| -> Vec<ProcessInfo> {
        pids.filter_map(|pid| {
            let has_exited = peek(Some(native_pid(pid)?)).ok()?;
            let state = if has_exited {
                State::Zombie
            } else {
                State::Running
            };
            Some(ProcessInfo {
                state,
                ..ProcessInfo::hidden(Identity::hidden(pid), this)
            })
        })
        .collect()
    };
    let mut processes = among(this..=newest.unwrap_or(0));
    if processes.is_empty() {
        processes = among(1..=HIGHEST_PID);
    }
    let mut children = OwnChildren::default();
    processes.iter().for_each(|child| children.insert(child.id));
    let complete = false;
    (
        Listing {
            processes,
            complete,
        },
        children,
    )
}
