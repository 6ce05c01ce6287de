//! Orphans that are recognised by what they inherited.

use super::*;

#[test]
fn a_fast_double_fork_is_found_by_any_one_marker() {
    for marker in MARKERS {
        let (mac, mut membership) = start();
        mac.fork_twice(ROOT, 101);
        mac.exec(101);
        assert_eq!(
            members(&mut membership, &mac),
            [ROOT],
            "without a marker it escapes"
        );
        mac.edit(101, |orphan| orphan.markers = vec![marker]);
        assert_eq!(members(&mut membership, &mac), [ROOT, 101], "{marker:?}");
    }
}

#[test]
fn an_orphan_brings_its_descendants() {
    let (mac, mut membership) = start();
    mac.fork_twice(ROOT, 101);
    mac.fork(101, 102);
    give_markers(&mac, 101);
    assert_eq!(members(&mut membership, &mac), [ROOT, 101, 102]);
}

#[test]
fn a_holder_that_is_older_than_the_root_is_a_stranger() {
    let (mac, mut membership) = start();
    give_markers(&mac, SERVER);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
}

#[test]
fn a_holder_that_a_stranger_made_is_a_stranger_even_as_an_orphan() {
    let (mac, mut membership) = before_15_4(0);
    mac.fork(SERVER, 101);
    give_markers(&mac, 101);
    // The pids have wrapped around, so the child is listed before its parent.
    mac.fork(101, 2);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
    mac.vanish(101);
    mac.exec(2);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
}

#[test]
fn a_holder_that_launchd_started_is_a_stranger() {
    for shares_coalition in [Some(false), None] {
        let (mac, mut membership) = start();
        mac.fork(LAUNCHD, 101);
        give_markers(&mac, 101);
        mac.edit(101, |browser| browser.shares_coalition = shares_coalition);
        assert_eq!(members(&mut membership, &mac), [ROOT]);
    }
}

#[test]
fn a_marker_counts_only_for_the_process_that_showed_it() {
    let (mac, mut membership) = start();
    give_markers(&mac, ROOT);
    mac.fork_twice(SERVER, 101);
    mac.before(Call::HasMarker(101), |mac| {
        mac.fork(101, 102);
        mac.vanish(101);
        mac.fork(ROOT, 101);
    });
    assert_eq!(members(&mut membership, &mac), [ROOT, 101]);
}
