//! The ways to hold a tree: who is in it, and how it is known to be empty.
//!
//! A new way gets a module here, a trait for its system calls in `os::tracker_api`, and a line in [`of`].

mod ancestry;
mod foreign;
mod freezes;
mod job;
mod subreaper;

pub use foreign::*;

use crate::model::{Identity, Listing, ProcessInfo, Tracker};
use crate::os::tracker_api::TrackerApi;

pub fn of(api: TrackerApi) -> Box<dyn Tracker> {
    match api {
        TrackerApi::Subreaper(api) => Box::new(subreaper::SubreaperTracker::new(api)),
        TrackerApi::Job(api, pid, root) => Box::new(job::JobTracker::new(api, pid, root)),
        TrackerApi::Ancestry(api) => Box::new(ancestry::AncestryTracker::new(api)),
    }
}

/// The listing on a system that shows no processes.
fn only_the_root(root: Option<u32>) -> Listing {
    let root = root.map(|pid| ProcessInfo::hidden(Identity::hidden(pid), std::process::id()));
    Listing {
        processes: Vec::from_iter(root),
        complete: true,
    }
}
