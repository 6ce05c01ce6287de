//! A test runner on the simulated kernel, speaking the scope protocol.

use super::*;
use crate::model::{Check, NamedBy, Verdict};

/// A runner under a keeper. Each of its workers is the client with the worker's pid for a number.
pub struct Runner<'a> {
    pub system: Simulated,
    pub keeper: Keeper<'a>,
    pub root: Identity,
}

pub fn with_runner(test: impl FnOnce(Runner<'_>, Identity)) {
    let (system, root) = quiet_kernel(named("runner"));
    let mut io = system.clone();
    let keeper = new_keeper(&mut io, command(Timeouts::default()));
    let mut runner = Runner {
        system,
        keeper,
        root,
    };
    let worker = runner.worker(root);
    test(runner, worker);
}

pub fn in_test(test: &'static str) -> Nature {
    Nature {
        test: Some(test),
        ..named("child")
    }
}

impl Runner<'_> {
    pub fn tell(&mut self, happening: Happening) {
        self.system.kernel().schedule(ms(0), happening);
        assert!(take_turn(&mut self.keeper).is_none());
    }

    pub fn worker(&mut self, parent: Identity) -> Identity {
        let worker = self.spawn(parent, named("worker"));
        self.tell(connects(worker.pid.into(), Some(worker.pid), true));
        worker
    }

    pub fn spawn(&self, parent: Identity, nature: Nature) -> Identity {
        self.system.kernel().spawn(parent.pid, nature).unwrap()
    }

    /// By a double fork.
    pub fn orphan(&self, parent: Identity, nature: Nature) -> Identity {
        let between = self.spawn(parent, named("between"));
        let orphan = self.spawn(between, nature);
        let mut kernel = self.system.kernel();
        kernel.die(between);
        let now = kernel.now;
        kernel.advance(now);
        kernel.processes.remove(&between.pid);
        orphan
    }

    pub fn send(&mut self, worker: Identity, request: Value) {
        self.tell(from_peer(worker.pid.into(), request));
    }

    pub fn answer(&mut self, client: ConnectionId) -> Value {
        while self.system.kernel().answers.is_empty() {
            assert!(take_turn(&mut self.keeper).is_none());
        }
        let (to, line) = self.system.kernel().answers.remove(0);
        assert_eq!(to, client);
        serde_json::from_slice(&line).unwrap()
    }

    pub fn ask(&mut self, worker: Identity, request: Value) -> Value {
        self.send(worker, request);
        self.answer(worker.pid.into())
    }

    pub fn begin(&mut self, worker: Identity, name: &str, mut more: Value) -> Value {
        (more["op"], more["name"]) = ("begin".into(), name.into());
        self.ask(worker, more)["scope"].clone()
    }

    pub fn set(&mut self, worker: Identity, op: &str, scope: &Value) {
        assert_eq!(
            self.ask(worker, json!({ "op": op, "scope": scope })),
            json!({})
        );
    }

    /// The leaks of the scope, which must be gone, with the evidence for each.
    pub fn end(&mut self, worker: Identity, scope: &Value) -> Vec<(Identity, NamedBy)> {
        let outcome: Outcome = serde_json::from_value(
            self.ask(worker, json!({ "op": "end", "scope": scope }))["outcome"].take(),
        )
        .unwrap();
        assert_eq!(outcome.verdict, Verdict::Observed);
        assert!(
            outcome
                .leaks()
                .all(|leak| !self.system.kernel().is_running(leak.process.0))
        );
        let mut leaks = Vec::from_iter(
            outcome
                .leaks()
                .map(|leak| (leak.process.0, leak.attribution.named_by.unwrap())),
        );
        leaks.sort_by_key(|(id, _)| id.serial);
        leaks
    }

    pub fn finish(self) -> (Outcome, Vec<String>) {
        self.system.kernel().die(self.root);
        let finished = run_to_end(self.keeper).unwrap();
        (finished.outcome, finished.unfinished)
    }
}

pub fn test_of(outcome: &Outcome, id: Identity) -> (Option<&str>, Check) {
    let [member] = Vec::from_iter(
        outcome
            .processes
            .iter()
            .filter(|member| member.process.0 == id),
    )[..] else {
        panic!("not listed once")
    };
    (member.description.test.as_deref(), member.attribution.check)
}
