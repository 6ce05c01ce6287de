//! Filters, such as `tee` in `exec > >(tee log)`, carry output that other members have written.
//! Stopping one too early loses that output, so the stop waits for them and signals them late.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::{Action, Stage, StopMachine};
use crate::model::{Class, EndedBy, Entry, Input, View};
use crate::model::{Identity, Signal};

/// After the root's exit, filters that are still delivering are waited for this long at most.
pub const DELIVERY_CEILING: Duration = Duration::from_secs(30);

/// A filter whose input has ended has this long to show that it is delivering.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// A filter that has been seen to deliver counts as idle only after a pause of this length.
const LATER_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Filters {
    /// When each filter whose input has ended will count as idle, unless it delivers more.
    idle_at: HashMap<Identity, Duration>,
    /// The filters that are stopped after the other members.
    postponed: HashSet<Identity>,
    /// Those among `postponed` that have had the polite signal.
    signalled: HashSet<Identity>,
}

impl Filters {
    pub fn note(&mut self, view: &View, now: Duration) {
        for entry in view.alive() {
            if let Input::Ended { is_delivering } = entry.input {
                let idle_at = self.idle_at.entry(entry.id).or_insert(now + FIRST_PAUSE);
                if is_delivering {
                    *idle_at = now + LATER_PAUSE;
                }
            }
        }
    }

    /// Whether any filter was delivering a moment ago. One that has exited since counts too, so
    /// that a shell which was waiting for it has time to exit as well.
    pub fn were_delivering(&self, now: Duration) -> bool {
        self.idle_at.values().any(|&idle_at| now < idle_at)
    }

    pub fn is_delivering(&self, entry: &Entry, now: Duration) -> bool {
        (self.idle_at.get(&entry.id)).is_some_and(|&idle_at| now < idle_at)
    }

    /// Postpones the members that read what another member writes.
    pub fn postpone(&mut self, view: &View) {
        let fed = view.alive().filter(|entry| entry.input == Input::Fed);
        self.postponed = fed.map(|entry| entry.id).collect();
    }

    pub fn is_postponed(&self, entry: &Entry) -> bool {
        self.postponed.contains(&entry.id) && matches!(entry.class, Class::Suspect | Class::Allowed)
    }

    fn awaits_signal(&self, entry: &Entry) -> bool {
        self.is_postponed(entry) && !self.signalled.contains(&entry.id)
    }
}

impl StopMachine {
    /// Gives the polite signal to each postponed filter whose writers have gone and that is idle.
    /// After half of the grace a busy one gets it too, since a shell may be waiting for its exit.
    pub(super) fn signal_idle_filters(&mut self, view: &View, now: Duration) {
        let is_late = self.stage == Stage::Grace
            && now.saturating_sub(self.since) >= self.window / 2
            && !self.targets(view).is_empty();
        let due = view.only(|entry| {
            entry.input != Input::Fed && (is_late || !self.filters.is_delivering(entry, now))
        });
        self.signal_filters(&due);
    }

    fn signal_filters(&mut self, due: &View) {
        let due = due.only(|entry| self.filters.awaits_signal(entry));
        self.record(due.alive());
        let members = Vec::from_iter(due.alive().map(|entry| entry.id));
        self.filters.signalled.extend(&members);
        if let Some(polite) = self.steps.polite.filter(|_| !members.is_empty()) {
            let signals = vec![polite, Signal::Continue];
            self.actions.push(Action::Signal(members, signals));
        }
    }

    pub(super) fn are_filters_next(&self, view: &View) -> bool {
        view.alive().any(|entry| self.filters.is_postponed(entry)) && self.targets(view).is_empty()
    }

    /// Only filters are left. A stop that somebody asked for stays within a few times its grace.
    pub(super) fn begin_draining(&mut self, view: &View, now: Duration) {
        let ceiling = match self.ended_by {
            EndedBy::Exit => DELIVERY_CEILING.max(self.steps.grace),
            _ => self.steps.grace,
        };
        self.enter(Stage::Draining, ceiling, now);
        self.review_draining(view, now);
    }

    pub(super) fn review_draining(&mut self, view: &View, now: Duration) {
        self.signal_idle_filters(view, now);
        let filters = &self.filters;
        // In `a | b | c`, the filter `c` waits for `b`, which has had its signal, for one grace.
        let may_end_a_writer = now.saturating_sub(self.since) < self.steps.grace
            && (view.alive()).any(|entry| filters.signalled.contains(&entry.id));
        let awaited = view.alive().filter(|entry| {
            filters.awaits_signal(entry) && (may_end_a_writer || filters.is_delivering(entry, now))
        });
        let awaited = Vec::from_iter(awaited.map(|entry| entry.id));
        if now < self.end() && !awaited.is_empty() {
            return self.wait_for(awaited, view, now);
        }
        let grace = (self.steps.polite).map_or(Duration::ZERO, |_| self.steps.grace);
        self.stop_postponing(view);
        self.enter(Stage::Grace, grace, now);
        self.review_grace(view, now);
    }

    /// From now on filters are stopped like any other member.
    pub(super) fn stop_postponing(&mut self, view: &View) {
        if !self.filters.postponed.is_empty() {
            self.signal_filters(view);
            self.filters.postponed.clear();
        }
    }
}
