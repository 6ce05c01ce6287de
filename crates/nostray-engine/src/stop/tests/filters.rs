//! Filters are stopped after the members that write to them.

use super::*;

const BUSY: Input = Input::Ended {
    is_delivering: true,
};
const IDLE: Input = Input::Ended {
    is_delivering: false,
};

fn filter(pid: u32, input: Input) -> Entry {
    Entry {
        input,
        ..suspect(pid)
    }
}

#[test]
fn a_filter_is_waited_for_while_it_delivers_and_up_to_the_ceiling() {
    let mut rig = Rig::after_exit(&[filter(2, BUSY)]);
    assert_eq!(rig.until(40_000).sent(2, Signal::Terminate), Some(30_000));

    let mut rig = Rig::after_exit(&[filter(2, BUSY)]);
    rig.until(3000).show(&[filter(2, IDLE)]).until(4000);
    assert!(matches!(rig.sent(2, Signal::Terminate), Some(3400..3600)));

    let mut rig = Rig::after_exit(&[filter(2, IDLE)]);
    assert_eq!(rig.until(4000).sent(2, Signal::Terminate), Some(500));
}

#[test]
fn a_filter_gets_a_whole_grace_after_a_writer_that_had_to_be_killed() {
    let mut rig = Rig::new(plan(), &[suspect(2), filter(3, Input::Fed)]);
    rig.feed(stop(asked())).until(2000);
    assert_eq!(
        (rig.sent(2, Signal::Kill), rig.sent(3, Signal::Terminate)),
        (Some(2000), None)
    );
    rig.show(&[filter(3, IDLE)]).until(9000);
    let asked_at = rig.sent(3, Signal::Terminate).unwrap();
    assert!(asked_at < 2200);
    assert_eq!(rig.sent(3, Signal::Kill), Some(asked_at + 2000));
}

#[test]
fn a_busy_filter_is_signalled_in_time_for_the_shell_that_waits_for_it() {
    let mut rig = Rig::new(plan(), &[suspect(2), filter(3, Input::Fed)]);
    rig.feed(stop(asked()))
        .show(&[suspect(2), filter(3, BUSY)])
        .until(1900);
    assert!(matches!(rig.sent(3, Signal::Terminate), Some(1000..1100)));
}

#[test]
fn filters_that_only_feed_each_other_are_signalled_at_once() {
    let mut rig = Rig::new(plan(), &[filter(2, Input::Fed), filter(3, Input::Fed)]);
    rig.feed(stop(asked()));
    assert_eq!(
        [2, 3].map(|pid| rig.sent(pid, Signal::Terminate)),
        [Some(0); 2]
    );
}

#[test]
fn an_interrupt_kills_filters_along_with_the_rest() {
    let mut rig = Rig::after_exit(&[suspect(2), filter(3, Input::Fed)]);
    rig.until(600).feed(Event::Interrupted(Signal::Interrupt));
    assert_eq!(
        [2, 3].map(|pid| rig.sent(pid, Signal::Kill)),
        [Some(600); 2]
    );
}

#[test]
fn a_filter_is_killed_even_if_its_writer_cannot_be() {
    let mut rig = Rig::new(plan(), &[suspect(2), filter(3, Input::Fed)]);
    assert_eq!(
        rig.feed(stop(asked())).until(9000).sent(3, Signal::Kill),
        Some(7000)
    );
}

#[test]
fn a_filter_that_becomes_a_spared_program_is_not_signalled() {
    let writer = member(2, Class::Allowed);
    let mut rig = Rig::new(plan(), &[writer, filter(3, Input::Fed)]);
    rig.feed(stop(asked()));
    rig.show(&[writer, member(3, Class::Spared)]).until(3000);
    assert_eq!(rig.sent(3, Signal::Terminate), None);
}
