//! A picture of a tree, for `nostray ps` and the other tools that draw one.

use std::collections::{HashMap, HashSet};
use std::io;

use super::{Description, Process, test_in_environment};
use crate::sys::{self, KEEPER_NAME, PipeEnd, Sighting, State};

#[derive(Debug, Default)]
pub struct Survey {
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

/// Looks at `root`, at `others` that are known to descend from it, and at all below them.
pub fn survey(root: Process, others: &[Process]) -> io::Result<Survey> {
    let tops = Vec::from_iter([root].iter().chain(others).map(|process| process.0));
    let listing = sys::lineage(&tops)?;
    let details = sys::details(&Vec::from_iter(&listing.processes));
    let mut details = details.into_iter();
    let mut rows = Vec::<Row>::new();
    let mut pipes = Vec::new();
    let mut places = HashMap::new();
    for seen in &listing.processes {
        let parent: Option<usize> = places.get(&seen.ppid).copied();
        places.insert(seen.id.pid, rows.len());
        let test = test_in_environment(&sys::variable_reader(seen))
            .or_else(|| rows[parent?].description.test.clone());
        let mut details = details.next().unwrap_or_default();
        pipes.push(std::mem::take(&mut details.pipes));
        let description = Description::new(seen, sys::command_line(seen), test, details);
        rows.push(Row {
            process: Process(seen.id),
            is_keeper: seen.name == KEEPER_NAME
                || description
                    .argv
                    .first()
                    .is_some_and(|name| name == KEEPER_NAME),
            description,
            parent,
            state: seen.state,
            resident_bytes: seen.resident_bytes,
            is_adopted: parent.is_none() && seen.id.pid != root.pid(),
            blocks: Vec::new(),
        });
    }
    mark_adopted(&mut rows, &listing.processes);
    mark_blockers(&mut rows, &pipes);
    Ok(Survey {
        rows,
        is_complete: listing.complete,
    })
}

/// No system records who forked a process, but there are two signs that it was not its parent.
fn mark_adopted(rows: &mut [Row], sightings: &[Sighting]) {
    let mut eldest = HashMap::<u32, &Sighting>::new();
    for seen in sightings {
        let first = eldest.entry(seen.ppid).or_insert(seen);
        if seen.id.start < first.id.start {
            *first = seen;
        }
    }
    for (place, seen) in sightings.iter().enumerate() {
        let Some(parent) = rows[place].parent else {
            continue;
        };
        rows[place].is_adopted = if rows[parent].is_keeper {
            // A keeper starts one child, the root, before all the others.
            eldest[&seen.ppid].id != seen.id
        } else {
            // A child is in a session of its own, in its parent's, or in the one its parent left.
            let inherited = [seen.ppid, sightings[parent].ppid].map(sys::session_of);
            sys::session_of(seen.id.pid).is_some_and(|session| {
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
