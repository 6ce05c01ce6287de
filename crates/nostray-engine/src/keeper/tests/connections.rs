//! The keeper as a server: every request gets one answer, and no peer holds it up.

use super::*;
use crate::keeper::simulator::Socket;
use crate::model::{EndedBy, Verdict};

const CLIENT: ConnectionId = 900;

/// Runs a keeper whose client sends these requests at these times, and returns the answers.
fn answers_to(requests: &[(u64, Value)], is_same_user: bool) -> Vec<Value> {
    let (system, _) = quiet_kernel(named("root"));
    let mut kernel = system.kernel();
    kernel.schedule(ms(1), connects(CLIENT, None, is_same_user));
    for (at, request) in requests {
        kernel.schedule(ms(*at), from_peer(CLIENT, request.clone()));
    }
    kernel.schedule(ms(60_000), hangs_up(LAUNCHER));
    drop(kernel);
    keep(&system, command(Timeouts::default()));
    let answers = std::mem::take(&mut system.kernel().answers);
    Vec::from_iter(
        answers
            .iter()
            .map(|(_, line)| serde_json::from_slice(line).unwrap()),
    )
}

#[test]
fn every_request_is_answered_once_also_after_the_end() {
    let ops = [
        (10, "wait"),
        (20, "status"),
        (30, "dance"),
        (40, "stop"),
        (500, "status"),
        (600, "stop"),
        (700, "processes"),
    ];
    let answers = answers_to(
        &ops.map(|(at, op)| (at, json!({ "op": op, "id": at }))),
        true,
    );
    let answer = |id: u64| match Vec::from_iter(answers.iter().filter(|it| it["id"] == id))[..] {
        [only] => only,
        _ => panic!("request {id} has no single answer in {answers:?}"),
    };
    assert_eq!(
        [10, 40, 600].map(|id| answer(id)["report"]["tree"].as_str()),
        [Some("confirmed"); 3]
    );
    assert_eq!(
        [20, 500].map(|id| answer(id)["state"].as_str()),
        [Some("running"), Some("finished")]
    );
    assert!(answer(30)["error"].is_string() && answer(700)["processes"] == json!([]));
}

#[test]
fn another_user_is_dismissed_and_only_an_owner_may_detach() {
    let dismissed = answers_to(&[(10, json!({ "op": "stop" }))], false);
    assert!(matches!(&dismissed[..], [only] if only["error"].is_string()));
    for op in ["detach", "_acknowledge"] {
        assert!(answers_to(&[(10, json!({ "op": op }))], true)[0]["error"].is_string());
    }
}

#[test]
fn a_peer_that_never_reads_delays_no_stop_and_piles_up_no_answers() {
    let (system, _) = quiet_kernel(named("root"));
    let mut kernel = system.kernel();
    kernel.sockets.insert(CLIENT, Socket::new(10, None));
    kernel.schedule(ms(1), connects(CLIENT, None, true));
    (2..500).for_each(|at| kernel.schedule(ms(at), from_peer(CLIENT, json!({ "op": "status" }))));
    drop(kernel);
    let timeouts = Timeouts {
        timeout: Some(ms(1000)),
        ..Timeouts::default()
    };
    let outcome = keep(&system, command(timeouts)).unwrap();
    assert_eq!(
        (outcome.ended_by, outcome.verdict),
        (EndedBy::Timeout, Verdict::Confirmed)
    );
    assert!(system.kernel().sockets[&CLIENT].backlog < 100);
}
