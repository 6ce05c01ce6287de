//! The stop policy: events and the time go in, actions and the next deadline come out.
//!
//! ```text
//! Running ─ root exits ─ Settling ───────────┐
//!    └─ stop ─ Farewell ─ EndOfInput ─ RollCall ─ Grace ─ Killing ─ Done
//!                                                   ├─ Draining ─┤      (filters only)
//!                                                   └─ LastCall ─┘      (janitors only)
//! ```
//!
//! Every stage ends at once on [`Event::Empty`], the only way to a confirmed verdict. This file
//! has the transitions that events cause; `listing` has those that a listing decides.

mod departures;
mod filters;
mod listing;
mod messages;
mod starting;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Duration;

pub use messages::{Action, Event, RootExit, Summary};

use self::departures::DepartureCounter;
pub use self::departures::Forgiven;
use self::filters::Filters;
use crate::model::{Class, EndedBy, Ending, Entry, Judgement, Plan, StopSteps, Verdict, View};
use crate::model::{Identity, Proof, Signal};

/// Enough for a kill that works. It is what an interrupt leaves of the confirmation.
const HURRIED_CONFIRMATION: Duration = Duration::from_millis(250);

/// A root that fails within this time of an INT or a TERM is taken to have failed because of it.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(60);

/// A wait that has lasted this long is announced, with the offer to skip it.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Running,
    Settling,
    Farewell,
    EndOfInput,
    /// Looking for the members to name and signal.
    ListingTargets,
    Grace,
    /// Only filters are left, and may pass on what they have read.
    Draining,
    /// Only janitors are left, and may finish their work.
    JanitorGrace,
    Killing,
    Done,
}

#[derive(Debug)]
pub struct StopMachine {
    plan: Plan,
    steps: StopSteps,
    stage: Stage,
    /// When the stage began, and how long it may last.
    since: Duration,
    window: Duration,
    window_awaits_signals: bool,
    has_announced: bool,
    timeout_at: Option<Duration>,
    next_listing: Option<Duration>,
    /// The pids whose departure is worth a listing, once all of them have left.
    awaited: HashSet<u32>,

    began: Duration,
    ended_by: EndedBy,
    root: Option<RootExit>,
    root_crashed: bool,
    /// The last HUP, INT, QUIT or TERM that the owner was sent.
    interrupt: Option<Signal>,
    /// When the owner was last sent INT or TERM while the root ran.
    asked_to_end_at: Option<Duration>,
    /// What a suspect that is still there is called.
    suspect_judgement: Judgement,
    departures: Option<DepartureCounter>,
    forgiven: Forgiven,
    filters: Filters,
    recorded: HashSet<Identity>,
    /// Those whom the roll call found spared.
    spared: HashSet<Identity>,
    /// Since when every listing has shown nobody but spared members.
    only_spared_since: Option<Duration>,
    frozen: HashSet<Identity>,
    freeze_rounds: u32,
    killed: HashSet<Identity>,
    was_forced: bool,
    janitors_had_grace: bool,
    actions: Vec<Action>,
}

impl StopMachine {
    /// For a tree whose root has just started.
    pub fn new(plan: Plan, now: Duration) -> Self {
        Self {
            plan,
            steps: StopSteps::unasked(&plan.timeouts),
            stage: Stage::Running,
            since: now,
            window: Duration::MAX,
            timeout_at: plan
                .timeouts
                .timeout
                .and_then(|timeout| now.checked_add(timeout)),
            window_awaits_signals: false,
            has_announced: false,
            next_listing: None,
            awaited: HashSet::new(),
            began: now,
            ended_by: EndedBy::Exit,
            root: None,
            root_crashed: false,
            interrupt: None,
            asked_to_end_at: None,
            suspect_judgement: Judgement::Stopped,
            departures: None,
            forgiven: Forgiven::default(),
            filters: Filters::default(),
            recorded: HashSet::new(),
            spared: HashSet::new(),
            only_spared_since: None,
            frozen: HashSet::new(),
            freeze_rounds: 0,
            killed: HashSet::new(),
            was_forced: false,
            janitors_had_grace: false,
            actions: Vec::new(),
        }
    }

    /// When to send [`Event::Tick`].
    pub fn deadline(&self) -> Option<Duration> {
        let awaits_input = matches!(self.stage, Stage::Farewell | Stage::EndOfInput);
        let end = awaits_input.then(|| self.end());
        [end, self.pending_timeout(), self.next_listing]
            .into_iter()
            .flatten()
            .min()
    }

    /// The time can run out until the root's exit has begun to end the tree.
    fn pending_timeout(&self) -> Option<Duration> {
        let is_held = self.stage == Stage::Settling && self.plan.held;
        self.timeout_at
            .filter(|_| self.stage == Stage::Running || is_held)
    }

    /// Whether no stop has begun, so that the next request decides how it goes.
    pub fn is_unclaimed(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::Settling)
    }

    pub fn step(&mut self, event: Event, now: Duration) -> Vec<Action> {
        match event {
            _ if self.stage == Stage::Done => {}
            Event::Tick => self.on_tick(now),
            Event::RootExited(exit) => self.on_root_exit(exit, now),
            Event::Departed(pid) => self.on_departure(pid, now),
            Event::Listed(view) => self.on_listing(&view, now),
            Event::Empty => self.finish(Verdict::Confirmed, &View::default(), now),
            Event::Unheard if self.stage == Stage::Grace => {
                (self.window_awaits_signals, self.window) = (false, Duration::ZERO);
                self.list();
            }
            Event::Signalled | Event::Unheard if self.window_awaits_signals => {
                self.window_awaits_signals = false;
                let delay = now.saturating_sub(self.since);
                self.since = now;
                self.next_listing = self.next_listing.map(|at| at.saturating_add(delay));
            }
            Event::FarewellWritten
                if self.stage == Stage::Farewell && self.steps.end_of_input.is_some() =>
            {
                self.end_input(now);
            }
            Event::Awaited if self.plan.held => {
                self.plan.held = false;
                if self.stage == Stage::Settling {
                    self.settle(now);
                }
            }
            Event::Interrupted(signal) => self.on_interrupt(signal, now),
            Event::Stop(cause, steps) => self.on_stop(cause, steps, now),
            Event::Signalled | Event::Unheard | Event::FarewellWritten | Event::Awaited => {}
        }
        std::mem::take(&mut self.actions)
    }

    fn end(&self) -> Duration {
        self.since.saturating_add(self.window)
    }

    fn enter(&mut self, stage: Stage, window: Duration, now: Duration) {
        (self.stage, self.since, self.window) = (stage, now, window);
        (
            self.window_awaits_signals,
            self.has_announced,
            self.next_listing,
        ) = (false, false, None);
        self.awaited.clear();
    }

    fn list(&mut self) {
        self.next_listing = None;
        self.actions.push(Action::List);
    }

    fn on_tick(&mut self, now: Duration) {
        match self.stage {
            _ if self.pending_timeout().is_some_and(|at| now >= at) => {
                self.on_stop(EndedBy::Timeout, self.steps, now)
            }
            Stage::Farewell if now >= self.end() => self.end_input(now),
            Stage::EndOfInput if now >= self.end() => self.list_targets(now),
            _ if self.next_listing.is_some_and(|at| now >= at) => self.list(),
            _ => {}
        }
    }

    fn on_root_exit(&mut self, exit: RootExit, now: Duration) {
        self.root = Some(exit);
        if self.stage == Stage::Running {
            self.root_crashed = exit != RootExit::Success;
            if !self.was_interrupted(exit, now) {
                self.suspect_judgement = Judgement::Leak;
            }
            self.departures = Some(DepartureCounter::default());
            return self.settle(now);
        }
        let was_asked_to = match (self.stage, exit) {
            (_, RootExit::Success) | (Stage::Killing | Stage::JanitorGrace, _) => true,
            (Stage::Grace | Stage::Draining, RootExit::Signalled(signal)) => {
                self.steps.polite == Some(signal)
            }
            _ => false,
        };
        self.root_crashed = self.steps.failure_is_crash && !was_asked_to;
        if self.root_crashed && self.steps.kill {
            self.escalate(now);
        } else {
            self.shorten_input_wait(now);
            self.list();
        }
    }

    /// Whether a signal cut the root short, so that it had no chance to stop its children. Many
    /// programs take HUP and QUIT as a request to reload or to dump their state, and run on, so
    /// those two count only if the root died of them.
    fn was_interrupted(&self, exit: RootExit, now: Duration) -> bool {
        let was_just_asked =
            (self.asked_to_end_at).is_some_and(|at| now.saturating_sub(at) < LONGEST_SHUTDOWN);
        match exit {
            RootExit::Success => false,
            RootExit::Signalled(Signal::Interrupt) => true,
            RootExit::Signalled(signal) if self.interrupt == Some(signal) => true,
            _ => was_just_asked,
        }
    }

    fn settle(&mut self, now: Duration) {
        self.began = now;
        self.enter(Stage::Settling, Duration::MAX, now);
        self.list();
    }

    fn on_departure(&mut self, pid: u32, now: Duration) {
        if let Some(departures) = &mut self.departures {
            departures.note_departure(pid);
        }
        if self.awaited.remove(&pid) && self.awaited.is_empty() {
            self.next_listing = Some(now);
        }
    }

    fn on_interrupt(&mut self, signal: Signal, now: Duration) {
        let ends_things = matches!(
            signal,
            Signal::Hangup | Signal::Interrupt | Signal::Quit | Signal::Terminate
        );
        let is_first = self.interrupt.is_none();
        self.interrupt = ends_things.then_some(signal).or(self.interrupt);
        // One key press reaches the root and the owner, and the root's death may get here first.
        let is_echo = is_first && self.root == Some(RootExit::Signalled(signal));
        // The key press that ends a second owner reaches this one too, and must not cost a root
        // that is still running its grace. No key press begins a timeout.
        let is_meant_to_skip =
            self.ended_by == EndedBy::Timeout || now.saturating_sub(self.since) >= ANNOUNCE_AFTER;
        let skips = match self.root {
            Some(_) => ends_things || matches!(signal, Signal::User1 | Signal::User2),
            None => ends_things && is_meant_to_skip,
        };
        match self.stage {
            Stage::Running if matches!(signal, Signal::Interrupt | Signal::Terminate) => {
                self.asked_to_end_at = Some(now)
            }
            Stage::Running => {}
            Stage::Settling if is_echo => self.suspect_judgement = Judgement::Stopped,
            _ if !skips => {}
            Stage::Settling => self.list_targets(now),
            Stage::Grace | Stage::Draining | Stage::JanitorGrace => self.escalate(now),
            _ => {
                self.window = self
                    .window
                    .min(now.saturating_sub(self.since) + HURRIED_CONFIRMATION)
            }
        }
    }

    fn on_stop(&mut self, cause: EndedBy, steps: StopSteps, now: Duration) {
        if !self.is_unclaimed() {
            return self.join_stop(cause, steps, now);
        }
        // Once the settle runs, it was the root's exit that ended the run.
        if self.stage == Stage::Running || self.plan.held {
            (self.began, self.ended_by, self.suspect_judgement) = (now, cause, Judgement::Stopped);
        }
        self.steps = steps;
        match steps.farewell {
            Some(window) => {
                self.enter(Stage::Farewell, window, now);
                self.actions.push(Action::WriteFarewell);
            }
            None => self.end_input(now),
        }
    }

    /// A later request changes nothing about the stop, unless it is more urgent.
    fn join_stop(&mut self, cause: EndedBy, steps: StopSteps, now: Duration) {
        self.steps.kill |= steps.kill;
        if self.stage != Stage::Farewell && steps.end_of_input.is_some() {
            self.actions.push(Action::CloseInput);
        }
        if steps.is_immediate() {
            self.escalate(now);
        } else if cause == EndedBy::Owner
            && matches!(self.stage, Stage::Farewell | Stage::EndOfInput)
        {
            self.actions.push(Action::CloseInput);
            self.list_targets(now);
        }
    }

    fn end_input(&mut self, now: Duration) {
        let Some(window) = self.steps.end_of_input else {
            return self.list_targets(now);
        };
        self.enter(Stage::EndOfInput, window, now);
        self.actions.push(Action::CloseInput);
        if self.root.is_some() {
            self.shorten_input_wait(now);
        } else if self.plan.proof == Proof::Kernel {
            // While the root runs the tree is not over, nobody can escape, and its exit brings a listing.
            return;
        }
        self.list();
    }

    /// The input was the root's, so once that has exited the others get no more than the settle.
    fn shorten_input_wait(&mut self, now: Duration) {
        if matches!(self.stage, Stage::Farewell | Stage::EndOfInput) {
            self.window = self.window.min(
                now.saturating_sub(self.since)
                    .saturating_add(self.plan.timeouts.settle),
            );
        }
    }

    fn list_targets(&mut self, now: Duration) {
        self.enter(Stage::ListingTargets, self.steps.confirm_within, now);
        self.list();
    }

    /// Goes to the kill without any further wait.
    fn escalate(&mut self, now: Duration) {
        self.steps.polite = None;
        match self.stage {
            Stage::Farewell | Stage::EndOfInput => self.list_targets(now),
            Stage::Grace | Stage::Draining | Stage::JanitorGrace => {
                self.window = Duration::ZERO;
                self.list();
            }
            _ => {}
        }
    }

    fn summary(&mut self, verdict: Verdict, view: &View, now: Duration) -> Summary {
        self.count_forgiven(view);
        self.record(view.alive());
        Summary {
            verdict: if self.plan.proof == Proof::None {
                Verdict::Unguarded
            } else {
                verdict
            },
            ending: match (self.root_crashed, self.was_forced) {
                (true, _) => Ending::AbnormalExit,
                (_, true) => Ending::Forced,
                _ => Ending::Graceful,
            },
            ended_by: self.ended_by,
            elapsed: now.saturating_sub(self.began),
            forgiven: std::mem::take(&mut self.forgiven),
            interrupt: self.interrupt,
            killed: std::mem::take(&mut self.killed),
            running: view.alive().map(|entry| entry.id).collect(),
        }
    }

    fn finish(&mut self, verdict: Verdict, view: &View, now: Duration) {
        let summary = self.summary(verdict, view, now);
        self.enter(Stage::Done, Duration::MAX, now);
        self.actions.push(Action::Finish(summary));
    }

    /// Reports the survivors of a stop that may not kill, and goes on as if it had not happened.
    fn give_up(&mut self, view: &View, now: Duration) {
        let summary = self.summary(Verdict::Unconfirmed, view, now);
        let (root, mut actions) = (self.root, std::mem::take(&mut self.actions));
        actions.push(Action::GiveUp(summary));
        *self = Self {
            actions,
            timeout_at: self.timeout_at,
            ..Self::new(self.plan, now)
        };
        if let Some(exit) = root {
            self.on_root_exit(exit, now);
        }
    }

    fn count_forgiven(&mut self, view: &View) {
        if let Some(departures) = self.departures.take() {
            self.forgiven = departures.forgiven(view);
        }
    }

    fn record<'a>(&mut self, members: impl Iterator<Item = &'a Entry>) {
        let judgement = |class| match class {
            Class::Suspect => self.suspect_judgement,
            Class::Allowed | Class::Janitor => Judgement::Allowed,
            Class::Spared => Judgement::Spared,
        };
        let unrecorded = members.filter(|entry| self.recorded.insert(entry.id));
        let members: Vec<_> = unrecorded
            .map(|entry| (entry.id, judgement(entry.class)))
            .collect();
        if !members.is_empty() {
            self.actions.push(Action::Record(members));
        }
    }
}
