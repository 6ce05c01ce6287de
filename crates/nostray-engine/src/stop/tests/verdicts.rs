//! Which evidence leads to which verdict.

use super::*;

#[test]
fn an_empty_listing_proves_nothing() {
    let mut rig = Rig::after_exit(&[]);
    let summary = rig.until(9000).summary().unwrap();
    assert_eq!(
        (summary.verdict, summary.elapsed),
        (Verdict::Unconfirmed, ms(5500))
    );
}

#[test]
fn a_member_that_shows_late_is_still_a_leak() {
    let mut rig = Rig::after_exit(&[]);
    rig.until(600).show(&[suspect(2)]).until(700);
    assert_eq!(rig.recorded(), [(2, Judgement::Leak)]);
}

#[test]
fn survivors_are_named_when_the_confirmation_runs_out() {
    let mut rig = Rig::after_exit(&[suspect(2), member(4, Class::Janitor)]);
    rig.until(3000)
        .show(&[suspect(2), suspect(3), member(4, Class::Janitor)])
        .until(9000);
    let summary = rig.summary().unwrap();
    // The janitor is killed last, and has a short confirmation of its own.
    assert_eq!(
        (summary.verdict, summary.elapsed),
        (Verdict::Unconfirmed, ms(7750))
    );
    assert_eq!([2, 3].map(|pid| summary.fate(id(pid))), [Fate::Running; 2]);
    assert_eq!(
        (rig.recorded().len(), rig.sent(4, Signal::Kill)),
        (3, Some(7500))
    );
}

#[test]
fn a_spared_member_is_never_signalled_and_makes_the_verdict_observed() {
    let spared = member(3, Class::Spared);
    let mut rig = Rig::after_exit(&[suspect(2), spared]);
    let summary = rig
        .until(2600)
        .show(&[spared])
        .until(2700)
        .summary()
        .unwrap();
    assert_eq!(
        (summary.verdict, summary.fate(id(3))),
        (Verdict::Observed, Fate::Running)
    );
    assert_eq!(
        [Signal::Terminate, Signal::Kill].map(|signal| rig.sent(3, signal)),
        [None; 2]
    );
    assert_eq!(
        rig.recorded(),
        [(2, Judgement::Leak), (3, Judgement::Spared)]
    );
}

#[test]
fn an_incomplete_listing_is_never_observed() {
    for (complete, verdict) in [(true, Verdict::Observed), (false, Verdict::Unconfirmed)] {
        let mut rig = Rig::new(
            Plan {
                proof: Proof::Listing,
                ..plan()
            },
            &[],
        );
        rig.view.complete = complete;
        assert_eq!(
            rig.feed(SUCCESS).until(9000).summary().unwrap().verdict,
            verdict
        );
    }
}

#[test]
fn a_held_tree_ends_by_itself_only_when_nobody_is_left() {
    for (entries, ends) in [
        (vec![], true),
        (vec![member(2, Class::Spared)], false),
        (vec![suspect(2)], false),
    ] {
        let mut rig = Rig::new(
            Plan {
                held: true,
                proof: Proof::Listing,
                ..plan()
            },
            &entries,
        );
        assert_eq!(rig.feed(SUCCESS).summary().is_some(), ends);
    }
}

#[test]
fn without_any_proof_the_verdict_is_unguarded() {
    let mut rig = Rig::new(
        Plan {
            proof: Proof::None,
            ..plan()
        },
        &[],
    );
    assert_eq!(
        rig.feed(SUCCESS).summary().unwrap().verdict,
        Verdict::Unguarded
    );
}

#[test]
fn a_root_that_failed_by_itself_is_an_abnormal_exit() {
    let mut rig = Rig::new(plan(), &[]);
    assert_eq!(
        rig.feed(Event::RootExited(RootExit::Failure))
            .confirmed()
            .ending,
        Ending::AbnormalExit
    );
}

#[test]
fn nothing_follows_the_verdict() {
    let mut rig = Rig::after_exit(&[suspect(2)]);
    rig.confirmed();
    assert_eq!(
        (
            rig.machine.step(Event::Empty, ms(1)),
            rig.machine.deadline()
        ),
        (vec![], None)
    );
}
