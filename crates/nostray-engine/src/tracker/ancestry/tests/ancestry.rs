//! Members that are recognised by their parents.

use super::*;

#[test]
fn descendants_are_listed_after_their_parents_and_watched() {
    let (mac, mut membership) = start();
    mac.fork(ROOT, 30);
    mac.fork(30, 20);
    mac.fork(SERVER, 101);
    mac.fork(KEEPER, 102);
    assert_eq!(members(&mut membership, &mac), [ROOT, 30, 20]);
    assert_eq!(*mac.watched.borrow(), [ROOT, 30, 20]);
}

#[test]
fn the_child_of_a_member_that_is_gone_is_found() {
    let (mac, mut membership) = before_15_4(0);
    mac.fork(ROOT, 101);
    mac.vanish(ROOT);
    assert_eq!(members(&mut membership, &mac), [101]);
}

#[test]
fn a_known_orphan_stays_a_member_when_its_exec_overwrites_its_parent() {
    let (mac, mut membership) = before_15_4(0);
    mac.fork(ROOT, 101);
    members(&mut membership, &mac);
    mac.vanish(ROOT);
    mac.exec(101);
    assert_eq!(members(&mut membership, &mac), [101]);
}

#[test]
fn an_unseen_orphan_whose_exec_overwrote_its_parent_is_found_by_version() {
    let (mac, mut membership) = start();
    mac.exec(ROOT);
    members(&mut membership, &mac);
    mac.fork(ROOT, 101);
    mac.vanish(ROOT);
    mac.exec(101);
    assert_eq!(members(&mut membership, &mac), [101]);
}

#[test]
fn a_reserved_field_is_not_read_as_a_version() {
    let roots_version = 4;
    let (mac, mut membership) = before_15_4(roots_version);
    mac.edit(ROOT, |root| assert_eq!(root.ids.version, roots_version));
    mac.fork(LAUNCHD, 101);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
}

#[test]
fn ids_that_fail_their_test_are_refused() {
    let (mac, _) = start();
    mac.edit(ROOT, |root| root.ids.parent_serial = 0);
    assert!(RootIds::read(KEEPER, ROOT, &mac).is_err());
}

#[test]
fn a_recycled_pid_is_a_strangers_and_so_are_its_children() {
    let (mac, mut membership) = start();
    mac.fork(ROOT, 101);
    members(&mut membership, &mac);
    mac.vanish(101);
    mac.fork(SERVER, 101);
    mac.fork(101, 102);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
}

#[test]
fn a_pid_that_is_recycled_during_a_listing_is_not_listed() {
    let (mac, mut membership) = start();
    mac.fork(ROOT, 101);
    members(&mut membership, &mac);
    mac.before(Call::ReadProcess(101), |mac| {
        mac.vanish(101);
        mac.fork(SERVER, 101);
    });
    assert_eq!(members(&mut membership, &mac), [ROOT]);
}

#[test]
fn the_dead_are_forgotten() {
    let (mac, mut membership) = start();
    for parent in [ROOT, SERVER] {
        mac.fork(parent, 101);
        members(&mut membership, &mac);
        mac.vanish(101);
    }
    members(&mut membership, &mac);
    members(&mut membership, &mac);
    assert_eq!((membership.known.len(), membership.versions.len()), (1, 1));
}
