use super::*;

#[test]
fn a_fast_double_fork_is_found_by_any_one_clue() {
    for clue in CLUES {
        let (mac, mut family) = start();
        mac.fork_twice(ROOT, 101);
        mac.exec(101);
        assert_eq!(
            members(&mut family, &mac),
            [ROOT],
            "without a clue it escapes"
        );
        mac.edit(101, |orphan| orphan.clues = vec![clue]);
        assert_eq!(members(&mut family, &mac), [ROOT, 101], "{clue:?}");
    }
}

#[test]
fn an_orphan_brings_its_descendants() {
    let (mac, mut family) = start();
    mac.fork_twice(ROOT, 101);
    mac.fork(101, 102);
    give_clues(&mac, 101);
    assert_eq!(members(&mut family, &mac), [ROOT, 101, 102]);
}

#[test]
fn a_holder_that_is_older_than_the_root_is_a_stranger() {
    let (mac, mut family) = start();
    give_clues(&mac, SERVER);
    assert_eq!(members(&mut family, &mac), [ROOT]);
}

#[test]
fn a_holder_that_a_stranger_made_is_a_stranger_even_as_an_orphan() {
    let (mac, mut family) = before_15_4(0);
    mac.fork(SERVER, 101);
    give_clues(&mac, 101);
    // The pids have wrapped around, so the child is listed before its parent.
    mac.fork(101, 2);
    assert_eq!(members(&mut family, &mac), [ROOT]);
    mac.vanish(101);
    mac.exec(2);
    assert_eq!(members(&mut family, &mac), [ROOT]);
}

#[test]
fn a_holder_that_launchd_started_is_a_stranger() {
    for shares_coalition in [Some(false), None] {
        let (mac, mut family) = start();
        mac.fork(LAUNCHD, 101);
        give_clues(&mac, 101);
        mac.edit(101, |browser| browser.shares_coalition = shares_coalition);
        assert_eq!(members(&mut family, &mac), [ROOT]);
    }
}

#[test]
fn a_clue_counts_only_for_the_process_that_showed_it() {
    let (mac, mut family) = start();
    give_clues(&mac, ROOT);
    mac.fork_twice(SERVER, 101);
    mac.before(Call::Shows(101), |mac| {
        mac.fork(101, 102);
        mac.vanish(101);
        mac.fork(ROOT, 101);
    });
    assert_eq!(members(&mut family, &mac), [ROOT, 101]);
}
