//! A signal never reaches a later holder of a pid.

use super::*;

fn recycle_root(mac: &Mac) {
    mac.vanish(ROOT);
    mac.fork(SERVER, ROOT);
}

/// How many signals reached the root, and how many reached others.
fn kill_root(mac: &Mac) -> (usize, usize) {
    let root = mac.id(ROOT);
    signal(mac, root, Signal::Kill).unwrap();
    let signalled = mac.signalled.borrow();
    let hits = signalled
        .iter()
        .filter(|&&serial| serial == root.serial)
        .count();
    (hits, signalled.len() - hits)
}

#[test]
fn a_recycled_pid_is_never_signalled() {
    for call in [Call::Ids(ROOT), Call::Signal(ROOT)] {
        let (mac, _) = start();
        mac.before(call, recycle_root);
        assert_eq!(kill_root(&mac), (0, 0), "{call:?}");
    }
}

#[test]
fn a_signal_follows_an_exec_and_is_still_safe() {
    let (mac, _) = start();
    mac.before(Call::Signal(ROOT), |mac| mac.exec(ROOT));
    assert_eq!(kill_root(&mac), (1, 0));

    let (mac, _) = start();
    mac.before(Call::Signal(ROOT), |mac| {
        mac.exec(ROOT);
        mac.before(Call::Signal(ROOT), recycle_root);
    });
    assert_eq!(kill_root(&mac), (0, 0));
}

#[test]
fn without_working_tokens_the_identity_is_checked_last() {
    for (lacks_tokens, is_recycled) in [(true, false), (true, true), (false, false)] {
        let (mut mac, _) = start();
        (mac.lacks_tokens, mac.refuses_every_token) = (lacks_tokens, true);
        if is_recycled {
            mac.before(Call::ReadProcess(ROOT), recycle_root);
        }
        assert_eq!(kill_root(&mac), (usize::from(!is_recycled), 0));
    }
}

#[test]
fn a_process_that_is_exiting_is_not_signalled_by_pid() {
    let (mac, _) = start();
    mac.edit(ROOT, |root| root.is_exiting = true);
    mac.before(Call::ReadProcess(ROOT), |mac| {
        mac.before(Call::Signal(ROOT), recycle_root)
    });
    assert_eq!(kill_root(&mac), (0, 0));
}

#[test]
fn a_process_that_was_never_identified_is_an_error() {
    let (mac, _) = start();
    assert!(signal(&mac, Identity::hidden(ROOT), Signal::Kill).is_err());
    assert!(mac.signalled.borrow().is_empty());
}
