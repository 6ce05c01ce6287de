//! Remembers which pids belong to processes that are older than the root.
//!
//! They are most of a machine's processes, and none can be a member. Without this, each fork of a
//! member would cost a system call for every one of them.

use std::collections::HashSet;

use crate::os::tracker_api::MembershipApi;

#[derive(Default)]
pub struct OlderProcesses {
    /// A watch was put on these pids, but one may have changed hands just before that.
    watched: HashSet<u32>,
    /// These were still old after the watch, so the watch is on the old process.
    certain: HashSet<u32>,
}

impl OlderProcesses {
    /// Call it after the pids have been listed. A process whose exit has not been noted by then
    /// held its pid during the listing.
    pub fn forget_exited(&mut self, os: &dyn MembershipApi) {
        let Some(exited) = os.exited_strangers() else {
            return *self = Self::default();
        };
        for pid in exited {
            self.watched.remove(&pid);
            self.certain.remove(&pid);
        }
    }

    pub fn contains(&self, pid: u32) -> bool {
        self.certain.contains(&pid)
    }

    /// The holder of this pid has just been found to be older than the root.
    pub fn note(&mut self, pid: u32, os: &dyn MembershipApi) {
        if self.watched.remove(&pid) {
            self.certain.insert(pid);
        } else if os.watch_stranger(pid) {
            self.watched.insert(pid);
        }
    }
}
