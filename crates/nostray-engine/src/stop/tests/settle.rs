//! The wait after the root's exit.

use super::*;

#[test]
fn nothing_is_due_while_the_root_runs() {
    assert_eq!(StopMachine::new(plan(), ms(0)).deadline(), None);
}

#[test]
fn a_member_that_leaves_in_time_is_forgiven_and_never_signalled() {
    let mut rig = Rig::after_exit(&[suspect(2)]);
    let summary = rig
        .until(499)
        .show(&[])
        .feed(Event::Departed(2))
        .confirmed();
    assert_eq!(
        (summary.forgiven.count(), summary.elapsed, summary.ending),
        (1, ms(499), Ending::Graceful)
    );
    assert_eq!(
        (rig.sent(2, Signal::Terminate), rig.recorded()),
        (None, vec![])
    );
}

#[test]
fn a_member_that_exits_between_a_listing_and_its_reaping_is_forgiven_once() {
    let mut rig = Rig::after_exit(&[suspect(2)]);
    rig.show(&[zombie(2)])
        .until(100)
        .show(&[])
        .feed(Event::Departed(2));
    assert_eq!(rig.confirmed().forgiven.count(), 1);
}

#[test]
fn a_member_that_is_still_unreaped_when_the_settle_ends_is_forgiven() {
    let mut rig = Rig::after_exit(&[suspect(2), suspect(3)]);
    rig.show(&[zombie(2), suspect(3)])
        .until(500)
        .feed(Event::Departed(2));
    assert_eq!(
        (rig.confirmed().forgiven.count(), rig.recorded()),
        (1, vec![(3, Judgement::Leak)])
    );
}

#[test]
fn members_that_no_listing_showed_alive_are_forgiven() {
    let mut rig = Rig::after_exit(&[suspect(2)]);
    rig.feed(Event::Departed(3))
        .show(&[suspect(2), zombie(4)])
        .until(100)
        .feed(Event::Departed(4));
    assert_eq!(rig.confirmed().forgiven.count(), 3);
}

#[test]
fn a_zombie_that_the_root_left_is_not_forgiven() {
    let mut rig = Rig::after_exit(&[zombie(2)]);
    assert_eq!(rig.first(&Action::RecordZombies(vec![id(2)])), Some(0));
    assert_eq!(rig.feed(Event::Departed(2)).confirmed().forgiven.count(), 0);
}

#[test]
fn a_leak_that_obeys_the_signal_is_not_forgiven() {
    let summary = Rig::after_exit(&[suspect(2)])
        .until(600)
        .feed(Event::Departed(2))
        .confirmed();
    assert_eq!(
        (summary.forgiven.count(), summary.fate(id(2))),
        (0, Fate::Terminated)
    );
}

#[test]
fn an_allowed_member_is_not_waited_for_unless_it_is_newborn() {
    let mut rig = Rig::after_exit(&[member(2, Class::Allowed)]);
    assert_eq!(
        (rig.sent(2, Signal::Terminate), rig.recorded()),
        (Some(0), vec![(2, Judgement::Allowed)])
    );

    rig = Rig::after_exit(&[Entry {
        age: ms(49),
        ..member(2, Class::Allowed)
    }]);
    rig.show(&[suspect(2)]).until(600);
    assert_eq!(
        (rig.sent(2, Signal::Terminate), rig.recorded()),
        (Some(500), vec![(2, Judgement::Leak)])
    );
}

#[test]
fn a_rule_can_lengthen_the_settle() {
    let mut rig = Rig::after_exit(&[Entry {
        settle: Some(ms(3000)),
        ..suspect(2)
    }]);
    assert_eq!(rig.until(4000).sent(2, Signal::Terminate), Some(3000));
}

#[test]
fn a_member_that_the_listing_misses_has_its_settle_too() {
    let mut rig = Rig::new(plan(), &[member(2, Class::Allowed)]);
    rig.view.complete = false;
    assert_eq!(
        rig.feed(SUCCESS).until(600).sent(2, Signal::Terminate),
        Some(500)
    );
    let mut rig = Rig::after_exit(&[]);
    assert_eq!(
        rig.show(&[suspect(2)])
            .until(600)
            .sent(2, Signal::Terminate),
        Some(500)
    );
}

#[test]
fn the_departure_of_the_last_suspect_ends_the_settle_at_once() {
    let allowed = member(3, Class::Allowed);
    let mut rig = Rig::after_exit(&[suspect(2), allowed]);
    rig.until(300)
        .show(&[allowed])
        .feed(Event::Departed(2))
        .until(300);
    assert_eq!(rig.sent(3, Signal::Terminate), Some(300));
}

#[test]
fn a_held_tree_is_left_alone_until_it_is_awaited() {
    let mut rig = Rig::new(
        Plan {
            held: true,
            ..plan()
        },
        &[suspect(2)],
    );
    assert_eq!(rig.feed(SUCCESS).machine.deadline(), None);
    rig.until(9000)
        .feed(Event::Awaited)
        .until(9100)
        .feed(Event::Awaited)
        .until(10_000);
    assert_eq!(rig.sent(2, Signal::Terminate), Some(9500));
}

#[test]
fn a_long_wait_is_announced_once() {
    let mut rig = Rig::new(
        Plan {
            announce: true,
            ..plan()
        },
        &[suspect(2)],
    );
    rig.feed(SUCCESS).until(2400);
    let announced = rig.log.iter().filter_map(|(at, action)| match action {
        Action::Announce {
            wait,
            left,
            members,
        } => Some((*wait, *at >= ms(1500), *at + *left, members.clone())),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(announced),
        [(Wait::Grace, true, ms(2500), vec![id(2)])]
    );
}

#[test]
fn a_long_wait_does_not_list_without_pause() {
    let mut rig = Rig::after_exit(&Vec::from_iter((2..1002).map(suspect)));
    assert!(rig.machine.deadline() >= Some(ms(100)));
    rig.show(&[suspect(2)]).until(2000);
    let pause = rig.machine.deadline().unwrap() - rig.now;
    assert!(pause <= ms(51) && pause > Duration::ZERO);
}

#[test]
fn a_timeout_ends_a_held_tree_but_not_a_settle() {
    let timeouts = Timeouts {
        timeout: Some(ms(300)),
        ..plan().timeouts
    };
    for (held, signalled_at) in [(true, 300), (false, 500)] {
        let mut rig = Rig::new(
            Plan {
                held,
                timeouts,
                ..plan()
            },
            &[suspect(2)],
        );
        assert_eq!(
            rig.feed(SUCCESS).until(600).sent(2, Signal::Terminate),
            Some(signalled_at)
        );
    }
}

#[test]
fn an_allowed_member_is_waited_for_if_its_rule_has_a_settle() {
    let mut rig = Rig::after_exit(&[Entry {
        settle: Some(ms(900)),
        ..member(2, Class::Allowed)
    }]);
    assert_eq!(rig.until(1000).sent(2, Signal::Terminate), Some(900));
}

#[test]
fn a_listing_comes_when_it_is_due_or_all_that_were_awaited_have_left() {
    let mut rig = Rig::after_exit(&[suspect(2), suspect(3)]);
    rig.now = ms(40);
    let due = rig.feed(Event::Tick).machine.deadline().unwrap();
    assert!(due > ms(41));
    assert_eq!(rig.machine.step(Event::Tick, ms(41)), []);
    assert_eq!(rig.feed(Event::Departed(2)).machine.deadline(), Some(due));
    assert_eq!(
        rig.feed(Event::Departed(3)).machine.deadline(),
        Some(ms(40))
    );
}

#[test]
fn an_allowed_member_is_waited_for_only_while_it_is_newborn() {
    for (age, signalled_at) in [(49, None), (50, Some(0))] {
        let rig = Rig::after_exit(&[Entry {
            age: ms(age),
            ..member(2, Class::Allowed)
        }]);
        assert_eq!(rig.sent(2, Signal::Terminate), signalled_at);
    }
}

#[test]
fn a_long_settle_is_announced_as_one() {
    let mut plan = plan();
    (plan.announce, plan.timeouts.settle) = (true, ms(3000));
    let mut rig = Rig::new(plan, &[suspect(2)]);
    rig.feed(SUCCESS).until(2000);
    assert!(matches!(
        rig.log[..],
        [(
            _,
            Action::Announce {
                wait: Wait::Settle,
                ..
            }
        )]
    ));
}

#[test]
fn the_signal_that_ended_the_root_skips_a_wait_when_it_comes_again() {
    let mut rig = Rig::new(plan(), &[suspect(2)]);
    let interrupt = || Event::Interrupted(Signal::Interrupt);
    rig.feed(Event::RootExited(RootExit::Signalled(Signal::Interrupt)));
    rig.feed(interrupt()).until(100).feed(interrupt());
    assert_eq!(rig.sent(2, Signal::Terminate), Some(100));
}

#[test]
fn a_signal_after_an_ordinary_exit_skips_the_settle_and_excuses_nobody() {
    let mut rig = Rig::after_exit(&[suspect(2)]);
    rig.until(100).feed(Event::Interrupted(Signal::Interrupt));
    assert_eq!(rig.sent(2, Signal::Terminate), Some(100));
    assert_eq!(rig.recorded(), [(2, Judgement::Leak)]);
}

#[test]
fn a_large_tree_is_signalled_soon_after_its_newborn_has_run_its_exec() {
    let mut plan = plan();
    plan.timeouts.settle = ms(0);
    let started = Vec::from_iter((2..1002).map(suspect));
    let mut starting = started.clone();
    (starting[0].age, starting[0].is_starting) = (ms(0), true);
    let mut rig = Rig::new(plan, &starting);
    rig.feed(SUCCESS).until(8);
    assert_eq!(rig.sent(2, Signal::Terminate), None);
    let sent = rig.show(&started).until(1000).sent(2, Signal::Terminate);
    assert!(matches!(sent, Some(8..=12)), "{sent:?}");
}
