//! Groups processes into subtrees, so that a server with six workers counts as one leak.

use std::collections::HashMap;

use nostray::{Fate, Stream};

use super::ProcessEntry;

/// A process, and those of its descendants that share its test and its verdict.
pub struct Subtree<'a> {
    pub top: &'a ProcessEntry,
    pub below: Vec<&'a ProcessEntry>,
}

/// `processes` has each parent before its children.
pub fn subtrees<'a>(processes: impl IntoIterator<Item = &'a ProcessEntry>) -> Vec<Subtree<'a>> {
    let mut subtrees: Vec<Subtree<'a>> = Vec::new();
    let mut places = HashMap::<u32, usize>::new();
    for process in processes {
        let is_alike =
            |top: &ProcessEntry| (&top.test, top.verdict) == (&process.test, process.verdict);
        let place = places
            .get(&process.ppid)
            .copied()
            .filter(|&place| is_alike(subtrees[place].top));
        places.insert(process.pid, place.unwrap_or(subtrees.len()));
        match place {
            Some(place) => subtrees[place].below.push(process),
            None => subtrees.push(Subtree {
                top: process,
                below: Vec::new(),
            }),
        }
    }
    subtrees
}

impl Subtree<'_> {
    pub fn all(&self) -> impl Iterator<Item = &ProcessEntry> {
        [self.top].into_iter().chain(self.below.iter().copied())
    }

    pub fn ports(&self) -> Vec<u16> {
        let mut ports: Vec<u16> = self
            .all()
            .flat_map(|process| &process.ports)
            .copied()
            .collect();
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    pub fn holds(&self, stream: Stream) -> bool {
        self.all().any(|process| process.holds.contains(&stream))
    }

    /// The worst fate among its processes.
    pub fn fate(&self) -> Fate {
        let has = |fate| self.all().any(|process| process.fate == fate);
        [Fate::Running, Fate::Killed]
            .into_iter()
            .find(|&fate| has(fate))
            .unwrap_or(Fate::Terminated)
    }
}
