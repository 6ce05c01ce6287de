//! Tests against a simulated macOS, and the helpers that they share.

mod ancestry;
mod completeness;
mod markers;
mod older_processes;
mod schedules;
mod scopes;
mod sessions;
mod signals;
mod subtrees;

use std::io::ErrorKind;

use super::Membership;
use super::simulation::{Call, Mac};
use crate::model::{Identity, Listing, Signal};
use crate::os::algorithms::xnu::{signal, subtrees};
use crate::os::tracker_api::{LAUNCHD, Marker, RootIds};

/// A stranger that is older than the tree.
const SERVER: u32 = 50;
const KEEPER: u32 = 60;
const ROOT: u32 = 100;

const MARKERS: [Marker; 3] = [Marker::Descriptor, Marker::Responsibility, Marker::Variable];

/// A tree whose root passes on no marker.
fn start_on(mac: Mac) -> (Mac, Membership) {
    mac.fork(LAUNCHD, SERVER);
    mac.fork(LAUNCHD, KEEPER);
    mac.fork(KEEPER, ROOT);
    let membership = Membership::new(ROOT, RootIds::read(KEEPER, ROOT, &mac).unwrap());
    (mac, membership)
}

fn start() -> (Mac, Membership) {
    start_on(Mac::boot())
}

fn before_15_4(reserved_field: i32) -> (Mac, Membership) {
    let mut mac = Mac::boot();
    mac.reserved_field = Some(reserved_field);
    start_on(mac)
}

fn give_markers(mac: &Mac, pid: u32) {
    mac.edit(pid, |process| process.markers = MARKERS.into());
}

fn running(listing: &Listing) -> Vec<u32> {
    let alive = listing
        .processes
        .iter()
        .filter(|process| process.is_alive());
    alive.map(|process| process.id.pid).collect()
}

#[track_caller]
fn members(membership: &mut Membership, mac: &Mac) -> Vec<u32> {
    let listing = membership.list(mac).unwrap();
    assert!(listing.complete);
    running(&listing)
}
