//! The steps of a stop, and what hurries them.

use super::*;

fn kill_at_once() -> StopSteps {
    StopSteps {
        polite: None,
        ..asked()
    }
}

fn with_input() -> StopSteps {
    StopSteps {
        farewell: Some(ms(100)),
        end_of_input: Some(ms(1000)),
        ..asked()
    }
}

#[test]
fn a_leak_gets_the_polite_signal_once_and_newcomers_only_the_kill() {
    let mut rig = Rig::after_exit(&[suspect(2)]);
    rig.until(1000).show(&[suspect(2), suspect(3)]).until(2600);
    let polite = Action::Signal(vec![id(2)], vec![Signal::Terminate, Signal::Continue]);
    assert_eq!(
        rig.log
            .iter()
            .filter(|(_, action)| *action == polite)
            .count(),
        1
    );
    assert_eq!(rig.first(&polite), Some(500));
    assert_eq!(
        [
            rig.sent(2, Signal::Kill),
            rig.sent(3, Signal::Kill),
            rig.sent(3, Signal::Terminate)
        ],
        [Some(2500), Some(2500), None]
    );
    let summary = rig.confirmed();
    assert_eq!(
        (summary.ending, summary.fate(id(2)), rig.recorded().len()),
        (Ending::Forced, Fate::Killed, 1)
    );
}

#[test]
fn the_grace_starts_when_the_signals_are_out() {
    let mut rig = Rig::new(plan(), &[suspect(2)]);
    rig.machine.step(stop(asked()), ms(0));
    rig.machine.step(Event::Listed(rig.view.clone()), ms(0));
    rig.now = ms(700);
    assert_eq!(
        rig.feed(Event::Signalled { is_supported: true })
            .until(3000)
            .sent(2, Signal::Kill),
        Some(2700)
    );
}

#[test]
fn every_step_waits_its_ceiling_and_no_longer() {
    let mut rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(with_input())).until(4000);
    let steps = [
        rig.first(&Action::WriteFarewell),
        rig.first(&Action::CloseInput),
        rig.sent(1, Signal::Terminate),
        rig.sent(1, Signal::Kill),
    ];
    assert_eq!(steps, [0, 100, 1100, 3100].map(Some));
    assert_eq!(
        (rig.confirmed().ended_by, rig.recorded()),
        (EndedBy::Stop, vec![(1, Judgement::Stopped)])
    );
}

#[test]
fn a_written_farewell_is_followed_at_once_unless_the_input_stays_open() {
    let mut rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(with_input()))
        .until(10)
        .feed(Event::FarewellWritten);
    assert_eq!(rig.first(&Action::CloseInput), Some(10));

    rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(StopSteps {
        end_of_input: None,
        ..with_input()
    }))
    .feed(Event::FarewellWritten)
    .until(200);
    assert_eq!(
        (
            rig.first(&Action::CloseInput),
            rig.sent(1, Signal::Terminate)
        ),
        (None, Some(100))
    );
}

#[test]
fn once_the_root_has_exited_during_an_input_step_the_rest_get_only_the_settle() {
    for (exits_at, signalled_at) in [(50, 600), (200, 700)] {
        let mut rig = Rig::new(plan(), &[suspect(2)]);
        rig.feed(stop(with_input()))
            .until(exits_at)
            .feed(SUCCESS)
            .until(2000);
        assert_eq!(rig.sent(2, Signal::Terminate), Some(signalled_at));
    }
}

#[test]
fn a_crash_during_a_stop_kills_the_rest_at_once() {
    for (at, exit) in [
        (50, RootExit::Failure),
        (200, RootExit::Signalled(Signal::Terminate)),
        (1200, RootExit::Signalled(Signal::Quit)),
    ] {
        let mut rig = Rig::new(plan(), &[suspect(2)]);
        rig.feed(stop(with_input()))
            .until(at)
            .feed(Event::RootExited(exit));
        assert_eq!(
            (rig.sent(2, Signal::Kill), rig.confirmed().ending),
            (Some(at.into()), Ending::AbnormalExit)
        );
    }
}

#[test]
fn dying_of_our_own_signals_is_no_crash() {
    let mut rig = Rig::new(plan(), &[suspect(2)]);
    rig.feed(stop(asked()))
        .feed(Event::RootExited(RootExit::Signalled(Signal::Terminate)))
        .until(100);
    assert_eq!(
        (rig.sent(2, Signal::Kill), rig.confirmed().ending),
        (None, Ending::Graceful)
    );

    rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(kill_at_once()))
        .feed(Event::RootExited(RootExit::Signalled(Signal::Kill)));
    assert_eq!(rig.confirmed().ending, Ending::Forced);
}

#[test]
fn a_timeout_has_no_settle_and_keeps_its_grace_when_the_root_fails() {
    let timeouts = Timeouts {
        timeout: Some(ms(300)),
        ..plan().timeouts
    };
    let mut rig = Rig::new(Plan { timeouts, ..plan() }, &[suspect(2)]);
    rig.until(400)
        .feed(Event::RootExited(RootExit::Failure))
        .until(3000);
    assert_eq!(
        [rig.sent(2, Signal::Terminate), rig.sent(2, Signal::Kill)],
        [Some(300), Some(2300)]
    );
    assert_eq!(
        (rig.confirmed().ended_by, rig.recorded()),
        (EndedBy::Timeout, vec![(2, Judgement::Stopped)])
    );
}

#[test]
fn a_second_stop_joins_the_first_and_only_a_kill_hurries_it() {
    let mut rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(asked()))
        .until(100)
        .feed(stop(StopSteps {
            grace: ms(1),
            ..with_input()
        }))
        .until(200);
    assert_eq!(
        [
            rig.first(&Action::WriteFarewell),
            rig.first(&Action::CloseInput),
            rig.sent(1, Signal::Kill)
        ],
        [None, Some(100), None]
    );
    assert_eq!(
        rig.feed(stop(kill_at_once())).sent(1, Signal::Kill),
        Some(200)
    );
}

#[test]
fn the_owners_death_skips_the_settle_and_the_input_steps() {
    let owner_died = Event::OwnerGone;
    let mut rig = Rig::after_exit(&[suspect(2)]);
    rig.until(10).feed(owner_died.clone());
    assert_eq!(
        (rig.sent(2, Signal::Terminate), rig.confirmed().ended_by),
        (Some(10), EndedBy::Exit)
    );

    rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(StopSteps {
        kill: false,
        ..with_input()
    }))
    .until(10)
    .feed(owner_died)
    .until(3000);
    assert_eq!(
        [rig.sent(1, Signal::Terminate), rig.sent(1, Signal::Kill)],
        [Some(10), Some(2010)]
    );
}

#[test]
fn a_stop_without_the_kill_gives_up_and_leaves_room_for_another() {
    let mut rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(StopSteps {
        kill: false,
        ..asked()
    }))
    .until(9000);
    let Some((at, Action::GiveUp(summary))) = rig.log.last() else {
        panic!("{:?}", rig.log)
    };
    assert_eq!(
        (*at, summary.verdict, summary.fate(id(1))),
        (ms(2000), Verdict::Unconfirmed, Fate::Running)
    );
    assert!(!rig.machine.has_stop_begun());
    assert_eq!(
        rig.feed(stop(asked())).until(12_000).sent(1, Signal::Kill),
        Some(11_000)
    );
}

#[test]
fn a_signal_starts_no_timer_while_the_root_runs_and_skips_a_wait_afterwards() {
    let interrupt = Event::Interrupted(Signal::Interrupt);
    let mut rig = Rig::new(plan(), &[suspect(2)]);
    assert_eq!(rig.feed(interrupt.clone()).machine.deadline(), None);
    rig.feed(SUCCESS)
        .until(5)
        .feed(Event::Interrupted(Signal::Other(28)));
    rig.until(10)
        .feed(interrupt.clone())
        .until(20)
        .feed(interrupt.clone())
        .until(30)
        .feed(interrupt)
        .until(1000);
    assert_eq!(
        [rig.sent(2, Signal::Terminate), rig.sent(2, Signal::Kill)],
        [Some(10), Some(20)]
    );
    assert_eq!(
        (rig.summary().unwrap().elapsed, rig.recorded()),
        (ms(280), vec![(2, Judgement::Leak)])
    );
}

#[test]
fn an_interrupted_run_leaks_nothing_whichever_event_comes_first() {
    let (signal, death) = (
        Event::Interrupted(Signal::Terminate),
        Event::RootExited(RootExit::Signalled(Signal::Terminate)),
    );
    let ctrl_c = Event::RootExited(RootExit::Signalled(Signal::Interrupt));
    for events in [
        vec![signal.clone(), death.clone()],
        vec![death.clone(), signal],
        vec![ctrl_c],
    ] {
        let mut rig = Rig::new(plan(), &[suspect(2)]);
        events.into_iter().fold(&mut rig, Rig::feed).until(600);
        assert_eq!(
            (rig.sent(2, Signal::Terminate), rig.recorded()),
            (Some(500), vec![(2, Judgement::Stopped)])
        );
    }
    assert_eq!(
        Rig::new(plan(), &[suspect(2)])
            .feed(death)
            .until(600)
            .recorded(),
        [(2, Judgement::Leak)]
    );
}

#[test]
fn a_janitor_is_stopped_last_and_never_blamed() {
    let janitor = member(3, Class::Janitor);
    let mut rig = Rig::after_exit(&[suspect(2), janitor]);
    rig.until(2600)
        .show(&[janitor])
        .feed(Event::Departed(2))
        .until(5000);
    assert_eq!(
        [
            rig.sent(2, Signal::Kill),
            rig.sent(3, Signal::Terminate),
            rig.sent(3, Signal::Kill)
        ],
        [Some(2500), None, Some(4600)]
    );
    assert_eq!(
        rig.recorded(),
        [(2, Judgement::Leak), (3, Judgement::Allowed)]
    );

    rig = Rig::after_exit(&[suspect(2), janitor]);
    rig.until(600)
        .show(&[janitor])
        .feed(Event::Departed(2))
        .until(3000);
    assert_eq!(
        (rig.sent(3, Signal::Kill), rig.confirmed().ending),
        (Some(2600), Ending::Graceful)
    );
}

#[test]
fn where_orphans_escape_members_are_frozen_until_nobody_is_new() {
    let proof = Proof::Listing;
    for (newcomers, is_storm) in [(2..6, false), (2..u32::MAX, true)] {
        let mut rig = Rig::new(Plan { proof, ..plan() }, &[]);
        rig.newcomers = newcomers;
        rig.feed(stop(kill_at_once()));
        let mut frozen = Vec::new();
        for (_, action) in &rig.log {
            match action {
                Action::Freeze(members) => frozen.extend(members),
                Action::Signal(..) => break,
                _ => {}
            }
        }
        assert!(frozen.starts_with(&[2, 3, 4, 5].map(id)));
        // A fork storm does not put the kill off for ever.
        assert_eq!(rig.sent(5, Signal::Kill), Some(0));
        assert_eq!(frozen.len() < rig.view.entries.len(), is_storm);
    }
}

#[test]
fn the_whole_tree_is_killed_at_once_only_if_nobody_is_to_be_left() {
    for (class, is_all) in [
        (Class::Allowed, true),
        (Class::Spared, false),
        (Class::Janitor, false),
    ] {
        let mut rig = Rig::new(plan(), &[suspect(1), member(2, class)]);
        rig.machine.step(stop(kill_at_once()), ms(0));
        let actions = rig.machine.step(Event::Listed(rig.view), ms(0));
        assert_eq!(matches!(actions.last(), Some(Action::KillAll(_))), is_all);
    }
}

#[test]
fn a_polite_signal_that_reaches_nobody_earns_no_grace() {
    let mut rig = Rig::new(plan(), &[suspect(1)]);
    rig.is_supported = false;
    rig.feed(stop(asked())).until(4999);
    assert_eq!((rig.sent(1, Signal::Kill), rig.summary()), (Some(0), None));
}

#[test]
fn a_deadline_hurries_a_slower_stop_that_is_under_way() {
    let mut rig = Rig::new(plan(), &[suspect(1)]);
    rig.feed(stop(with_input())).until(200);
    rig.feed(stop(with_input().within(ms(800))));
    rig.feed(stop(with_input().within(ms(8000)))).until(1000);
    assert_eq!(rig.sent(1, Signal::Kill), Some(700));
}

#[test]
fn only_the_owners_death_cuts_the_wait_for_input_short_and_it_restarts_nothing() {
    let mut rig = Rig::new(plan(), &[suspect(2)]);
    let owner_dies = || Event::OwnerGone;
    rig.feed(stop(with_input())).until(200).feed(stop(asked()));
    rig.until(300)
        .feed(owner_dies())
        .until(400)
        .feed(owner_dies());
    let sent = |rig: &Rig, signal| rig.sent(2, signal);
    assert_eq!(sent(&rig, Signal::Terminate), Some(300));
    assert_eq!(sent(rig.until(3000), Signal::Kill), Some(2300));
}

#[test]
fn a_root_that_is_reading_its_last_input_is_listed_only_where_orphans_escape() {
    let steps = StopSteps {
        farewell: None,
        ..with_input()
    };
    for (proof, lists) in [(Proof::Kernel, false), (Proof::Listing, true)] {
        let actions = StopMachine::new(Plan { proof, ..plan() }, ms(0)).step(stop(steps), ms(0));
        assert_eq!(actions.contains(&Action::List), lists);
    }
}

#[test]
fn the_timeout_stands_after_a_stop_has_given_up() {
    let mut plan = plan();
    plan.timeouts.timeout = Some(ms(4000));
    let mut rig = Rig::new(plan, &[suspect(2)]);
    let without_kill = StopSteps {
        kill: false,
        ..asked()
    };
    rig.feed(stop(without_kill)).until(9000);
    assert_eq!(rig.sent(2, Signal::Kill), Some(6000));
}

#[test]
fn a_lone_janitor_gets_a_grace_and_no_polite_signal() {
    let mut rig = Rig::after_exit(&[member(2, Class::Janitor)]);
    rig.until(3000);
    let first = rig
        .log
        .iter()
        .find(|(_, action)| matches!(action, Action::Signal(..)));
    assert_eq!(
        first,
        Some(&(ms(2500), Action::Signal(vec![id(2)], vec![Signal::Kill])))
    );
}

#[test]
fn a_second_stop_does_not_close_the_input_under_the_farewell() {
    let mut rig = Rig::new(plan(), &[suspect(2)]);
    rig.feed(stop(with_input())).until(50);
    rig.feed(stop(with_input())).until(200);
    assert_eq!(rig.first(&Action::CloseInput), Some(100));
}

fn waiting_after_the_owner() -> Plan {
    let mut plan = plan();
    plan.after_owner.end_of_input = Some(ms(700));
    plan
}

#[test]
fn once_the_owner_has_gone_the_root_may_exit_by_itself() {
    let mut rig = Rig::new(waiting_after_the_owner(), &[suspect(1)]);
    rig.feed(Event::OwnerGone).until(400);
    rig.feed(Event::OwnerGone).until(1000);
    assert_eq!(rig.sent(1, Signal::Terminate), Some(700));

    rig = Rig::new(waiting_after_the_owner(), &[suspect(2)]);
    rig.feed(Event::OwnerGone).until(100);
    rig.feed(SUCCESS).until(1000);
    assert_eq!(rig.sent(2, Signal::Terminate), Some(600));
    assert_eq!(rig.confirmed().ended_by, EndedBy::Owner);
}

#[test]
fn the_wait_after_the_owner_shortens_an_input_step_and_never_lengthens_it() {
    for (dies_at, signalled_at) in [(50, 750), (200, 900), (1000, 1100)] {
        let mut rig = Rig::new(waiting_after_the_owner(), &[suspect(1)]);
        rig.feed(stop(with_input())).until(dies_at);
        rig.feed(Event::OwnerGone).until(2000);
        assert_eq!(rig.sent(1, Signal::Terminate), Some(signalled_at));
    }
}

#[test]
fn the_plan_chooses_the_polite_signal_of_each_unasked_stop() {
    let mut plan = plan();
    plan.timeouts.timeout = Some(ms(100));
    plan.unasked.polite = Some(Signal::Quit);
    plan.after_owner.polite = Some(Signal::Hangup);
    for (event, signal, at) in [
        (SUCCESS, Signal::Quit, 500),
        (Event::Tick, Signal::Quit, 100),
        (Event::OwnerGone, Signal::Hangup, 0),
    ] {
        let mut rig = Rig::new(plan, &[suspect(2)]);
        assert_eq!(rig.feed(event).until(1000).sent(2, signal), Some(at));
    }
}
