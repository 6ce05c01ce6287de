//! Which scope gets which process.

use super::runner::{in_test, test_of, with_runner};
use super::*;
use crate::keeper::simulator::OnSignal;
use crate::model::{Check, Fate, Judgement, NamedBy};

#[test]
fn a_scope_reclaims_its_members_and_no_others() {
    with_runner(|mut runner, worker| {
        let (other, earlier) = (
            runner.worker(runner.root),
            runner.spawn(worker, in_test("a")),
        );
        let (a, b) = (
            runner.begin(worker, "a", json!({})),
            runner.begin(other, "b", json!({})),
        );
        let child = runner.spawn(worker, in_test("b"));
        let (grandchild, daemon) = (
            runner.spawn(child, named("x")),
            runner.orphan(worker, named("x")),
        );
        let (others, by_variable) = (
            runner.orphan(other, named("x")),
            runner.orphan(runner.root, in_test("a")),
        );
        runner.spawn(
            worker,
            Nature {
                lifetime: Some(ms(200)),
                ..named("straggler")
            },
        );
        let found = [
            (child, NamedBy::Worker),
            (grandchild, NamedBy::Ancestor),
            (daemon, NamedBy::Tag),
            (by_variable, NamedBy::Environment),
        ];
        assert_eq!(runner.end(worker, &a), found);
        let later = runner.orphan(worker, named("x"));
        assert_eq!(runner.end(other, &b), [(others, NamedBy::Tag)]);
        let (outcome, unfinished) = runner.finish();
        assert_eq!(
            [child, earlier, later].map(|id| test_of(&outcome, id)),
            [
                (Some("a"), Check::Scope),
                (Some("a"), Check::Run),
                (None, Check::Run)
            ]
        );
        assert_eq!((outcome.forgiven, unfinished.len()), (1, 0));
    });
}

#[test]
fn a_fixture_keeps_what_it_starts_while_it_is_current() {
    with_runner(|mut runner, worker| {
        let test = runner.begin(worker, "test", json!({}));
        let fixture = runner.begin(worker, "db", json!({ "kind": "fixture", "parent": test }));
        let server = runner.spawn(worker, named("server"));
        runner.set(worker, "pause", &fixture);
        let (backend, leak) = (
            runner.spawn(server, in_test("test")),
            runner.orphan(worker, named("x")),
        );
        assert_eq!(runner.end(worker, &test), [(leak, NamedBy::Tag)]);
        runner.set(worker, "resume", &fixture);
        let teardown = runner.orphan(worker, named("x"));
        assert_eq!(
            runner.end(worker, &fixture),
            [
                (server, NamedBy::Worker),
                (backend, NamedBy::Ancestor),
                (teardown, NamedBy::Tag)
            ]
        );
    });
}

#[test]
fn scopes_side_by_side_go_by_the_variable_and_leave_the_rest_to_the_one_around_them() {
    with_runner(|mut runner, worker| {
        let suite = runner.begin(worker, "suite", json!({ "kind": "fixture" }));
        let between = runner.begin(worker, "between", json!({ "parent": suite }));
        let [a, b] =
            ["a", "b"].map(|name| runner.begin(worker, name, json!({ "parent": between })));
        assert_eq!(runner.end(worker, &between), []);
        let (of_a, unknown, late) = (
            runner.orphan(worker, in_test("a")),
            runner.spawn(worker, named("x")),
            runner.spawn(worker, named("x")),
        );
        let lates_child = runner.spawn(late, named("x"));
        assert_eq!(runner.end(worker, &a), [(of_a, NamedBy::Environment)]);
        runner
            .system
            .kernel()
            .processes
            .get_mut(&late.pid)
            .unwrap()
            .nature
            .test = Some("b");
        assert_eq!(
            runner.end(worker, &b),
            [
                (late, NamedBy::Environment),
                (lates_child, NamedBy::Ancestor)
            ]
        );
        assert_eq!(runner.end(worker, &suite), [(unknown, NamedBy::Worker)]);
    });
}

#[test]
fn a_concurrent_scope_takes_only_what_names_it_or_is_claimed() {
    with_runner(|mut runner, worker| {
        let (early, other) = (
            runner.spawn(worker, in_test("t")),
            runner.worker(runner.root),
        );
        let [ours, theirs] =
            [worker, other].map(|worker| runner.begin(worker, "t", json!({ "concurrent": true })));
        let (unnamed, claimed, theirs_too) = (
            runner.spawn(worker, named("x")),
            runner.spawn(worker, named("x")),
            runner.spawn(other, in_test("t")),
        );
        let (ambiguous, janitor) = (
            runner.orphan(worker, in_test("t")),
            runner.spawn(worker, named("janitor")),
        );
        for pid in [claimed, theirs_too, janitor].map(|id| id.pid) {
            assert_eq!(
                runner.ask(worker, json!({ "op": "claim", "scope": ours, "pid": pid })),
                json!({})
            );
        }
        let daemon = runner.orphan(claimed, named("x"));
        assert_eq!(
            runner.end(worker, &ours),
            [
                (early, NamedBy::Environment),
                (claimed, NamedBy::Worker),
                (daemon, NamedBy::Tag)
            ]
        );
        assert_eq!(
            runner.end(other, &theirs),
            [(theirs_too, NamedBy::Environment)]
        );
        assert!(
            [unnamed, ambiguous, janitor]
                .iter()
                .all(|&id| runner.system.kernel().is_running(id))
        );
        assert_eq!(runner.system.kernel().get(janitor).unwrap().tag, 0);
    });
}

#[test]
fn a_janitor_is_never_blamed_and_its_workers_go_to_the_test_that_is_running() {
    with_runner(|mut runner, worker| {
        let first = runner.begin(worker, "first", json!({ "kind": "fixture" }));
        let janitor = runner.spawn(
            worker,
            Nature {
                test: Some("first"),
                ..named("janitor")
            },
        );
        runner.set(worker, "pause", &first);
        let second = runner.begin(worker, "second", json!({}));
        let forked = runner.spawn(
            janitor,
            Nature {
                test: Some("first"),
                ..named("janitor")
            },
        );
        let untagged = runner.orphan(janitor, named("x"));
        assert_eq!(runner.end(worker, &second), [(forked, NamedBy::Worker)]);
        assert_eq!(runner.end(worker, &first), []);
        let outside = runner.spawn(janitor, in_test("first"));
        let (outcome, _) = runner.finish();
        assert_eq!(
            [outside, untagged].map(|id| test_of(&outcome, id)),
            [(None, Check::Run); 2]
        );
    });
}

#[test]
fn a_runner_inside_a_test_belongs_to_that_test_between_its_own() {
    with_runner(|mut runner, worker| {
        let outer = runner.begin(worker, "outer", json!({}));
        let nested = runner.worker(worker);
        let inner = runner.begin(nested, "inner", json!({}));
        let inners = runner.spawn(nested, named("x"));
        assert_eq!(runner.end(nested, &inner), [(inners, NamedBy::Worker)]);
        let (child, daemon) = (
            runner.spawn(nested, named("x")),
            runner.orphan(nested, named("x")),
        );
        assert_eq!(
            runner.end(worker, &outer),
            [
                (nested, NamedBy::Worker),
                (child, NamedBy::Ancestor),
                (daemon, NamedBy::Tag)
            ]
        );
    });
}

#[test]
fn a_scope_reclaims_what_it_allows_and_leaves_what_is_spared() {
    with_runner(|mut runner, worker| {
        let scope = runner.begin(
            worker,
            "t",
            json!({ "kind": "fixture", "allow": ["on purpose"] }),
        );
        let (allowed, spared, brief) = (
            runner.spawn(worker, named("x on purpose")),
            runner.spawn(worker, named("spared")),
            runner.spawn(worker, named("spared")),
        );
        let answer = runner.ask(worker, json!({ "op": "end", "scope": scope }));
        assert_eq!(
            (&answer["name"], &answer["is_test"]),
            (&json!("t"), &json!(false))
        );
        assert_eq!(
            [allowed, spared].map(|id| runner.system.kernel().is_running(id)),
            [false, true]
        );
        runner.system.kernel().die(brief);
        let (outcome, _) = runner.finish();
        let found = outcome
            .processes
            .iter()
            .map(|member| (member.process.0, member.verdict, member.fate));
        assert_eq!(
            Vec::from_iter(found.take(2)),
            [
                (allowed, Judgement::Allowed, Fate::Terminated),
                (spared, Judgement::Spared, Fate::Running)
            ]
        );
        assert!(
            outcome
                .processes
                .iter()
                .all(|member| member.process.0 != brief)
        );
    });
}

#[test]
fn a_killed_runner_leaves_its_tests_name_behind() {
    with_runner(|mut runner, worker| {
        let suite = runner.begin(worker, "suite", json!({}));
        let paused = runner.begin(worker, "paused", json!({ "parent": suite }));
        runner.set(worker, "pause", &paused);
        runner.begin(worker, "hangs", json!({ "parent": suite }));
        let leak = runner.spawn(worker, named("x"));
        runner.system.kernel().die(worker);
        runner.tell(hangs_up(worker.pid.into()));
        let (outcome, unfinished) = runner.finish();
        assert_eq!(
            (test_of(&outcome, leak), unfinished),
            ((Some("hangs"), Check::Run), vec!["hangs".into()])
        );
    });
}

#[test]
fn a_scope_that_is_cut_short_by_the_end_of_the_run_is_reported_once() {
    with_runner(|mut runner, worker| {
        let scope = runner.begin(worker, "t", json!({}));
        let (meek, stubborn) = (
            runner.spawn(worker, named("x")),
            runner.spawn(
                worker,
                Nature {
                    on_signal: OnSignal::Ignores,
                    ..named("x")
                },
            ),
        );
        runner.send(worker, json!({ "op": "end", "scope": scope }));
        while runner.system.kernel().is_running(meek) {
            take_turn(&mut runner.keeper);
        }
        runner.system.kernel().die(runner.root);
        runner.tell(stop_request(
            StopSteps {
                polite: None,
                ..StopSteps::unasked(&Timeouts::default())
            },
            b"",
        ));
        let (outcome, _) = runner.finish();
        assert_eq!(
            [meek, stubborn].map(|id| test_of(&outcome, id)),
            [(Some("t"), Check::Scope); 2]
        );
        assert_eq!(
            [0, 1].map(|place| outcome.processes[place].fate),
            [Fate::Terminated, Fate::Killed]
        );
    });
}

#[test]
fn a_child_is_handed_to_a_wider_scope_with_the_descendants_that_shared_its_own() {
    with_runner(|mut runner, worker| {
        let janitor = runner.spawn(worker, named("janitor"));
        let test = runner.begin(worker, "test", json!({}));
        let other = runner.begin(worker, "other", json!({ "concurrent": true }));
        let (held, leak) = (
            runner.spawn(worker, named("x")),
            runner.spawn(janitor, named("x")),
        );
        let (below, others) = (
            runner.spawn(held, named("x")),
            runner.spawn(held, in_test("other")),
        );
        let daemon = runner.orphan(worker, named("x"));
        let asking = json!({ "op": "end", "scope": test, "ask_first": true });
        assert_eq!(
            runner.ask(worker, asking),
            json!({ "children": [leak.pid, held.pid] })
        );

        let fixture = runner.begin(worker, "fixture", json!({ "parent": test }));
        runner.ask(
            worker,
            json!({ "op": "claim", "scope": fixture, "pid": held.pid }),
        );
        assert_eq!(
            runner.end(worker, &fixture),
            [(held, NamedBy::Worker), (below, NamedBy::Ancestor)]
        );
        assert_eq!(runner.end(worker, &other), [(others, NamedBy::Environment)]);
        assert_eq!(
            runner.end(worker, &test),
            [(leak, NamedBy::Worker), (daemon, NamedBy::Tag)]
        );
    });
}

#[test]
fn an_orphan_from_before_a_scope_is_not_claimed_by_its_name() {
    with_runner(|mut runner, worker| {
        runner.orphan(worker, in_test("a"));
        let [a, _] = ["a", "b"].map(|name| runner.begin(worker, name, json!({})));
        runner.spawn(runner.root, named("x"));
        assert_eq!(runner.end(worker, &a), []);
    });
}

#[test]
fn a_members_fate_in_its_scope_stands_unless_it_survived_that() {
    with_runner(|mut runner, worker| {
        let scope = runner.begin(worker, "t", json!({}));
        runner.spawn(
            worker,
            Nature {
                on_signal: OnSignal::Ignores,
                ..named("x")
            },
        );
        let foreign = runner.spawn(
            worker,
            Nature {
                is_foreign: true,
                ..named("x")
            },
        );
        assert_eq!(
            runner.ask(worker, json!({ "op": "end", "scope": scope }))["outcome"]["verdict"],
            "unconfirmed"
        );
        runner.system.kernel().die(foreign);
        let fates = runner
            .finish()
            .0
            .processes
            .into_iter()
            .map(|member| member.fate);
        assert_eq!(
            Vec::from_iter(fates.take(2)),
            [Fate::Killed, Fate::Terminated]
        );
    });
}
