//! Who may ask for a scope, and how many listings that takes.

use super::runner::{in_test, with_runner};
use super::*;
use crate::model::NamedBy;

#[test]
fn a_scope_where_nothing_is_born_costs_no_listing() {
    with_runner(|mut runner, worker| {
        let first = runner.begin(worker, "a", json!({}));
        let listings = runner.system.kernel().listings;
        let second = runner.begin(worker, "b", json!({ "concurrent": true }));
        assert_eq!(
            [runner.end(worker, &second), runner.end(worker, &first)],
            [[], []]
        );
        assert_eq!(runner.system.kernel().listings, listings);
    });
}

#[test]
fn strangers_and_bad_requests_are_refused() {
    with_runner(|mut runner, worker| {
        let other = runner.worker(runner.root);
        let scope = runner.begin(worker, "t", json!({}));
        let requests = [
            json!({ "op": "end", "scope": scope }),
            json!({ "op": "claim", "scope": scope, "pid": 1 }),
            json!({ "op": "begin", "name": "x", "parent": scope }),
            json!({ "op": "dance" }),
        ];
        for request in requests {
            assert!(runner.ask(other, request)["error"].is_string());
        }
        let stranger = runner
            .system
            .kernel()
            .start_stranger(named("stranger"))
            .unwrap();
        runner.tell(connects(900, Some(stranger.pid), true));
        runner.tell(from_peer(900, json!({ "op": "begin", "name": "x" })));
        runner.tell(connects(901, None, false));
        runner.send(other, json!({ "op": "begin", "name": "x".repeat(70_000) }));
        let dismissed = [900, 901, other.pid.into()];
        assert!(
            dismissed
                .iter()
                .all(|&client| runner.answer(client)["error"].is_string())
        );
        assert_eq!(runner.system.kernel().closed, dismissed);
    });
}

#[test]
fn a_scope_does_not_end_on_a_failed_listing() {
    with_runner(|mut runner, worker| {
        let scope = runner.begin(worker, "t", json!({}));
        let leak = runner.spawn(worker, named("x"));
        runner.system.kernel().failure_odds = 1;
        runner.send(worker, json!({ "op": "end", "scope": scope }));
        take_turn(&mut runner.keeper);
        runner.system.kernel().failure_odds = 0;
        assert_eq!(
            runner.answer(worker.pid.into())["outcome"]["processes"][0]["description"]["pid"],
            leak.pid
        );
    });
}

#[test]
fn a_scope_with_births_but_no_members_costs_one_listing() {
    with_runner(|mut runner, worker| {
        let scope = runner.begin(worker, "t", json!({}));
        runner.spawn(runner.root, named("x"));
        let listings = runner.system.kernel().listings;
        assert_eq!(
            (runner.end(worker, &scope), runner.system.kernel().listings),
            (vec![], listings + 1)
        );
    });
}

#[test]
fn a_worker_that_hangs_up_between_scopes_is_a_member_like_any_other() {
    with_runner(|mut runner, worker| {
        let outer = runner.begin(worker, "outer", json!({ "concurrent": true }));
        let nested = runner.worker(worker);
        runner.ask(
            worker,
            json!({ "op": "claim", "scope": outer, "pid": nested.pid }),
        );
        runner.tell(connects(900, Some(nested.pid), true));
        runner.tell(hangs_up(900));
        let inner = runner.begin(nested, "inner", json!({}));
        let inners = runner.spawn(nested, named("x"));
        assert_eq!(runner.end(nested, &inner), [(inners, NamedBy::Worker)]);
        runner.tell(hangs_up(nested.pid.into()));
        let child = runner.spawn(nested, in_test("outer"));
        assert_eq!(
            runner.end(worker, &outer),
            [(nested, NamedBy::Worker), (child, NamedBy::Environment)]
        );
    });
}

#[test]
fn a_stranger_costs_one_listing() {
    with_runner(|mut runner, _| {
        let listings = runner.system.kernel().listings;
        runner.tell(connects(900, Some(1), true));
        assert_eq!(runner.system.kernel().listings, listings + 1);
    });
}
