//! A tree that no keeper holds: some known processes, and whatever descends from them.

use std::io;

use crate::process::Process;
use crate::sys::{self, Change, Enclosure, Identity, Listing, Proof, Signal};

pub struct Unkept {
    root: Process,
    /// Once seen, a member stays one when it is reparented.
    known: Vec<Identity>,
}

impl Unkept {
    pub fn new(root: Process, others: &[Process]) -> Self {
        Self {
            root,
            known: [root]
                .iter()
                .chain(others)
                .map(|process| process.0)
                .collect(),
        }
    }
}

impl Enclosure for Unkept {
    fn proof(&self) -> Proof {
        Proof::Sight
    }

    fn root_pid(&self) -> Option<u32> {
        Some(self.root.pid())
    }

    /// Exit statuses go to the members' parents.
    fn changes(&mut self) -> Vec<Change> {
        Vec::new()
    }

    fn is_empty(&mut self) -> bool {
        false
    }

    fn list(&mut self) -> io::Result<Listing> {
        let listing = sys::lineage(&self.known)?;
        self.known = listing.processes.iter().map(|seen| seen.id).collect();
        Ok(listing)
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        sys::signal(self.root.0, signal)
    }
}
