//! Stand-ins for what only Linux has.

use std::io;

use super::tracker_api::TrackerApi;

/// Only a subreaper can inherit a killed keeper's tree. Windows needs none, because the job kills
/// its members when the keeper's handle closes.
pub enum FallbackReaper {}

impl FallbackReaper {
    pub fn arm() -> Option<Self> {
        None
    }

    pub fn take_over(self, _root: u32) -> io::Result<TrackerApi> {
        match self {}
    }
}

/// Reads of another process's memory have no time limit on this system.
pub fn limit_blocking_reads() {}
