//! What the keeper does for its owner, and what it says of the members.

use super::*;
use crate::keeper::simulator::OnSignal;
use crate::keeper::stop_unattended;
use crate::model::Process;
use crate::model::{
    Check, EndedBy, Ending, Fate, Judgement, NamedBy, Patterns, StopSteps, Verdict, Wait,
};
use crate::model::{Loss, Signal, Stream};
use crate::protocol::control::SignalName;
use crate::protocol::decode;
use crate::protocol::launcher::{Answer, Event};

fn brief(argv: &'static str) -> Nature {
    Nature {
        lifetime: Some(ms(100)),
        ..named(argv)
    }
}

fn stubborn(argv: &'static str) -> Nature {
    Nature {
        on_signal: OnSignal::Ignores,
        ..named(argv)
    }
}

fn steps() -> StopSteps {
    StopSteps::unasked(&Timeouts::default())
}

fn heard<T: serde::de::DeserializeOwned>(system: &Simulated) -> Vec<T> {
    system
        .kernel()
        .to_launcher
        .iter()
        .filter_map(|line| decode(line).ok())
        .collect()
}

fn answers(system: &Simulated) -> Vec<Answer> {
    heard(system)
        .into_iter()
        .filter(|answer: &Answer| answer.id != 0)
        .collect()
}

fn signal_root(signal: Signal) -> Request {
    Request::Signal {
        signal: SignalName::Name(signal.name()),
    }
}

fn spawn(system: &Simulated, parent: Identity, nature: Nature) -> Identity {
    system.kernel().spawn(parent.pid, nature).unwrap()
}

#[test]
fn a_leak_is_described_and_named_by_its_nearest_named_ancestor() {
    let (system, root) = quiet_kernel(brief("root"));
    let nameless = spawn(&system, root, named("nameless"));
    let server = spawn(
        &system,
        nameless,
        Nature {
            test: Some("api"),
            ..named("server --port 1")
        },
    );
    let worker = spawn(&system, server, named("worker"));
    spawn(&system, worker, stubborn("helper"));
    spawn(
        &system,
        root,
        Nature {
            lifetime: Some(ms(1)),
            ..named("zombie")
        },
    );
    spawn(
        &system,
        root,
        Nature {
            lifetime: Some(ms(200)),
            ..named("straggler")
        },
    );
    let outcome = keep(&system, command(Timeouts::default())).unwrap();

    let names = outcome.processes.iter().map(|member| {
        (
            member.description.test.as_deref(),
            member.attribution.named_by,
        )
    });
    let by = |evidence| (Some("api"), Some(evidence));
    assert_eq!(
        Vec::from_iter(names),
        [
            (None, None),
            by(NamedBy::Environment),
            by(NamedBy::Ancestor),
            by(NamedBy::Ancestor)
        ]
    );
    let leak = &outcome.processes[1];
    assert_eq!(
        (&leak.holds[..], leak.attribution.check),
        (&[Stream::Stdout][..], Check::Run)
    );
    assert!(
        leak.to_string()
            .starts_with(&format!("pid {}: server --port 1 (age 6", server.pid))
    );
    assert!(
        leak.to_string().ends_with(", terminated") && outcome.processes[3].fate == Fate::Killed
    );
    assert_eq!(
        (
            outcome.leaks().count(),
            outcome.leaked(),
            outcome.survivors().count()
        ),
        (4, true, 0)
    );
    assert_eq!(
        (
            outcome.forgiven,
            &*outcome.unreaped[0].name,
            &outcome.lost[..]
        ),
        (1, "zombie", &[Loss::Pidfd][..])
    );
    assert!(
        outcome.status.unwrap().success()
            && outcome.elapsed >= ms(2500)
            && outcome.ending == Ending::Forced
    );
    let [Event::Waiting(waiting), Event::Finished(_)] = &heard(&system)[..] else {
        panic!("no single notice")
    };
    assert_eq!(
        (
            waiting.wait,
            waiting.count,
            &waiting.first.as_ref().unwrap().1[0][..]
        ),
        (Wait::Grace, 1, "helper")
    );
}

#[test]
fn an_uneventful_run_lists_nothing_and_probes_nothing_unless_asked() {
    for full_report in [false, true] {
        let (system, _) = quiet_kernel(brief("root"));
        let config = KeeperConfig {
            always_reports_losses: full_report,
            ..command(Timeouts::default())
        };
        let outcome = keep(&system, config).unwrap();
        assert_eq!(
            (
                outcome.lost.is_empty(),
                outcome.leaked(),
                system.kernel().listings
            ),
            (!full_report, false, 0)
        );
    }
}

#[test]
fn the_root_is_never_spared_and_a_spared_member_shields_its_descendants() {
    let (system, root) = quiet_kernel(named("spared root"));
    let daemon = spawn(&system, root, named("daemon"));
    let child = spawn(&system, daemon, named("child"));
    spawn(
        &system,
        root,
        Nature {
            test: Some("t"),
            ..named("daemon")
        },
    );
    let timeouts = Timeouts {
        timeout: Some(ms(100)),
        ..Timeouts::default()
    };
    let outcome = keep(
        &system,
        KeeperConfig {
            describes_members: false,
            ..command(timeouts)
        },
    )
    .unwrap();
    let found = outcome.processes.iter().map(|member| {
        (
            member.verdict,
            crate::model::Attribution::of(member).rule,
            member.holds.len(),
        )
    });
    let (stopped, spared) = (
        (Judgement::Stopped, None, 0),
        (Judgement::Spared, Some(7), 1),
    );
    assert_eq!(Vec::from_iter(found), [stopped, stopped, spared, spared]);
    assert!(
        system.kernel().is_running(child)
            && outcome.verdict == Verdict::Observed
            && outcome.survivors().count() == 0
    );
}

#[test]
fn a_ruling_stands_once_the_member_is_in_the_report() {
    let (system, root) = quiet_kernel(brief("root"));
    let daemon = spawn(&system, root, named("spared"));
    spawn(&system, root, stubborn("leak"));
    let mut io = system.clone();
    let mut keeper = new_keeper(&mut io, command(Timeouts::default()));
    while system.kernel().deliveries.is_empty() {
        take_turn(&mut keeper);
    }
    system
        .kernel()
        .processes
        .get_mut(&daemon.pid)
        .unwrap()
        .nature
        .argv = "retitled";
    run_to_end(keeper);
    assert!(system.kernel().is_running(daemon));
}

#[test]
fn the_library_is_answered_and_its_tree_held_until_it_waits() {
    let (system, root) = quiet_kernel(Nature {
        on_signal: OnSignal::ExitsAfter(ms(1)),
        ..named("root")
    });
    let child = spawn(&system, root, named("child"));
    spawn(
        &system,
        child,
        Nature {
            lifetime: Some(ms(1)),
            ..named("zombie")
        },
    );
    for (at, given) in [
        (10, signal_root(Signal::User1)),
        (5000, Request::Processes),
        (6000, Request::Wait),
    ] {
        system.kernel().schedule(ms(at), from_launcher(&given));
    }
    let outcome = keep(&system, library()).unwrap();
    let [Answer { failure: None, .. }, Answer { members, .. }, _] = &answers(&system)[..] else {
        panic!("other replies")
    };
    assert_eq!(
        (&members[..], outcome.ended_by),
        (&[Process(child)][..], EndedBy::Exit)
    );
    assert!(system.kernel().deliveries[1].at >= ms(6500));
}

#[test]
fn the_first_stop_has_its_farewell_written_and_its_input_closed() {
    let (system, _) = quiet_kernel(named("root"));
    let steps = StopSteps {
        farewell: Some(ms(5000)),
        end_of_input: Some(ms(100)),
        ..steps()
    };
    system.kernel().schedule(ms(1), stop_request(steps, b"bye"));
    system
        .kernel()
        .schedule(ms(1), stop_request(steps, b"late"));
    let outcome = keep(&system, library()).unwrap();
    let kernel = system.kernel();
    assert_eq!(
        (&kernel.input[..], kernel.input_is_closed, outcome.ended_by),
        (&b"bye"[..], true, EndedBy::Stop)
    );
    assert!(outcome.elapsed < ms(200));
}

#[test]
fn a_stop_that_gives_up_is_answered_and_the_keeper_stays() {
    let (system, root) = quiet_kernel(stubborn("root"));
    system.kernel().schedule(
        ms(1),
        stop_request(
            StopSteps {
                kill: false,
                ..steps()
            },
            b"",
        ),
    );
    system.kernel().schedule(ms(9000), hangs_up(LAUNCHER));
    let outcome = keep(&system, library()).unwrap();
    let [
        Answer {
            outcome: Some(first),
            ..
        },
    ] = &answers(&system)[..]
    else {
        panic!("other replies")
    };
    assert_eq!(
        Vec::from_iter(first.survivors().map(|member| member.process.0)),
        [root]
    );
    assert_eq!(
        (outcome.ended_by, outcome.verdict, outcome.processes.len()),
        (EndedBy::Owner, Verdict::Confirmed, 1)
    );
}

#[test]
fn a_stop_that_comes_with_the_detach_but_after_it_signals_nobody() {
    let (system, _) = quiet_kernel(stubborn("root"));
    system
        .kernel()
        .schedule(ms(100), from_launcher(&Request::Detach));
    let polite = StopSteps {
        farewell: None,
        end_of_input: None,
        ..steps()
    };
    system.kernel().schedule(ms(100), stop_request(polite, b""));
    assert!(keep(&system, library()).is_none());
    assert!(system.kernel().deliveries.is_empty());
}

#[test]
fn a_tree_is_detached_unless_a_stop_has_begun() {
    for is_stopping in [false, true] {
        let (system, root) = quiet_kernel(stubborn("root"));
        if is_stopping {
            system.kernel().schedule(
                ms(1),
                stop_request(
                    StopSteps {
                        kill: false,
                        ..steps()
                    },
                    b"",
                ),
            );
        }
        system
            .kernel()
            .schedule(ms(100), from_launcher(&Request::Detach));
        if !is_stopping {
            system.kernel().schedule(ms(100), hangs_up(LAUNCHER));
        }
        assert_eq!(keep(&system, library()).is_some(), is_stopping);
        let kernel = system.kernel();
        assert_eq!(
            [kernel.is_running(root), kernel.deliveries.is_empty()],
            [!is_stopping; 2]
        );
    }
}

#[test]
fn only_a_signal_that_the_terminal_did_not_deliver_is_passed_on() {
    let (system, _) = quiet_kernel(Nature {
        lifetime: Some(ms(100)),
        ..stubborn("root")
    });
    for (signal, from_terminal) in [(Signal::Interrupt, true), (Signal::Quit, false)] {
        system.kernel().schedule(
            ms(10),
            from_launcher(&Request::Forward(crate::model::CaughtSignal {
                signal,
                from_terminal,
                was_ignored: false,
            })),
        );
    }
    keep(&system, command(Timeouts::default()));
    assert_eq!(
        Vec::from_iter(
            system
                .kernel()
                .deliveries
                .iter()
                .map(|delivery| delivery.signal)
        ),
        [Signal::Quit]
    );
}

#[test]
fn the_command_is_suspended_and_resumed_with_its_root_but_the_library_is_not() {
    for (config, times) in [(command(Timeouts::default()), 2), (library(), 0)] {
        let (system, _) = quiet_kernel(named("root"));
        for (at, signal) in [
            (10, Signal::Stop),
            (20, Signal::Continue),
            (30, Signal::Stop),
            (40, Signal::Kill),
        ] {
            system
                .kernel()
                .schedule(ms(at), from_launcher(&signal_root(signal)));
        }
        keep(&system, config);
        let suspensions = heard(&system)
            .into_iter()
            .filter(|event| !matches!(event, Event::Finished(_)))
            .map(|event| matches!(event, Event::RootSuspended(_)));
        assert_eq!(
            (
                Vec::from_iter(suspensions),
                system.kernel().owner_resumptions
            ),
            ([true, false].repeat(times), times)
        );
    }
}

#[test]
fn an_unattended_stop_ends_with_its_ladder() {
    for (kill, verdict) in [(true, Verdict::Confirmed), (false, Verdict::Unconfirmed)] {
        let (system, _) = quiet_kernel(stubborn("root"));
        let outcome = stop_unattended(
            Box::new(system),
            &Patterns::default(),
            EndedBy::Stop,
            StopSteps {
                grace: ms(2),
                kill,
                ..steps()
            },
        );
        assert_eq!(
            (
                outcome.verdict,
                &outcome.processes[0].description.argv[0][..]
            ),
            (verdict, "root")
        );
    }
}

#[test]
fn members_are_released_only_if_one_is_spared() {
    for (name, is_released) in [("spared", true), ("leak", false)] {
        let (system, root) = quiet_kernel(brief("root"));
        spawn(&system, root, named(name));
        keep(&system, command(Timeouts::default()));
        assert_eq!(system.kernel().is_released, is_released);
    }
}

#[test]
fn a_root_that_exits_with_an_error_code_has_ended_abnormally() {
    let (system, root) = quiet_kernel(brief("root"));
    system
        .kernel()
        .processes
        .get_mut(&root.pid)
        .unwrap()
        .raw_status = 3 << 8;
    assert_eq!(
        keep(&system, command(Timeouts::default())).unwrap().ending,
        Ending::AbnormalExit
    );
}

#[test]
fn a_stop_that_was_asked_for_before_the_root_died_is_what_ended_the_run() {
    let (system, root) = quiet_kernel(named("root"));
    spawn(&system, root, named("child"));
    // The keeper was busy, and finds the request and the root's death at the same time.
    system.kernel().schedule(ms(0), stop_request(steps(), b""));
    system.kernel().die(root);
    let outcome = keep(&system, command(Timeouts::default())).unwrap();
    assert_eq!((outcome.ended_by, outcome.leaked()), (EndedBy::Stop, false));
}
