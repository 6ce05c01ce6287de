//! Control clients under seeded schedules. They read slowly or never, send rubbish or half a line,
//! and die at any moment. None of that may change what happens to the tree.

use std::collections::HashSet;

use fastrand::Rng;

use super::scenario::{Scenario, any_time};
use super::schedules::{check_scenario, under_every_seed};
use super::workers::any_socket;
use super::*;
use crate::model::Verdict;

const FIRST_CLIENT: ConnectionId = 900;

/// Schedules one client's life. A request's id is its number in that life.
fn add_client(kernel: &mut Kernel, rng: &mut Rng, client: ConnectionId) {
    let mut at = any_time(rng);
    kernel.sockets.insert(client, any_socket(rng));
    kernel.schedule(at, connects(client, None, rng.u8(..6) > 0));
    for id in 0..rng.u8(..6) {
        at += any_time(rng) / 10 + Duration::from_nanos(1);
        let bytes = |text: &str| Happening::Wakeup(Wakeup::Received(client, text.into()));
        let request = |op: &str| from_peer(client, json!({ "op": op, "id": id }));
        let happening = match rng.u8(..6) {
            0 => bytes("rubbish\n"),
            1 => bytes(r#"{"v":1,"op":"stop""#),
            2 => request("wait"),
            3 => request("detach"),
            _ => request("status"),
        };
        kernel.schedule(at, happening);
    }
    if rng.u8(..4) > 0 {
        kernel.schedule(at + any_time(rng), hangs_up(client));
    }
}

fn check(seed: u64) -> Verdict {
    let (scenario, rng) = (Scenario::from_seed(seed), &mut Rng::with_seed(!seed));
    for client in FIRST_CLIENT..=FIRST_CLIENT + rng.u8(..3) as ConnectionId {
        add_client(&mut scenario.system.kernel(), rng, client);
    }
    let outcome = check_scenario(&scenario);
    let mut answered = HashSet::new();
    for (client, line) in &scenario.system.kernel().answers {
        let answer: Value = serde_json::from_slice(line).unwrap();
        let is_new = (answer["id"].as_u64()).is_none_or(|id| answered.insert((*client, id)));
        assert!(is_new, "{client} got a second answer: {answer}");
        let verdict = &answer["report"]["tree"];
        assert!(verdict.is_null() || *verdict == json!(outcome.verdict));
    }
    outcome.verdict
}

#[test]
fn invariants_hold_with_slow_and_dying_clients() {
    let verdicts = under_every_seed(check);
    assert!(verdicts.is_none_or(|verdicts| verdicts.len() == 3));
}
