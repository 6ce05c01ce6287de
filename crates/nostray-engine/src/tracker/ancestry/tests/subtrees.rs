//! Listing a tree that has no keeper.

use super::*;

#[test]
fn subtrees_follows_the_parents_that_processes_have_now() {
    let (mac, _) = start();
    mac.fork(ROOT, 30);
    mac.fork(30, 20);
    mac.fork(ROOT, 101);
    mac.fork(101, 102);
    mac.exit(101);
    let listing = subtrees(&mac, &[mac.id(ROOT)]).unwrap();
    assert_eq!(
        (running(&listing), listing.complete),
        (vec![ROOT, 30, 20], true)
    );
}

#[test]
fn subtrees_passes_over_a_top_whose_pid_is_recycled() {
    for call in [Call::Ids(ROOT), Call::ReadProcess(ROOT)] {
        let (mac, _) = start();
        let root = mac.id(ROOT);
        mac.before(call, |mac| {
            mac.vanish(ROOT);
            mac.fork(SERVER, ROOT);
        });
        assert!(subtrees(&mac, &[root]).unwrap().processes.is_empty());
    }
}

#[test]
fn subtrees_admits_a_failed_query() {
    let (mac, _) = start();
    mac.fork(ROOT, 101);
    mac.failures
        .borrow_mut()
        .insert(Call::Ids(101), ErrorKind::OutOfMemory);
    assert!(!subtrees(&mac, &[mac.id(ROOT)]).unwrap().complete);
}
