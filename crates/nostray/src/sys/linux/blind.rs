//! Finds our own children without `/proc`, by asking `waitid` about every pid that may be one.

use super::enclosure::peek;
use crate::sys::unix::native_pid;
use crate::sys::{Identity, Listing, Sighting, State};

const HIGHEST_PID: u32 = 1 << 22;

/// Their descendants stay unseen until they are orphaned, and so become our children.
pub fn own_children() -> Listing {
    let this = std::process::id();
    // Unless the numbers have wrapped around, every member's lies between ours and the newest.
    let newest = std::thread::Builder::new()
        .spawn(|| rustix::thread::gettid().as_raw_pid().unsigned_abs())
        .ok()
        .and_then(|thread| thread.join().ok());
    let among = |pids: std::ops::RangeInclusive<u32>| -> Vec<Sighting> {
        pids.filter_map(|pid| {
            let has_exited = peek(Some(native_pid(pid)?)).ok()?;
            let state = if has_exited {
                State::Zombie
            } else {
                State::Running
            };
            Some(Sighting {
                state,
                ..Sighting::hidden(Identity::hidden(pid), this)
            })
        })
        .collect()
    };
    let mut processes = among(this..=newest.unwrap_or(0));
    if processes.is_empty() {
        processes = among(1..=HIGHEST_PID);
    }
    Listing {
        processes,
        complete: false,
    }
}
