//! The examination between a limit and the first signal.

use super::*;

fn examining() -> Rig {
    let plan = Plan {
        examine_within: Some(ms(1000)),
        ..plan()
    };
    let mut rig = Rig::new(plan, &[suspect(2)]);
    rig.feed(Event::Limit(EndedBy::TestTimeout));
    assert_eq!(rig.first(&Action::Examine(ms(1000))), Some(0));
    rig
}

#[test]
fn the_first_signal_waits_for_the_examination_but_not_for_ever() {
    for (event, expected) in [
        (Event::Examined, 200),
        (Event::OwnerGone, 200),
        (stop(asked()), 200),
        (Event::Interrupted(Signal::Interrupt), 450),
        (Event::RootExited(RootExit::Failure), 1000),
        (Event::Limit(EndedBy::Timeout), 1000),
    ] {
        let mut rig = examining();
        rig.until(200).feed(event.clone()).until(1500);
        assert_eq!(rig.sent(2, Signal::Terminate), Some(expected), "{event:?}");
        assert_eq!(rig.confirmed().ended_by, EndedBy::TestTimeout);
    }
}

#[test]
fn a_tree_that_empties_meanwhile_still_gets_its_findings() {
    let mut rig = examining();
    assert!(rig.show(&[]).feed(Event::Empty).summary().is_none());
    assert_eq!(
        rig.feed(Event::Examined).confirmed().verdict,
        Verdict::Confirmed
    );
}

#[test]
fn a_limit_after_the_end_of_the_run_changes_nothing() {
    let mut rig = Rig::after_exit(&[suspect(2)]);
    rig.feed(Event::Limit(EndedBy::TestTimeout)).until(600);
    assert_eq!(rig.sent(2, Signal::Terminate), Some(500));
    assert_eq!(rig.confirmed().ended_by, EndedBy::Exit);
}
