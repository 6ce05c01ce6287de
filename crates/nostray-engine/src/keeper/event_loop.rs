//! The keeper's loop: changes in the tree and the owner's orders become events for the policy.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::Overseer;
use super::scope_handler::ScopeHandler;
use super::stop_driver::{KeeperState, StopDriver};
use crate::model::Process;
use crate::model::{CaughtSignal, Change, Incoming, KeeperIo, Tracker};
use crate::model::{
    Classifier, EndedBy, Judgement, Member, Outcome, Plan, StopSteps, Timeouts, Verdict,
};
use crate::protocol::{Notice, Order, Reply, decode, encode};
use crate::stop::{Event, RootExit};

/// Whom a keeper serves.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The library, which decides when the root's exit ends the tree.
    Library,
    /// Nobody: it makes one stop, in the thread of whoever wants it.
    Unattended,
    /// The `nostray` command. See `Job` for the switches.
    Command {
        overseer: &'a dyn Overseer,
        announce: bool,
        describe: bool,
        full_report: bool,
    },
}

pub struct Keeper<'a, E, S> {
    state: KeeperState<'a, E, S>,
    purpose: Purpose<'a>,
    timeouts: Timeouts,
    tree: StopDriver,
    scope_handler: ScopeHandler,
    status: Option<ExitStatus>,
    owner_may_be_suspended: bool,
    is_detached: bool,
}

impl<'a, E: Tracker, S: KeeperIo> Keeper<'a, E, S> {
    pub fn new(
        tracker: E,
        io: &'a mut S,
        classifier: &'a dyn Classifier,
        timeouts: Timeouts,
        purpose: Purpose<'a>,
    ) -> Self {
        let (held, announce, describe) = match purpose {
            Purpose::Library | Purpose::Unattended => (true, false, true),
            Purpose::Command {
                announce, describe, ..
            } => (false, announce, describe),
        };
        let mut tree = StopDriver::new(
            Plan {
                timeouts,
                proof: tracker.proof(),
                held,
                announce,
            },
            None,
            io.now(),
        );
        tree.describes = describe;
        Self {
            state: KeeperState {
                tracker,
                io,
                classifier,
                member_table: Default::default(),
                scopes: Default::default(),
            },
            purpose,
            timeouts,
            tree,
            scope_handler: ScopeHandler::new(timeouts),
            status: None,
            owner_may_be_suspended: false,
            is_detached: false,
        }
    }

    /// Returns the outcome and the unfinished scopes, or `None` if the owner detached the tree.
    pub fn run(mut self) -> Option<(Outcome, Vec<String>)> {
        while !self.is_detached {
            if let Some(outcome) = self.turn() {
                return Some(self.conclude(outcome));
            }
        }
        None
    }

    /// Does what is due, and then sleeps unless that has ended the tree.
    pub(super) fn turn(&mut self) -> Option<Outcome> {
        let may_have_more = self.follow_changes();
        self.tree.tick_if_due(&mut self.state);
        if let Some(outcome) = self.tree.gave_up.take() {
            if matches!(self.purpose, Purpose::Unattended) {
                return Some(outcome);
            }
            let reply = Reply::GaveUp(self.completed(outcome));
            self.state.io.reply(&encode(&reply));
        }
        if let Some(outcome) = self.tree.outcome.take() {
            // A listing may show the root dead before its status has been collected.
            while self.status.is_none() && self.follow_changes() {}
            return Some(outcome);
        }
        if let Purpose::Command { overseer, .. } = self.purpose {
            self.scope_handler.advance(&mut self.state, overseer);
        }
        let deadlines = self
            .tree
            .deadline()
            .into_iter()
            .chain(self.scope_handler.deadline());
        let until = deadlines
            .chain(may_have_more.then_some(Duration::ZERO))
            .min();
        for incoming in self.state.io.wait(until) {
            self.take(incoming);
        }
        None
    }

    /// Returns whether anything had changed.
    fn follow_changes(&mut self) -> bool {
        let root = self.state.tracker.root_pid();
        let changes = self.state.tracker.changes();
        for &change in &changes {
            match change {
                Change::RootExited(status) => {
                    self.status = Some(status);
                    self.state
                        .member_table
                        .note_departure(root.unwrap_or_default());
                    self.resume_owner();
                    // An owner that closes a terminal asks for the stop and then hangs up, which
                    // ends the root. That request is waiting by now, and must be served first, or
                    // the run would seem to have ended by a crash that left leaks.
                    for incoming in self.state.io.wait(Some(Duration::ZERO)) {
                        self.take(incoming);
                    }
                    if !self.is_detached {
                        self.feed(Event::RootExited(root_exit(status, &self.state.tracker)));
                    }
                }
                Change::Departed(pid) => {
                    self.state.member_table.note_departure(pid);
                    self.feed(Event::Departed(pid));
                }
                Change::RootResumed => self.resume_owner(),
                // Once a stop has begun, it is the keeper that may have frozen the root.
                Change::RootSuspended(signal)
                    if matches!(self.purpose, Purpose::Command { .. })
                        && !self.tree.has_stop_begun() =>
                {
                    self.owner_may_be_suspended = true;
                    self.state
                        .io
                        .notify(&encode(&Notice::RootSuspended(signal)));
                }
                Change::RootSuspended(_) => {}
            }
        }
        if self.tree.outcome.is_none() && self.state.tracker.is_empty() {
            self.feed(Event::Empty);
        }
        !changes.is_empty()
    }

    /// The news goes first: see `SignalForwarder::suspend` for the race that this order closes.
    fn resume_owner(&mut self) {
        if std::mem::take(&mut self.owner_may_be_suspended) {
            self.state.io.notify(&encode(&Notice::RootResumed));
            self.state.io.resume_owner();
        }
    }

    fn feed(&mut self, event: Event) {
        self.tree.feed(event, &mut self.state);
    }

    fn take(&mut self, incoming: Incoming) {
        match incoming {
            _ if self.is_detached => {}
            Incoming::Order(line) => decode(&line).into_iter().for_each(|order| self.obey(order)),
            Incoming::OwnerGone => self.feed(Event::Stop(
                EndedBy::Owner,
                StopSteps::unasked(&self.timeouts),
            )),
            Incoming::InputWritten => self.feed(Event::FarewellWritten),
            from_client => self.scope_handler.take(from_client, &mut self.state),
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Await => self.feed(Event::Awaited),
            Order::Stop { steps, farewell } => {
                if !self.tree.has_stop_begun() {
                    self.tree.farewell = farewell;
                }
                self.feed(Event::Stop(EndedBy::Stop, steps));
            }
            Order::Relay(caught) => self.relay(caught),
            Order::SignalRoot(signal) => {
                let result = self.state.tracker.signal_root(signal).map_err(Into::into);
                self.state.io.reply(&encode(&Reply::Signalled(result)));
            }
            Order::Members => {
                let alive = |listing: crate::model::Listing| {
                    listing
                        .processes
                        .iter()
                        .filter(|seen| seen.is_alive())
                        .map(|seen| Process(seen.id))
                        .collect()
                };
                let result = self.state.tracker.list().map(alive).map_err(Into::into);
                self.state.io.reply(&encode(&Reply::Members(result)));
            }
            Order::Detach => {
                self.is_detached =
                    !self.tree.has_stop_begun() && self.state.tracker.release().is_ok();
                // The owner has let go and waits for the end, so even a stop without the kill must finish.
                if !self.is_detached {
                    self.feed(Event::Stop(
                        EndedBy::Stop,
                        StopSteps::unasked(&self.timeouts),
                    ));
                }
            }
        }
    }

    fn relay(&mut self, caught: CaughtSignal) {
        let tracker = &mut self.state.tracker;
        if !(caught.from_terminal && tracker.root_shares_terminal_signals()) {
            // A root of another user cannot be signalled, as it could not have been unguarded.
            let _ = tracker.signal_root(caught.signal);
        }
        if !caught.was_ignored {
            self.feed(Event::Interrupted(caught.signal));
        }
    }

    pub(super) fn conclude(mut self, mut outcome: Outcome) -> (Outcome, Vec<String>) {
        self.resume_owner();
        let unfinished = self.state.scopes.unfinished();
        self.scope_handler.merge_into(&mut outcome, &mut self.state);
        let is_spared = |member: &Member| member.verdict == Judgement::Spared;
        if outcome.processes.iter().any(is_spared) {
            // If this fails, they end with the keeper.
            let _ = self.state.tracker.release();
        }
        (self.completed(outcome), unfinished)
    }

    fn completed(&self, outcome: Outcome) -> Outcome {
        // Probing for losses takes time, and a tree that ended unaided needed no fallback.
        let was_uneventful = outcome.verdict == Verdict::Confirmed && outcome.processes.is_empty();
        let wants_all = matches!(
            self.purpose,
            Purpose::Command {
                full_report: true,
                ..
            }
        );
        let lost = if was_uneventful && !wants_all {
            Vec::new()
        } else {
            self.state.tracker.lost()
        };
        Outcome {
            status: self.status,
            lost,
            ..outcome
        }
    }
}

fn root_exit(status: ExitStatus, tracker: &impl Tracker) -> RootExit {
    match tracker.fatal_signal(status) {
        Some(signal) => RootExit::Signalled(signal),
        None if status.success() => RootExit::Success,
        None => RootExit::Failure,
    }
}

/// Stops a tree that has no keeper, from the calling thread.
pub fn stop_unattended(
    tracker: impl Tracker,
    classifier: &dyn Classifier,
    cause: EndedBy,
    steps: StopSteps,
) -> Outcome {
    let mut clock = Clock(Instant::now());
    let mut keeper = Keeper::new(
        tracker,
        &mut clock,
        classifier,
        Timeouts::default(),
        Purpose::Unattended,
    );
    keeper.feed(Event::Stop(cause, steps));
    loop {
        if let Some(outcome) = keeper.turn() {
            return keeper.completed(outcome);
        }
    }
}

/// A switchboard with nobody on it. During a stop the policy always has a deadline.
struct Clock(Instant);

impl KeeperIo for Clock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn wait(&mut self, until: Option<Duration>) -> Vec<Incoming> {
        std::thread::sleep(until.unwrap_or_default().saturating_sub(self.now()));
        Vec::new()
    }
}
