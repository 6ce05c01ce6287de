//! Lists a tree that somebody else started, and refuses one that must not be stopped.

use std::io;

use super::not_running;
use crate::model::Process;
use crate::model::{Identity, Listing, ProcessInfo};
use crate::os;

/// The running members, the root first. With an error, the descendants could not be listed.
pub fn capture(root: Process) -> io::Result<(Vec<Process>, Option<io::Error>)> {
    let seen = root.read_process()?.filter(ProcessInfo::is_alive);
    let seen = seen.ok_or_else(|| not_running(root.pid()))?;
    let listing = os::subtrees(&[root.0]);
    let has_command_line = !os::command_line(&seen).is_empty();
    let ancestry = Ancestry::of(std::process::id(), os::read_process);
    let reason = (!root.0.is(seen.id))
        .then_some("it was never identified, so its pid may be a stranger's by now")
        .or_else(|| refusal(&seen, has_command_line, &ancestry, listing.as_ref().ok()));
    if let Some(reason) = reason {
        let message = format!("refusing to stop process {}: {reason}", root.pid());
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let (processes, capture_error) = match listing {
        Ok(listing) => (listing.processes, None),
        Err(error) => (vec![seen], Some(error)),
    };
    let alive = processes.iter().filter(|seen| seen.is_alive());
    Ok((alive.map(|seen| Process(seen.id)).collect(), capture_error))
}

/// The processes above this one that can be seen, its parent first.
pub fn ancestors(process: Process) -> Vec<Process> {
    let line = Ancestry::of(process.pid(), os::read_process).ancestors;
    line.into_iter().skip(1).map(Process).collect()
}

/// A process and those above it.
struct Ancestry {
    this: u32,
    ancestors: Vec<Identity>,
    /// False if one of them could not be looked at, so that there may be more.
    is_whole: bool,
}

impl Ancestry {
    /// An ancestor that exits during the climb cuts it short, so two climbs have to agree.
    fn of(this: u32, read_process: impl Fn(u32) -> io::Result<Option<ProcessInfo>>) -> Self {
        let mut last = Self::climb(this, &read_process);
        loop {
            let next = Self::climb(this, &read_process);
            if next.ancestors == last.ancestors {
                return next;
            }
            last = next;
        }
    }

    fn climb(this: u32, read_process: impl Fn(u32) -> io::Result<Option<ProcessInfo>>) -> Self {
        let mut ancestors = Vec::<Identity>::new();
        let mut pid = this;
        let is_whole = loop {
            // Windows keeps the pid of a dead parent, which a younger stranger may have by now.
            let is_above = |seen: &ProcessInfo| {
                let child = ancestors.last();
                child.is_none_or(|child| seen.id.start <= child.start)
                    && !ancestors.contains(&seen.id)
            };
            match read_process(pid).map(|seen| seen.filter(is_above)) {
                Ok(Some(seen)) => {
                    ancestors.push(seen.id);
                    pid = seen.ppid;
                }
                Ok(None) => break true,
                Err(_) => break pid <= 1,
            }
        };
        Self {
            this,
            ancestors,
            is_whole,
        }
    }
}

/// An ancestor is looked for from both ends, since either way may be blocked by a hidden process.
fn refusal(
    root: &ProcessInfo,
    has_command_line: bool,
    ancestry: &Ancestry,
    below: Option<&Listing>,
) -> Option<&'static str> {
    let is_above = ancestry.ancestors.iter().any(|id| id.may_be(root.id));
    let has_us = |listing: &Listing| {
        let mut pids = listing.processes.iter().map(|seen| seen.id.pid);
        pids.any(|pid| pid == ancestry.this)
    };
    Some(if root.id.pid == 1 {
        "everything else depends on it"
    } else if root.id.pid == ancestry.this {
        "it is this very process"
    } else if is_above || below.is_some_and(has_us) {
        "it is an ancestor of this process"
    } else if root.ppid == 0 && !has_command_line {
        "it belongs to the kernel"
    } else if !ancestry.is_whole && !below.is_some_and(|listing| listing.complete) {
        "it may be an ancestor of this process, some of which are hidden"
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const THIS: u32 = 40;

    /// Processes as pid, parent and start. A parent that is not among them is hidden.
    fn verdict_on(root: u32, table: &[(u32, u32, u64)], below: Option<(&[u32], bool)>) -> String {
        let read_process = |wanted| match table.iter().find(|(pid, ..)| *pid == wanted) {
            Some(&(pid, ppid, start)) => {
                let serial = 0;
                Ok(Some(ProcessInfo::hidden(
                    Identity { pid, start, serial },
                    ppid,
                )))
            }
            None if wanted == 0 => Ok(None),
            None => Err(io::ErrorKind::PermissionDenied.into()),
        };
        let seen = |pid| read_process(pid).unwrap().unwrap();
        let below = below.map(|(pids, complete)| Listing {
            processes: pids.iter().copied().map(seen).collect(),
            complete,
        });
        let ancestry = Ancestry::of(THIS, read_process);
        let reason = refusal(&seen(root), root != 2, &ancestry, below.as_ref());
        reason.unwrap_or("allowed").into()
    }

    #[test]
    fn only_a_stranger_may_be_stopped() {
        let table = [
            (1, 0, 0),
            (2, 0, 0),
            (20, 1, 2),
            (30, 20, 3),
            (THIS, 30, 4),
            (50, 20, 3),
            (60, 0, 1),
        ];
        for (root, expected) in [
            (1, "depends on it"),
            (2, "kernel"),
            (20, "is an ancestor"),
            (30, "is an ancestor"),
            (THIS, "this very"),
            (50, "allowed"),
            (60, "allowed"),
        ] {
            assert!(verdict_on(root, &table, None).contains(expected), "{root}");
        }
    }

    #[test]
    fn behind_a_hidden_ancestor_only_a_complete_listing_clears_a_process() {
        let table = [(20, 1, 2), (THIS, 30, 4)];
        assert!(verdict_on(20, &table, None).contains("may be"));
        assert!(verdict_on(20, &table, Some((&[20], false))).contains("may be"));
        assert!(verdict_on(20, &table, Some((&[20, THIS], true))).contains("is an ancestor"));
        assert_eq!(verdict_on(20, &table, Some((&[20], true))), "allowed");
    }

    #[test]
    fn a_process_that_was_never_identified_is_refused() {
        let error = capture(Process(Identity::hidden(std::process::id()))).unwrap_err();
        assert!(error.to_string().contains("never identified"), "{error}");
    }

    #[test]
    fn the_heir_of_a_dead_parents_pid_is_no_ancestor() {
        assert_eq!(
            verdict_on(30, &[(30, 0, 9), (THIS, 30, 4)], None),
            "allowed"
        );
    }
}
