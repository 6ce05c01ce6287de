//! When a listing may claim that it missed nobody.

use super::*;

/// Moves to the next pid, as a process does that wants to stay unseen.
fn hop(mac: &Mac, pid: u32) {
    mac.fork(pid, pid + 1);
    mac.vanish(pid);
}

#[test]
fn a_member_that_forks_and_leaves_during_a_listing_hides_nobody() {
    for call in [Call::Ids(ROOT), Call::ReadProcess(ROOT)] {
        let (mac, mut membership) = start();
        mac.before(call, |mac| hop(mac, ROOT));
        assert_eq!(members(&mut membership, &mac), [ROOT + 1], "{call:?}");
    }
}

#[test]
fn nor_does_one_whose_pid_is_recycled_at_once() {
    let (mac, mut membership) = start();
    mac.before(Call::Ids(ROOT), |mac| {
        hop(mac, ROOT);
        mac.fork(SERVER, ROOT);
    });
    assert_eq!(members(&mut membership, &mac), [ROOT + 1]);
}

#[test]
fn nor_does_an_orphan_that_leaves_before_it_is_recognised() {
    for (call, leave) in [
        (Call::Ids(101), Mac::vanish as fn(&Mac, u32)),
        (Call::HasMarker(101), Mac::exit),
    ] {
        let (mac, mut membership) = start();
        give_markers(&mac, ROOT);
        mac.fork_twice(ROOT, 101);
        mac.before(call, move |mac| {
            mac.fork(101, 102);
            leave(mac, 101);
        });
        assert_eq!(members(&mut membership, &mac), [ROOT, 102], "{call:?}");
    }
}

#[test]
fn a_fork_just_before_the_watch_is_found() {
    let (mac, mut membership) = start();
    mac.fork(ROOT, 101);
    mac.before(Call::Watch(101), |mac| mac.fork(101, 102));
    assert_eq!(members(&mut membership, &mac), [ROOT, 101, 102]);
}

#[test]
fn a_member_that_never_stands_still_leaves_the_listing_incomplete() {
    let (mac, mut membership) = start();
    give_markers(&mac, ROOT);
    for pid in ROOT..ROOT + 100 {
        mac.before(Call::Ids(pid), move |mac| hop(mac, pid));
    }
    let listing = membership.list(&mac).unwrap();
    assert_eq!((running(&listing), listing.complete), (vec![], false));
}

#[test]
fn a_member_runs_until_its_exit_is_over_and_then_is_a_zombie() {
    let (mac, mut membership) = start();
    mac.edit(ROOT, |root| root.is_exiting = true);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
    mac.exit(ROOT);
    assert_eq!(members(&mut membership, &mac), [0; 0]);
    assert_eq!(membership.list(&mac).unwrap().processes.len(), 1);
}

#[test]
fn a_member_whose_query_fails_is_still_running() {
    for call in [Call::Ids(ROOT), Call::ReadProcess(ROOT)] {
        for kind in [ErrorKind::OutOfMemory, ErrorKind::PermissionDenied] {
            let (mac, mut membership) = start();
            mac.failures.borrow_mut().insert(call, kind);
            let listing = membership.list(&mac).unwrap();
            assert_eq!((running(&listing), listing.complete), (vec![ROOT], false));
            assert!(listing.processes[0].id.is(mac.id(ROOT)));
        }
    }
}

#[test]
fn a_newborn_whose_query_fails_is_found_later_although_its_parent_is_gone() {
    let (mac, mut membership) = start();
    mac.fork(ROOT, 101);
    mac.vanish(ROOT);
    mac.failures
        .borrow_mut()
        .insert(Call::Ids(101), ErrorKind::OutOfMemory);
    assert!(!membership.list(&mac).unwrap().complete);
    mac.failures.borrow_mut().clear();
    assert_eq!(members(&mut membership, &mac), [101]);
}

#[test]
fn a_failed_list_of_pids_is_no_empty_tree() {
    let (mac, mut membership) = start();
    mac.failures
        .borrow_mut()
        .insert(Call::Pids, ErrorKind::OutOfMemory);
    assert!(membership.list(&mac).is_err());
}

#[test]
fn what_a_sandbox_hides_does_not_block_the_verdict() {
    let (mac, mut membership) = start();
    mac.failures
        .borrow_mut()
        .insert(Call::Ids(SERVER), ErrorKind::PermissionDenied);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
}

#[test]
fn an_unreadable_pid_that_two_members_have_had_is_listed_once() {
    let (mac, mut membership) = start();
    mac.fork(ROOT, 101);
    members(&mut membership, &mac);
    mac.vanish(101);
    mac.fork(ROOT, 101);
    mac.before(Call::Watch(101), |mac| {
        let mut failures = mac.failures.borrow_mut();
        failures.insert(Call::Ids(101), ErrorKind::OutOfMemory);
    });
    let listing = membership.list(&mac).unwrap();
    assert_eq!(running(&listing), [ROOT, 101]);
    assert!(listing.processes[1].id.is(mac.id(101)));
}
