//! Looks below any process: at once, without a keeper and without waiting.

use std::io;

use crate::model::Process;
use crate::model::{Listing, ProcessInfo};
use crate::os;

/// The running descendants of `root`, each after its parent.
///
/// It follows the parents that processes have now, so it cannot see a descendant that was
/// reparented earlier, such as a daemon. `Tree::members` can.
///
/// # Errors
/// If a descendant cannot be looked at, or they change too fast to be listed whole.
pub fn descendants(root: Process) -> io::Result<Vec<Process>> {
    below(root, ProcessInfo::is_alive)
}

/// The running descendants of `root` whose command line contains `marker`.
///
/// Like [`descendants`], it cannot see what was reparented earlier.
pub fn holding(root: Process, marker: &str) -> io::Result<Vec<Process>> {
    below(root, |seen| {
        seen.is_alive() && os::command_line(seen).join(" ").contains(marker)
    })
}

/// The descendants of `root` that have exited and that nobody has waited for. Windows has none.
///
/// Like [`descendants`], it cannot see what was reparented earlier.
pub fn unreaped(root: Process) -> io::Result<Vec<Process>> {
    below(root, |seen| !seen.is_alive())
}

fn below(root: Process, wanted: impl Fn(&ProcessInfo) -> bool) -> io::Result<Vec<Process>> {
    let listing = first_complete(|| os::subtrees(&[root.0]))?;
    let found = listing
        .processes
        .iter()
        .filter(|seen| seen.id.pid != root.pid() && wanted(seen));
    Ok(found.map(|seen| Process(seen.id)).collect())
}

fn first_complete(list: impl FnMut() -> io::Result<Listing>) -> io::Result<Listing> {
    let listing = Listing::first_complete(list)?;
    listing.complete.then_some(listing).ok_or_else(|| {
        io::Error::other("some descendants are hidden, or change too fast to be listed")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_that_missed_somebody_is_made_again_and_never_returned() {
        let complete_at = |wanted| {
            let mut attempts = 1..;
            first_complete(|| {
                Ok(Listing {
                    complete: attempts.next() == Some(wanted),
                    ..Listing::default()
                })
            })
        };
        assert!(complete_at(Listing::ATTEMPTS).unwrap().complete);
        assert!(complete_at(Listing::ATTEMPTS + 1).is_err());
    }
}
