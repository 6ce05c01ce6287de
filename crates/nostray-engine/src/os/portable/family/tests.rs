mod ancestry;
mod clues;
mod completeness;
mod scopes;
mod signals;
mod without_a_keeper;

use std::io::ErrorKind;

use super::simulation::{Call, LAUNCHD, Mac};
use super::{AncestryTracker, Clue, signal, subtrees};
use crate::model::{Identity, Listing, Signal};

/// A stranger that is older than the tree.
const SERVER: u32 = 50;
const KEEPER: u32 = 60;
const ROOT: u32 = 100;

const CLUES: [Clue; 3] = [Clue::Descriptor, Clue::Responsibility, Clue::Marker];

/// A tree whose root passes on no clue.
fn start_on(mac: Mac) -> (Mac, AncestryTracker) {
    mac.fork(LAUNCHD, SERVER);
    mac.fork(LAUNCHD, KEEPER);
    mac.fork(KEEPER, ROOT);
    let family = AncestryTracker::new(KEEPER, ROOT, &mac).unwrap();
    (mac, family)
}

fn start() -> (Mac, AncestryTracker) {
    start_on(Mac::boot())
}

fn before_15_4(reserved_field: i32) -> (Mac, AncestryTracker) {
    let mut mac = Mac::boot();
    mac.reserved_field = Some(reserved_field);
    start_on(mac)
}

fn give_clues(mac: &Mac, pid: u32) {
    mac.edit(pid, |process| process.clues = CLUES.into());
}

fn running(listing: &Listing) -> Vec<u32> {
    let alive = listing.processes.iter().filter(|seen| seen.is_alive());
    alive.map(|seen| seen.id.pid).collect()
}

#[track_caller]
fn members(family: &mut AncestryTracker, mac: &Mac) -> Vec<u32> {
    let listing = family.list(mac).unwrap();
    assert!(listing.complete);
    running(&listing)
}
