//! The parents and tags by which members are assigned to scopes.

use super::*;

#[test]
fn an_orphan_names_its_first_parent_until_that_pid_is_given_out_again() {
    let (mac, mut membership) = start();
    let mut orphans_parent = || membership.list(&mac).unwrap().processes[0].ppid;
    mac.fork(ROOT, 101);
    mac.vanish(ROOT);
    assert_eq!(orphans_parent(), ROOT);
    mac.fork(101, ROOT);
    assert_eq!(orphans_parent(), LAUNCHD);
    mac.vanish(ROOT);
    assert_eq!(orphans_parent(), LAUNCHD);
}

#[test]
fn a_member_keeps_the_tag_that_its_parent_had_at_its_birth() {
    let (mac, mut membership) = start();
    membership.tag(mac.id(ROOT).serial, 7);
    mac.fork(ROOT, 101);
    members(&mut membership, &mac);
    membership.tag(mac.id(ROOT).serial, 8);
    mac.fork(101, 102);
    mac.vanish(101);
    mac.fork(ROOT, 103);
    members(&mut membership, &mac);
    assert_eq!(
        [102, 103].map(|pid| membership.tag_of(mac.id(pid).serial)),
        [Some(7), Some(8)]
    );
}
