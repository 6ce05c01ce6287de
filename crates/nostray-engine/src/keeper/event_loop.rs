//! The keeper's loop: changes in the tree, and the passing of time, become events for the stop machine.

use std::collections::VecDeque;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connections::{Connections, ReplyTo, Role};
use super::limits::Limits;
use super::scope_handler::ScopeHandler;
use super::state::KeeperState;
use super::stop_driver::StopDriver;
use super::{KeeperConfig, KeeperEvent};
use crate::model::{
    Change, Classifier, EndedBy, Interest, Judgement, KeeperIo, LAUNCHER, Member, Outcome, Plan,
    StopSteps, Tracker, Verdict, Wakeup,
};
use crate::protocol::launcher::{self, Finished};
use crate::stop::usage::UsageWatch;
use crate::stop::{Event, RootExit};

/// After the end, control connections are served for this long, unless they close sooner.
const LINGER: Duration = Duration::from_secs(2);

pub struct Keeper<'a> {
    pub(super) state: KeeperState<'a>,
    pub(super) config: KeeperConfig,
    pub(super) tree: StopDriver,
    pub(super) scope_handler: ScopeHandler,
    pub(super) limits: Limits,
    pub(super) usage: UsageWatch,
    pub(super) events: VecDeque<KeeperEvent>,
    pub(super) root_pid: Option<u32>,
    pub(super) status: Option<ExitStatus>,
    pub(super) phase: Phase,
    /// The `wait` and `stop` requests that the end of the tree will answer.
    pub(super) waiting: Vec<ReplyTo>,
    /// The `stop` requests without the kill, which are also answered if the stop gives up.
    pub(super) trying: Vec<ReplyTo>,
    pub(super) is_acknowledged: bool,
    launcher_may_be_suspended: bool,
}

pub(super) enum Phase {
    Holding,
    Detached,
    /// With the report, in the form that peers other than the launcher get.
    Finished(Value),
}

impl<'a> Keeper<'a> {
    pub fn new(
        tracker: Box<dyn Tracker + 'a>,
        connections: Connections<'a>,
        classifier: &'a dyn Classifier,
        config: KeeperConfig,
    ) -> Self {
        let plan = Plan {
            timeouts: config.timeouts,
            proof: tracker.proof(),
            held: config.holds_tree,
            announce: config.announces_waits,
            until_empty: config.until_empty,
            reviews_members: false,
            has_rules: classifier.has_rules(),
            examine_within: config.examine_within,
            unasked: config.steps(),
            after_owner: StopSteps {
                end_of_input: config.eof_wait,
                ..config.steps()
            },
        };
        let mut tree = StopDriver::new(plan, None, connections.now());
        tree.describes = config.describes_members;
        let mut keeper = Self {
            root_pid: tracker.root_pid(),
            usage: super::usage::watch(config.limits, &*tracker, connections.now()),
            state: KeeperState {
                tracker,
                connections,
                classifier,
                member_table: Default::default(),
                scopes: Default::default(),
            },
            config,
            tree,
            scope_handler: ScopeHandler::new(config.timeouts, config.steps()),
            limits: Limits::default(),
            events: VecDeque::new(),
            status: None,
            phase: Phase::Holding,
            waiting: Vec::new(),
            trying: Vec::new(),
            is_acknowledged: false,
            launcher_may_be_suspended: false,
        };
        keeper.tell_hosts(&json!({ "event": "started", "pid": keeper.root_pid }));
        keeper
    }

    /// Keeps the tree and serves the peers until there is an event.
    pub fn next_event(&mut self) -> KeeperEvent {
        loop {
            if let Some(event) = self.turn() {
                return event;
            }
        }
    }

    pub fn answer(&mut self, to: &ReplyTo, answer: Value) {
        self.state.connections.answer(to, answer);
    }

    pub fn running_members(&mut self) -> Vec<Member> {
        self.state.describe_members()
    }

    pub fn listing(&mut self) -> std::io::Result<crate::model::Listing> {
        self.state.tracker.list()
    }

    /// Does what is due, and then sleeps unless that has led to an event.
    pub(super) fn turn(&mut self) -> Option<KeeperEvent> {
        if let Some(event) = self.events.pop_front() {
            return Some(event);
        } else if matches!(self.phase, Phase::Detached) {
            return self.follow_detached_root();
        }
        let may_have_more = self.follow_changes();
        self.tree.tick_if_due(&mut self.state);
        self.check_limits();
        if let Some(outcome) = self.tree.gave_up.take() {
            let outcome = self.completed(outcome);
            if self.trying.is_empty() && self.state.connections.role(LAUNCHER).is_none() {
                // Nobody is there who could ask for another stop.
                return Some(KeeperEvent::Ended(Some(outcome.into())));
            }
            for to in std::mem::take(&mut self.trying) {
                self.answer(&to, json!({ "outcome": outcome }));
            }
        }
        if let Some(outcome) = self.tree.outcome.take() {
            // A listing may show the root dead before its status has been collected.
            while self.status.is_none() && self.follow_changes() {}
            let finished = self.conclude(outcome);
            self.events.push_back(KeeperEvent::Ended(Some(finished)));
        }
        self.scope_handler
            .advance(&mut self.state, &mut self.events);
        if self.events.is_empty() {
            let deadlines = [
                self.tree.deadline(),
                self.scope_handler.deadline(),
                self.limits.deadline(),
                self.usage_deadline(),
            ];
            let at_once = may_have_more.then_some(Duration::ZERO);
            self.serve(deadlines.into_iter().flatten().chain(at_once).min());
        }
        self.events.pop_front()
    }

    /// The `nostray` command goes on standing in for a detached root, and stops nothing. Its exit
    /// would hang up a terminal whose session it leads, and tell its parent that the root had ended.
    fn follow_detached_root(&mut self) -> Option<KeeperEvent> {
        let stands_in =
            self.config.awaits_acknowledgement && self.state.connections.is_talking(LAUNCHER);
        let may_have_more = stands_in && self.follow_changes();
        if !stands_in || self.status.is_some() {
            return Some(KeeperEvent::Ended(None));
        }
        self.serve(may_have_more.then_some(Duration::ZERO));
        None
    }

    fn serve(&mut self, until: Option<Duration>) {
        for incoming in self.state.connections.wait(until) {
            self.dispatch(incoming);
        }
    }

    /// Returns whether anything had changed.
    fn follow_changes(&mut self) -> bool {
        let changes = self.state.tracker.changes();
        for &change in &changes {
            match change {
                Change::RootExited(status) => {
                    self.status = Some(status);
                    self.state
                        .member_table
                        .note_departure(self.root_pid.unwrap_or_default());
                    self.resume_launcher();
                    let mut event = self.exit_status();
                    event["event"] = "exited".into();
                    self.tell_hosts(&event);
                    // An owner that closes a terminal asks for the stop and then hangs up, which
                    // ends the root. That request is waiting by now, and must be served first, or
                    // the run would seem to have ended by a crash that left leaks.
                    self.serve(Some(Duration::ZERO));
                    self.check_refusal();
                    self.feed(Event::RootExited(root_exit(status, &*self.state.tracker)));
                }
                Change::Departed(pid) => {
                    self.state.member_table.note_departure(pid);
                    self.feed(Event::Departed(pid));
                }
                Change::RootResumed => self.resume_launcher(),
                // Once a stop has begun, it may be the keeper that has suspended the root.
                Change::RootSuspended(signal)
                    if self.config.reports_suspension && !self.tree.has_stop_begun() =>
                {
                    self.launcher_may_be_suspended = true;
                    self.state
                        .connections
                        .send(LAUNCHER, &launcher::Event::RootSuspended(signal));
                }
                Change::RootSuspended(_) => {}
            }
        }
        if self.tree.outcome.is_none() && self.state.tracker.is_empty() {
            self.feed(Event::Empty);
        }
        !changes.is_empty()
    }

    /// The event is sent before the signal. `SignalForwarder::suspend` has the race that this closes.
    pub(super) fn resume_launcher(&mut self) {
        if std::mem::take(&mut self.launcher_may_be_suspended) {
            self.state
                .connections
                .send(LAUNCHER, &launcher::Event::RootResumed);
            self.state.connections.io.resume_launcher();
        }
    }

    pub(super) fn feed(&mut self, event: Event) {
        if matches!(self.phase, Phase::Holding) {
            self.tree.feed(event, &mut self.state);
        }
    }

    /// Sends a public event to every owner but the launcher, which has private ones.
    fn tell_hosts(&mut self, event: &Value) {
        let connections = &mut self.state.connections;
        let is_host = |&(id, role): &(_, _)| role == Role::Owner && id != LAUNCHER;
        for (host, _) in Vec::from_iter(connections.peers().filter(is_host)) {
            connections.send(host, event);
        }
    }

    fn conclude(&mut self, mut outcome: Outcome) -> Finished {
        self.resume_launcher();
        let unfinished = self.state.scopes.unfinished();
        self.scope_handler.merge_into(&mut outcome, &mut self.state);
        let is_spared = |member: &Member| member.verdict == Judgement::Spared;
        if outcome.processes.iter().any(is_spared) {
            // If this fails, the spared members end with the keeper.
            let _ = self.state.tracker.release();
        }
        Finished {
            outcome: self.completed(outcome),
            unfinished,
            has_had_scopes: self.state.scopes.is_in_use(),
            limits: self.limit_findings(),
        }
    }

    fn completed(&self, outcome: Outcome) -> Outcome {
        // Probing for losses takes time, and a tree that ended unaided needed no fallback.
        let was_uneventful = outcome.verdict == Verdict::Confirmed && outcome.processes.is_empty();
        let wants_losses = !was_uneventful || self.config.always_reports_losses;
        Outcome {
            status: self.status,
            lost: if wants_losses {
                self.state.tracker.lost()
            } else {
                Vec::new()
            },
            ..outcome
        }
    }

    /// Tells every peer how the tree has ended, and answers what they have asked and go on to ask.
    /// `report` gives the public form of `end`. Returns whether the launcher has acknowledged the end.
    pub fn finish(
        mut self,
        end: Option<&Finished>,
        report: impl FnOnce(&Finished) -> Value,
    ) -> bool {
        let event = end.map(|finished| launcher::Event::Finished(finished.clone().into()));
        let event = event.unwrap_or(launcher::Event::Detached(self.status));
        self.state.connections.send(LAUNCHER, &event);
        if let Some(finished) = end {
            let has_readers = self.state.connections.peers().any(|(id, _)| id != LAUNCHER);
            let report = if has_readers {
                report(finished)
            } else {
                Value::Null
            };
            self.tell_hosts(&json!({ "event": "finished", "report": report }));
            self.phase = Phase::Finished(report);
        }
        for to in [
            std::mem::take(&mut self.waiting),
            std::mem::take(&mut self.trying),
        ]
        .concat()
        {
            self.answer_at_the_end(to);
        }
        let deadline = self.state.connections.now() + LINGER;
        let mut until = Some(Duration::ZERO);
        loop {
            // Exits are collected, since the tracker would otherwise keep waking the keeper.
            self.state.tracker.changes();
            self.serve(until);
            let connections = &self.state.connections;
            let is_to_acknowledge =
                end.is_some() && self.config.awaits_acknowledgement && !self.is_acknowledged;
            // An owner gets all of its report, however slowly it reads.
            let needs_keeper = |(id, role)| {
                (role == Role::Owner && connections.has_unsent(id))
                    || (id == LAUNCHER && is_to_acknowledge && connections.is_talking(id))
            };
            let is_client = |(id, role)| {
                let may_ask = id != LAUNCHER && !matches!(role, Role::Member { .. });
                (may_ask && connections.is_talking(id)) || connections.has_unsent(id)
            };
            let is_lingering = connections.now() < deadline && connections.peers().any(is_client);
            if !is_lingering && !connections.peers().any(needs_keeper) {
                return self.is_acknowledged;
            }
            until = is_lingering.then_some(deadline);
        }
    }
}

fn root_exit(status: ExitStatus, tracker: &dyn Tracker) -> RootExit {
    match tracker.fatal_signal(status) {
        Some(signal) => RootExit::Signalled(signal),
        None if status.success() => RootExit::Success,
        None => RootExit::Failure,
    }
}

/// Stops a tree that has no keeper process, from the calling thread.
pub fn stop_unattended(
    tracker: Box<dyn Tracker + '_>,
    classifier: &dyn Classifier,
    cause: EndedBy,
    steps: StopSteps,
) -> Outcome {
    let mut clock = Clock(Instant::now());
    let config = KeeperConfig {
        holds_tree: true,
        describes_members: true,
        ..KeeperConfig::default()
    };
    let mut keeper = Keeper::new(
        tracker,
        Connections::new(&mut clock, &[]),
        classifier,
        config,
    );
    keeper.feed(Event::Stop(cause, steps));
    loop {
        if let KeeperEvent::Ended(Some(finished)) = keeper.next_event() {
            return finished.outcome;
        }
    }
}

/// The I/O of a keeper that has no peer. During a stop the stop machine always has a deadline.
struct Clock(Instant);

impl KeeperIo for Clock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn wait(&mut self, _: &[Interest], until: Option<Duration>) -> Vec<Wakeup> {
        std::thread::sleep(until.unwrap_or_default().saturating_sub(self.now()));
        Vec::new()
    }
}
