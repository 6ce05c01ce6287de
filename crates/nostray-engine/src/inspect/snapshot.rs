//! A picture of a tree, for `nostray ps` and the other tools that draw one.

use std::collections::{HashMap, HashSet};
use std::io;

use crate::model::{Description, Process};
use crate::model::{Details, KEEPER_NAME, PipeEnd, ProcessInfo, State};
use crate::os;
use crate::text::test_in_environment;

#[derive(Debug, Default)]
pub struct TreeSnapshot {
    /// Each after its parent.
    pub rows: Vec<Row>,
    /// False if there were signs that a process was missed.
    pub is_complete: bool,
}

#[derive(Debug)]
pub struct Row {
    pub process: Process,
    pub description: Description,
    /// Its parent's place among the rows.
    pub parent: Option<usize>,
    pub state: State,
    pub resident_bytes: u64,
    pub is_keeper: bool,
    /// Its parent is known not to be the process that started it.
    pub is_adopted: bool,
    /// For an orphan or its descendant: the other members that cannot reach the end of a pipe
    /// while it keeps that pipe open.
    pub blocks: Vec<u32>,
}

impl Row {
    pub(super) fn new(seen: &ProcessInfo, description: Description) -> Self {
        Self {
            process: Process(seen.id),
            is_keeper: is_keeper(seen, &description.argv),
            description,
            parent: None,
            state: seen.state,
            resident_bytes: seen.resident_bytes,
            is_adopted: false,
            blocks: Vec::new(),
        }
    }
}

/// Goes by its name, which any process can take.
pub fn is_keeper(seen: &ProcessInfo, argv: &[String]) -> bool {
    seen.name == KEEPER_NAME || argv.first().is_some_and(|name| name == KEEPER_NAME)
}

/// Looks at `root`, at `others` that are known to descend from it, and at all below them.
pub fn snapshot(root: Process, others: &[Process]) -> io::Result<TreeSnapshot> {
    let tops = Vec::from_iter([root].iter().chain(others).map(|process| process.0));
    let listing = os::subtrees(&tops)?;
    let details = os::details(&Vec::from_iter(&listing.processes));
    let room = crate::model::room_for_each(listing.processes.len());
    let describe = |(seen, mut details): (&ProcessInfo, Details)| {
        let test = test_in_environment(&os::variable_reader(seen));
        let pipes = std::mem::take(&mut details.pipes);
        (
            Description::new(
                seen,
                crate::model::shorten(os::command_line(seen), room),
                test,
                details,
            ),
            pipes,
        )
    };
    let (descriptions, pipes): (_, Vec<_>) =
        listing.processes.iter().zip(details).map(describe).unzip();
    let mut rows = arrange(root.pid(), &listing.processes, descriptions);
    mark_adopted(&mut rows, &listing.processes, os::session_of);
    mark_blockers(&mut rows, &pipes);
    Ok(TreeSnapshot {
        rows,
        is_complete: listing.complete,
    })
}

fn arrange(root: u32, infos: &[ProcessInfo], descriptions: Vec<Description>) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    let mut places = HashMap::new();
    for (seen, mut description) in infos.iter().zip(descriptions) {
        let parent: Option<usize> = places.get(&seen.ppid).copied();
        places.insert(seen.id.pid, rows.len());
        description.test = description
            .test
            .or_else(|| rows[parent?].description.test.clone());
        rows.push(Row {
            parent,
            is_adopted: parent.is_none() && seen.id.pid != root,
            ..Row::new(seen, description)
        });
    }
    rows
}

/// No system records who forked a process, but there are two signs that it was not its parent.
fn mark_adopted(rows: &mut [Row], infos: &[ProcessInfo], session_of: impl Fn(u32) -> Option<u32>) {
    let mut eldest = HashMap::<u32, &ProcessInfo>::new();
    for seen in infos {
        let first = eldest.entry(seen.ppid).or_insert(seen);
        if seen.id.start < first.id.start {
            *first = seen;
        }
    }
    for (place, seen) in infos.iter().enumerate() {
        let Some(parent) = rows[place].parent else {
            continue;
        };
        rows[place].is_adopted = if rows[parent].is_keeper {
            // A keeper starts one child, the root, before all the others.
            eldest[&seen.ppid].id != seen.id
        } else {
            // A child is in a session of its own, in its parent's, or in the one its parent left.
            let inherited = [seen.ppid, infos[parent].ppid].map(&session_of);
            session_of(seen.id.pid).is_some_and(|session| {
                session != seen.id.pid
                    && inherited[0].is_some()
                    && !inherited.contains(&Some(session))
            })
        };
    }
}

fn mark_blockers(rows: &mut [Row], pipes: &[Vec<PipeEnd>]) {
    // The nearest orphan at or above each member. Pipes within its family are its own affair.
    let mut families = Vec::with_capacity(rows.len());
    let mut readers = HashMap::<u64, Vec<usize>>::new();
    for (place, (row, ends)) in rows.iter().zip(pipes).enumerate() {
        let inherited = row.parent.and_then(|parent| families[parent]);
        families.push(row.is_adopted.then_some(place).or(inherited));
        // One that holds both ends, as make's jobs do, waits for no end of file.
        let written: HashSet<u64> = written(ends).collect();
        for end in ends.iter().filter(|end| !written.contains(&end.pipe)) {
            readers.entry(end.pipe).or_default().push(place);
        }
    }
    for place in (0..rows.len()).filter(|&place| families[place].is_some()) {
        let mut blocked: Vec<u32> = written(&pipes[place])
            .filter_map(|pipe| readers.get(&pipe))
            .flatten()
            .filter(|&&reader| families[reader] != families[place])
            .map(|&reader| rows[reader].process.pid())
            .collect();
        blocked.sort_unstable();
        blocked.dedup();
        rows[place].blocks = blocked;
    }
}

fn written(ends: &[PipeEnd]) -> impl Iterator<Item = u64> {
    ends.iter().filter(|end| end.writes).map(|end| end.pipe)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Identity;

    /// Processes as pid, parent, start and name. The first is the root, and 11 has a title.
    fn tree(table: &[(u32, u32, u64, &str)]) -> (Vec<Row>, Vec<ProcessInfo>) {
        let read_process = |&(pid, ppid, start, name): &(u32, u32, u64, &str)| ProcessInfo {
            name: name.into(),
            ..ProcessInfo::hidden(
                Identity {
                    pid,
                    start,
                    serial: 0,
                },
                ppid,
            )
        };
        let describe = |seen: &ProcessInfo| {
            let title = if seen.id.pid == 11 {
                KEEPER_NAME
            } else {
                "other"
            };
            Description::new(seen, vec![title.into()], None, Details::default())
        };
        let infos = Vec::from_iter(table.iter().map(read_process));
        let rows = arrange(table[0].0, &infos, infos.iter().map(describe).collect());
        (rows, infos)
    }

    fn pids(rows: &[Row], is_wanted: fn(&Row) -> bool) -> Vec<u32> {
        let wanted = rows.iter().filter(|row| is_wanted(row));
        wanted.map(|row| row.process.pid()).collect()
    }

    #[test]
    fn a_survey_starts_with_its_root() {
        let this = Process::current().unwrap();
        assert_eq!(snapshot(this, &[]).unwrap().rows[0].process, this);
    }

    #[test]
    fn a_keeper_has_adopted_all_but_its_eldest_child() {
        let (mut rows, infos) = tree(&[
            (10, 1, 0, KEEPER_NAME),
            (21, 10, 5, "orphan"),
            (22, 10, 2, "root"),
            (23, 10, 2, "orphan"),
            (11, 22, 3, "a host's name"),
            (30, 1, 4, "orphan"),
        ]);
        mark_adopted(&mut rows, &infos, |_| None);
        assert_eq!(pids(&rows, |row| row.is_keeper), [10, 11]);
        assert_eq!(pids(&rows, |row| row.is_adopted), [21, 23, 30]);
    }

    #[test]
    fn a_child_in_a_session_that_it_cannot_have_made_or_inherited_was_adopted() {
        let children = [21, 22, 23, 24].map(|pid| (pid, 10, 1, ""));
        let (mut rows, infos) = tree(
            &[
                &[(10, 1, 0, "")],
                &children[..],
                &[(25, 10, 1, ""), (30, 25, 2, "")],
            ]
            .concat(),
        );
        // The session of 25 is hidden.
        let sessions = HashMap::from([
            (1, 1),
            (10, 10),
            (21, 21),
            (22, 10),
            (23, 1),
            (24, 7),
            (30, 7),
        ]);
        mark_adopted(&mut rows, &infos, |pid| sessions.get(&pid).copied());
        assert_eq!(pids(&rows, |row| row.is_adopted), [24]);
    }

    #[test]
    fn an_orphan_blocks_the_readers_of_its_pipe_outside_its_family() {
        let (mut rows, _) = tree(&[
            (10, 1, 0, "reader"),
            (20, 10, 1, "both ends"),
            (30, 1, 1, "orphan"),
            (31, 30, 2, "reader"),
        ]);
        let [read, write] = [false, true].map(|writes| PipeEnd {
            pipe: 7,
            writes,
            descriptor: 3,
        });
        mark_blockers(
            &mut rows,
            &[vec![read], vec![read, write], vec![write], vec![read]],
        );
        let blocks = Vec::from_iter(rows.iter().map(|row| &row.blocks[..]));
        assert_eq!(blocks, [&[][..], &[], &[10], &[]]);
    }
}
