//! The stop machine: events and the time go in, actions and the next deadline come out.
//!
//! ```text
//! Running ─ root exits ─ UntilEmpty ─ Settling ┐
//!    └─ stop ─ Farewell ─ EndOfInput ─ ListingTargets ─ Grace ───── Killing ─ Done
//!                                                         ├─ Draining ─────┤  (filters only)
//!                                                         └─ JanitorGrace ─┘  (janitors only)
//! ```
//!
//! A stop at a limit of time, such as the timeout, begins with one more stage: Examining.
//!
//! [`Event::Empty`] ends any other stage at once, and is the only way to a confirmed verdict.

mod departures;
mod findings;
mod freeze;
mod kill;
mod listing;
mod messages;
mod order;
mod requests;
mod scope_findings;
mod settle;
mod starting;
#[cfg(test)]
mod tests;
pub mod usage;

use std::collections::HashSet;
use std::time::Duration;

use self::findings::Findings;
use self::freeze::Freezer;
pub use self::messages::{Action, Event, RootExit, Summary};
use self::order::SignalOrder;
pub use self::scope_findings::ScopeFindings;
use crate::model::{EndedBy, Identity, Plan, StopOrder, StopSteps, Verdict, View};

/// After Ctrl-C, wait at most this long for killed processes to disappear. SIGKILL normally takes
/// effect much sooner.
const HURRIED_CONFIRMATION: Duration = Duration::from_millis(250);

/// A wait that has lasted this long is announced, with the offer to skip it.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Running,
    /// The root has exited, and the run goes on without it. See [`Plan::until_empty`].
    UntilEmpty,
    /// The root has exited, and the other members may exit unaided.
    Settling,
    /// A limit has been reached, and the tree is left alone while the owner looks at it.
    Examining,
    /// A last message is being written to the root's input.
    Farewell,
    /// The root's input has been closed, and the root may exit because of that.
    EndOfInput,
    /// Looking for the members to report and to signal.
    ListingTargets,
    /// The polite signal has gone out.
    Grace,
    /// Only filters are left, and may pass on what they have read.
    Draining,
    /// Only janitors are left, and may finish their work.
    JanitorGrace,
    Killing,
    Done,
}

/// The timing of the current stage.
#[derive(Debug, Default)]
struct StageTimer {
    since: Duration,
    /// How long the stage may last.
    limit: Duration,
    /// Signalling a large tree takes time, so `since` will be reset once the signals are out.
    awaits_signals: bool,
    is_announced: bool,
    next_listing: Option<Duration>,
    /// When all of these pids have exited, the tree is listed without waiting for `next_listing`.
    awaited: HashSet<u32>,
}

impl StageTimer {
    fn new(limit: Duration, now: Duration) -> Self {
        Self {
            since: now,
            limit,
            ..Self::default()
        }
    }

    fn end(&self) -> Duration {
        self.since.saturating_add(self.limit)
    }

    fn waited(&self, now: Duration) -> Duration {
        now.saturating_sub(self.since)
    }

    /// Makes the stage end within `left` from now.
    fn shorten(&mut self, left: Duration, now: Duration) {
        self.limit = self.limit.min(self.waited(now).saturating_add(left));
    }
}

#[derive(Debug)]
pub struct StopMachine {
    plan: Plan,
    steps: StopSteps,
    stage: Stage,
    timer: StageTimer,
    timeout_at: Option<Duration>,
    /// The earliest time that any request's [`StopSteps::kill_after`] has set.
    kill_at: Option<Duration>,
    findings: Findings,
    order: SignalOrder,
    freezer: Freezer,
    /// The members that were spared when the first signals went out.
    spared: HashSet<Identity>,
    /// Since when every listing has shown only spared members.
    only_spared_since: Option<Duration>,
    janitors_had_grace: bool,
    /// What the current call of [`Self::step`] will return.
    actions: Vec<Action>,
}

impl StopMachine {
    /// For a tree whose root has just started.
    pub fn new(plan: Plan, now: Duration) -> Self {
        Self {
            plan,
            steps: plan.unasked,
            stage: Stage::Running,
            timer: StageTimer::new(Duration::MAX, now),
            timeout_at: (plan.timeouts.timeout).and_then(|timeout| now.checked_add(timeout)),
            kill_at: None,
            findings: Findings::new(now),
            order: SignalOrder::default(),
            freezer: Freezer::default(),
            spared: HashSet::new(),
            only_spared_since: None,
            janitors_had_grace: false,
            actions: Vec::new(),
        }
    }

    /// When to send [`Event::Tick`].
    pub fn deadline(&self) -> Option<Duration> {
        let deadlines = [
            (self.is_in_input_step() || self.is_examining()).then(|| self.timer.end()),
            self.pending_timeout(),
            self.kill_at,
            self.timer.next_listing,
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Whether a stop is under way or over. Until then, the next request chooses the steps.
    pub fn has_stop_begun(&self) -> bool {
        !matches!(
            self.stage,
            Stage::Running | Stage::UntilEmpty | Stage::Settling
        )
    }

    pub fn is_examining(&self) -> bool {
        self.stage == Stage::Examining
    }

    pub fn step(&mut self, event: Event, now: Duration) -> Vec<Action> {
        match event {
            _ if self.stage == Stage::Done => {}
            Event::Tick => self.on_tick(now),
            Event::RootExited(exit) => self.on_root_exit(exit, now),
            Event::Departed(pid) => self.on_departure(pid, now),
            Event::Listed(view) => self.on_listing(&view, now),
            // Asking for a stack may end the last member. The next listing will find the tree empty.
            Event::Empty if self.is_examining() => {}
            Event::Empty => self.finish(Verdict::Confirmed, &View::default(), now),
            Event::Signalled { is_supported } => self.on_signalled(is_supported, now),
            Event::FarewellWritten => self.on_farewell_written(now),
            Event::Awaited => self.on_awaited(now),
            Event::Interrupted(signal) => self.on_interrupt(signal, now),
            Event::OwnerGone => self.on_stop(EndedBy::Owner, self.plan.after_owner, now),
            Event::Stop(cause, steps) => self.on_stop(cause, steps, now),
            Event::Limit(cause) => self.on_limit(cause, now),
            Event::Examined if self.is_examining() => self.take_first_step(now),
            Event::Examined => {}
        }
        std::mem::take(&mut self.actions)
    }

    /// Whether nothing has ended the run yet. The root's exit does not end a tree that is held.
    pub fn is_run_open(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::UntilEmpty)
            || (self.stage == Stage::Settling && self.plan.held)
    }

    fn pending_timeout(&self) -> Option<Duration> {
        self.timeout_at.filter(|_| self.is_run_open())
    }

    fn is_in_input_step(&self) -> bool {
        matches!(self.stage, Stage::Farewell | Stage::EndOfInput)
    }

    fn enter(&mut self, stage: Stage, limit: Duration, now: Duration) {
        (self.stage, self.timer) = (stage, StageTimer::new(limit, now));
    }

    fn list(&mut self) {
        self.timer.next_listing = None;
        self.actions.push(Action::List);
    }

    fn on_tick(&mut self, now: Duration) {
        let is_due = |at: Option<Duration>| at.is_some_and(|at| now >= at);
        match self.stage {
            _ if is_due(self.pending_timeout()) => self.on_limit(EndedBy::Timeout, now),
            _ if is_due(self.kill_at) => {
                self.kill_at = None;
                self.skip_to_kill(now);
            }
            Stage::Examining if now >= self.timer.end() => self.take_first_step(now),
            Stage::Farewell if now >= self.timer.end() => self.end_input(now),
            Stage::EndOfInput if now >= self.timer.end() => self.list_targets(now),
            _ if is_due(self.timer.next_listing) => self.list(),
            _ => {}
        }
    }

    fn on_departure(&mut self, pid: u32, now: Duration) {
        if let Some(departures) = &mut self.findings.departures {
            departures.note_departure(pid);
        }
        self.signal_children_of(pid);
        let was_last = self.timer.awaited.remove(&pid) && self.timer.awaited.is_empty();
        if was_last || self.stage == Stage::UntilEmpty {
            self.timer.next_listing = Some(now);
        }
    }

    /// Starts the stage's clock. If the system could not deliver the polite signal to anybody, the
    /// grace would be a wait for nothing, so it is skipped.
    fn on_signalled(&mut self, is_supported: bool, now: Duration) {
        let timer = &mut self.timer;
        if !std::mem::take(&mut timer.awaits_signals) {
            return;
        }
        let delay = timer.waited(now);
        timer.since = now;
        timer.next_listing = timer.next_listing.map(|at| at.saturating_add(delay));
        if self.stage == Stage::Grace && !is_supported {
            // A Windows console event reaches a whole group, and is not sent unless it is meant for
            // all of that group. So it may work for everybody though it failed for the parents.
            match std::mem::take(&mut self.steps.order) {
                StopOrder::ParentsFirst => self.list_targets(now),
                StopOrder::Together => self.skip_to_kill(now),
            }
        }
    }
}
