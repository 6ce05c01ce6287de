//! Finds descendants without a keeper, by the parents that they have now.

use std::collections::HashMap;
use std::io;

use super::{Kernel, Numbers};
use crate::model::{Identity, Listing};

/// `None` if that very process has been reaped.
pub fn find_again(os: &impl Kernel, id: Identity) -> io::Result<Option<Numbers>> {
    match os.numbers(id.pid)? {
        Some(_) if id.start == Identity::UNKNOWN_START => {
            let cause = format!("process {} was never identified", id.pid);
            Err(io::Error::other(cause))
        }
        found => Ok(found.filter(|numbers| numbers.serial == id.serial)),
    }
}

/// Those of `tops` that are still there, and their descendants.
pub fn subtrees(os: &impl Kernel, tops: &[Identity]) -> io::Result<Listing> {
    let mut listing = Listing {
        processes: Vec::new(),
        complete: true,
    };
    // Each one's pid, by its serial.
    let mut found = HashMap::new();
    for &top in tops {
        found.extend(find_again(os, top)?.map(|_| (top.serial, top.pid)));
    }
    let mut all = Vec::new();
    for pid in os.pids()? {
        match os.numbers(pid) {
            Ok(numbers) => all.extend(numbers.map(|numbers| (pid, numbers))),
            Err(error) => listing.complete &= error.kind() == io::ErrorKind::PermissionDenied,
        }
    }
    all.sort_by_key(|(_, numbers)| numbers.serial);
    for (pid, numbers) in all {
        let is_top = found.contains_key(&numbers.serial);
        let parent = found.get(&numbers.parent_serial).copied();
        if (is_top || parent.is_some())
            && let Some(look) = os.look(pid)?
            && look.info.id.serial == numbers.serial
            && (is_top || parent == Some(look.info.ppid))
        {
            found.insert(numbers.serial, pid);
            listing.processes.push(look.info);
        }
    }
    Ok(listing)
}
