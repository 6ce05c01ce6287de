//! Parents and process groups on Windows, where both are named by pids that outlive their processes.

use std::collections::{BTreeSet, HashMap};

use crate::model::ProcessInfo;

/// Puts each process after its parent, and clears a `ppid` that has been given to another process.
pub fn parents_first(mut processes: Vec<ProcessInfo>) -> Vec<ProcessInfo> {
    processes.sort_by_key(|process| process.id.start);
    let places: HashMap<u32, usize> = processes
        .iter()
        .map(|process| process.id.pid)
        .zip(0..)
        .collect();
    for child in 0..processes.len() {
        if let Some(&holder) = places.get(&processes[child].ppid)
            && !processes[holder].is_parent_of(&processes[child])
        {
            processes[child].ppid = 0;
        }
    }
    // The clock is coarse, so a parent and its child may have the same start.
    let mut unplaced = Vec::from_iter(processes.into_iter().map(Some));
    let mut ordered = Vec::with_capacity(unplaced.len());
    for first in 0..unplaced.len() {
        let (mut next, end) = (Some(first), ordered.len());
        while let Some(process) = next.and_then(|place| unplaced[place].take()) {
            next = places.get(&process.ppid).copied();
            ordered.push(process);
        }
        ordered[end..].reverse();
    }
    ordered
}

/// A process on our console.
pub struct Attached {
    /// `None` if it cannot be read.
    pub group: Option<u32>,
    /// The event is meant for it, or may reach it.
    pub is_target: bool,
}

/// The groups to which a Ctrl-Break reaches targets and nobody else. Group 0 is the whole console.
pub fn groups_to_interrupt(console: &[Attached]) -> BTreeSet<u32> {
    let could_hit_another = |group: u32| {
        let mut others = console.iter().filter(|process| !process.is_target);
        group == 0 || others.any(|other| other.group.is_none_or(|theirs| theirs == group))
    };
    let groups = console.iter().filter_map(|process| process.group);
    groups.filter(|&group| !could_hit_another(group)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Identity;

    /// From pid, parent and start, to pid and parent.
    fn ordered(processes: &[(u32, u32, u64)]) -> Vec<(u32, u32)> {
        let read_process = |&(pid, ppid, start)| {
            ProcessInfo::hidden(
                Identity {
                    pid,
                    start,
                    serial: 0,
                },
                ppid,
            )
        };
        let ordered = parents_first(processes.iter().map(read_process).collect());
        ordered
            .iter()
            .map(|process| (process.id.pid, process.ppid))
            .collect()
    }

    fn groups(console: &[(Option<u32>, bool)]) -> Vec<u32> {
        let attach = |&(group, is_target)| Attached { group, is_target };
        Vec::from_iter(groups_to_interrupt(&Vec::from_iter(
            console.iter().map(attach),
        )))
    }

    #[test]
    fn parent_of_the_same_age_comes_first() {
        let processes = [(4, 8, 1), (8, 12, 1), (12, 99, 1)];
        assert_eq!(ordered(&processes), [(12, 99), (8, 12), (4, 8)]);
    }

    #[test]
    fn orphan_is_no_child_of_whoever_has_its_parents_pid() {
        assert_eq!(ordered(&[(4, 99, 2), (8, 4, 1)]), [(8, 0), (4, 99)]);
        assert_eq!(ordered(&[(4, 4, 1)]), [(4, 0)]);
    }

    #[test]
    fn group_with_anybody_else_in_it_is_not_interrupted() {
        let console = [
            (Some(4), true),
            (Some(4), false),
            (Some(8), true),
            (Some(8), true),
        ];
        assert_eq!(groups(&console), [8]);
    }

    #[test]
    fn no_group_is_interrupted_while_anothers_is_unknown() {
        assert!(groups(&[(Some(8), true), (None, false)]).is_empty());
        assert_eq!(groups(&[(Some(8), true), (None, true)]), [8]);
    }

    #[test]
    fn whole_console_is_never_interrupted() {
        assert!(groups(&[(Some(0), true)]).is_empty());
    }
}
