//! Counts the members that leave unaided during the settle, each exactly once.

use std::collections::{HashMap, HashSet};

use crate::model::Identity;
use crate::model::{Class, View};

/// A member may show in a listing, in an exit event, or in both. An exit event has only its pid.
#[derive(Debug, Default)]
pub struct DepartureCounter {
    /// For each listed member, whether it is counted as forgiven if it exits.
    listed: HashMap<Identity, bool>,
    /// The pids of listed members whose exit event is still to come.
    expected: HashSet<u32>,
    never_listed: usize,
    has_first_listing: bool,
}

impl DepartureCounter {
    /// Notes a listing. If it is the first, returns its zombies, which did not outlive the root.
    pub fn note(&mut self, view: &View) -> Vec<Identity> {
        let is_first = !std::mem::replace(&mut self.has_first_listing, true);
        for entry in &view.entries {
            self.expected.insert(entry.id.pid);
            let counts = self.listed.entry(entry.id).or_insert(!is_first);
            if entry.alive {
                *counts = entry.class == Class::Suspect;
            }
        }
        let zombies = view.entries.iter().filter(|entry| is_first && !entry.alive);
        zombies.map(|entry| entry.id).collect()
    }

    pub fn note_departure(&mut self, pid: u32) {
        if !self.expected.remove(&pid) {
            self.never_listed += 1;
        }
    }

    pub fn forgiven(&self, remaining: &View) -> Forgiven {
        let remaining: HashSet<Identity> = remaining.alive().map(|entry| entry.id).collect();
        let left = self
            .listed
            .iter()
            .filter(|&(id, &counts)| counts && !remaining.contains(id));
        Forgiven {
            listed: left.map(|(&id, _)| id).collect(),
            never_listed: self.never_listed,
        }
    }
}

/// The members that outlived the root, and then exited unaided.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forgiven {
    pub listed: HashSet<Identity>,
    /// How many more were gone before a listing could show them.
    pub never_listed: usize,
}

impl Forgiven {
    pub fn count(&self) -> usize {
        self.listed.len() + self.never_listed
    }
}
