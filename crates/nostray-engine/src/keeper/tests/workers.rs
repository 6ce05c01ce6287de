//! Test runners' workers under seeded schedules: their forks race with each other's requests, and
//! they and the owner read slowly or never.

use fastrand::Rng;

use super::scenario::any_time;
use super::schedules::{SLACK, show_if_replayed, under_every_seed};
use super::*;
use crate::keeper::simulator::Socket;
use crate::model::{START_UP, Verdict};

pub fn any_socket(rng: &mut Rng) -> Socket {
    let read_takes = (rng.u8(..5) > 0).then(|| any_time(rng) / 100);
    Socket::new(rng.usize(8..400), read_takes)
}

fn request(worker: Identity, request: Value) -> Happening {
    from_peer(worker.pid.into(), request)
}

/// Asks for the scope of the next test. A concurrent test starts to run, and may leak, without
/// waiting for the answer, so its fork may take its pid before the keeper reads the request.
fn begin_test(kernel: &mut Kernel, rng: &mut Rng, worker: Identity) {
    let (delay, is_concurrent) = (any_time(rng) / 100, rng.u8(..4) == 0);
    let name = kernel.get(worker).and_then(|worker| worker.nature.test);
    let begin = json!({ "op": "begin", "name": name, "concurrent": is_concurrent });
    if is_concurrent && rng.bool() {
        kernel.schedule(delay, Happening::Fork(worker));
    }
    kernel.schedule(delay, request(worker, begin));
}

/// What a worker does when it has read an answer.
fn go_on(kernel: &mut Kernel, rng: &mut Rng, worker: Identity, answer: &Value) {
    let link_takes = kernel.processes[&worker.pid].nature.link_takes;
    if answer["outcome"].is_null() {
        let delay = any_time(rng) / 100;
        if rng.bool() {
            kernel.schedule(delay, Happening::Fork(worker));
        }
        let end = json!({ "op": "end", "scope": answer["scope"] });
        return kernel.schedule(delay + link_takes, request(worker, end));
    }
    let mut children = kernel.processes.values().filter(|it| it.ppid == worker.pid);
    let missed = children.find(|child| kernel.is_running(child.id));
    assert!(missed.is_none(), "a test has ended and left {missed:?}");
    begin_test(kernel, rng, worker);
}

fn check(seed: u64) -> Verdict {
    let rng = &mut Rng::with_seed(seed);
    let mut kernel = Kernel::new(rng.u64(..), Proof::Kernel);
    kernel.forks_left = 20;
    let root = kernel.start_root(named("runner"));
    let mut workers = Vec::new();
    for test in &["a", "b", "c"][..rng.usize(1..=3)] {
        let nature = Nature {
            test: Some(test),
            reaps: true,
            link_takes: any_time(rng) / 20,
            children_exec: Some((any_time(rng) / 100, "child")),
            ..named("worker")
        };
        let worker = kernel.spawn(root.pid, nature).unwrap();
        let (client, pid) = (ConnectionId::from(worker.pid), Some(worker.pid));
        kernel.sockets.insert(client, any_socket(rng));
        kernel.schedule(ms(0), connects(client, pid, true));
        begin_test(&mut kernel, rng, worker);
        workers.push(worker);
    }
    kernel.sockets.insert(LAUNCHER, any_socket(rng));
    let questions = rng.usize(..4);
    for _ in 0..questions {
        kernel.schedule(any_time(rng), from_launcher(&Request::Processes));
    }
    let timeout = any_time(rng) / 4 + ms(10);
    let timeouts = Timeouts {
        settle: any_time(rng) / 100,
        grace: any_time(rng),
        timeout: Some(timeout),
        ..Timeouts::default()
    };

    let system = Simulated::new(kernel);
    let mut io = system.clone();
    let mut keeper = new_keeper(&mut io, command(timeouts));
    let outcome = loop {
        if let Some(end) = take_turn(&mut keeper) {
            break end.unwrap().outcome;
        }
        let mut kernel = system.kernel();
        for (client, line) in std::mem::take(&mut kernel.answers) {
            let worker = workers
                .iter()
                .find(|worker| client == ConnectionId::from(worker.pid));
            if let Some(&worker) = worker.filter(|&&worker| kernel.is_running(worker)) {
                let answer = serde_json::from_slice(&line).unwrap();
                go_on(&mut kernel, rng, worker, &answer);
            }
        }
    };

    let kernel = system.kernel();
    show_if_replayed(&kernel, &timeouts, &outcome);
    assert!(kernel.members.iter().all(|&id| !kernel.is_running(id)));
    assert!(
        kernel.now <= timeout + START_UP + timeouts.grace + SLACK,
        "the stop was late"
    );
    for (&peer, socket) in kernel.sockets.iter().filter(|(peer, _)| **peer != LAUNCHER) {
        assert!(socket.backlog < 20_000, "answers pile up for {peer}");
    }
    outcome.verdict
}

#[test]
fn invariants_hold_with_workers_and_slow_readers() {
    let verdicts = under_every_seed(check);
    assert!(verdicts.is_none_or(|verdicts| verdicts.into_iter().eq([Verdict::Confirmed])));
}
