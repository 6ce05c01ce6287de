//! Who gets the polite signal after whom.
//!
//! A filter, such as `tee` in `exec > >(tee log)`, carries output that other members have written.
//! Stopping it too early loses that output, so it is signalled and killed after its writers.
//! Under [`StopOrder::ParentsFirst`], a member is also signalled after its parent.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::{Action, Stage, StopMachine};
use crate::model::{EndedBy, Entry, Identity, Input, Proof, Signal, StopOrder, View};

/// After the root's exit, filters that are still delivering are waited for this long at most.
pub const DELIVERY_LIMIT: Duration = Duration::from_secs(30);

/// A filter whose input has ended has this long to show that it is delivering.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// A filter that has delivered something counts as idle only after a pause of this length.
const LATER_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct SignalOrder {
    /// The members that are still to get the polite signal. One that is born during the grace is
    /// not among them, and gets only the kill.
    pub unsignalled: HashSet<Identity>,
    /// The members that waited only for their parent in the last listing, by that parent's pid.
    waiting_children: HashMap<u32, Vec<Identity>>,
    /// The filters that are stopped after the other members.
    filters: HashSet<Identity>,
    /// When each filter whose input has ended will count as idle, unless it delivers more.
    idle_at: HashMap<Identity, Duration>,
}

impl SignalOrder {
    pub fn note_deliveries(&mut self, view: &View, now: Duration) {
        for entry in view.alive() {
            if let Input::Ended { is_delivering } = entry.input {
                let idle_at = self.idle_at.entry(entry.id).or_insert(now + FIRST_PAUSE);
                if is_delivering {
                    *idle_at = now + LATER_PAUSE;
                }
            }
        }
    }

    /// A filter that has just exited counts too, so that a shell which was waiting for that filter
    /// has time to exit as well.
    pub fn was_any_filter_delivering(&self, now: Duration) -> bool {
        self.idle_at.values().any(|&idle_at| now < idle_at)
    }

    fn is_delivering(&self, entry: &Entry, now: Duration) -> bool {
        (self.idle_at.get(&entry.id)).is_some_and(|&idle_at| now < idle_at)
    }

    /// Postpones the members that read what another member writes.
    pub fn postpone_filters(&mut self, view: &View) {
        let filters = view.only(|entry| entry.input == Input::Fed).alive_ids();
        self.unsignalled.extend(&filters);
        self.filters = filters.into_iter().collect();
    }

    pub fn is_postponed_filter(&self, entry: &Entry) -> bool {
        self.filters.contains(&entry.id) && entry.is_ordinary()
    }

    pub fn has_postponed_filter(&self, view: &View) -> bool {
        view.alive().any(|entry| self.is_postponed_filter(entry))
    }
}

impl StopMachine {
    /// Gives the polite signal to each member that no longer waits for another.
    ///
    /// A child may have to wait until its parent has gone, and a filter waits until its writers have
    /// gone and it is idle. The parent, or a shell, may in turn be waiting for that member to exit.
    /// So after half of the grace, only a filter that still has a writer is left to wait.
    pub(super) fn signal_due_members(&mut self, view: &View, now: Duration) {
        let is_late = self.stage == Stage::Grace
            && self.timer.waited(now) >= self.timer.limit / 2
            && !self.targets(view).is_empty();
        let order = &self.order;
        let waits_for_output = |entry: &Entry| {
            order.is_postponed_filter(entry)
                && (entry.input == Input::Fed || (!is_late && order.is_delivering(entry, now)))
        };
        let are_parents_first =
            self.steps.order == StopOrder::ParentsFirst && self.plan.proof != Proof::FrozenListing;
        // Filters and janitors are no targets yet. They exit last, so no child waits for them.
        let parents = match are_parents_first && !is_late {
            true => HashSet::from_iter(self.targets(view)),
            false => HashSet::<Identity>::new(),
        };
        let waits_for_parent = |entry: &Entry| entry.parent.is_some_and(|it| parents.contains(&it));
        let mut waiting_children = HashMap::<u32, Vec<Identity>>::new();
        for entry in view.alive().filter(|it| !order.is_postponed_filter(it)) {
            if let Some(parent) = entry.parent.filter(|_| waits_for_parent(entry)) {
                (waiting_children.entry(parent.pid).or_default()).push(entry.id);
            }
        }
        self.signal_politely(
            &view.only(|entry| !waits_for_output(entry) && !waits_for_parent(entry)),
        );
        self.order.waiting_children = waiting_children;
    }

    /// Passes the polite signal down as soon as a parent has gone. A listing for each level would
    /// make a deep tree wait for half of the grace.
    pub(super) fn signal_children_of(&mut self, parent: u32) {
        if self.stage == Stage::Grace && !self.plan.has_rules {
            let order = &mut self.order;
            let mut children = order.waiting_children.remove(&parent).unwrap_or_default();
            children.retain(|child| order.unsignalled.contains(child));
            self.send_polite_signal(children);
        }
    }

    /// Signals those of `members` that have not had the polite signal yet.
    fn signal_politely(&mut self, members: &View) {
        // An exec may have turned a member into a spared one while it waited.
        let due =
            members.only(|entry| entry.is_ordinary() && self.order.unsignalled.contains(&entry.id));
        self.record(&due);
        self.send_polite_signal(due.alive_ids());
    }

    fn send_polite_signal(&mut self, due: Vec<Identity>) {
        for member in &due {
            self.order.unsignalled.remove(member);
        }
        if let Some(polite) = self.steps.polite.filter(|_| !due.is_empty()) {
            // A suspended member must run to act on the signal.
            self.freezer.note_continued(&due);
            (self.actions).push(Action::Signal(due, vec![polite, Signal::Continue]));
        }
    }

    pub(super) fn are_filters_next(&self, view: &View) -> bool {
        self.order.has_postponed_filter(view) && self.targets(view).is_empty()
    }

    /// A stop that somebody asked for must end within a few times its grace, so only a run that
    /// ended by itself waits long for its filters.
    pub(super) fn begin_draining(&mut self, view: &View, now: Duration) {
        let limit = match self.findings.ended_by {
            EndedBy::Exit => DELIVERY_LIMIT.max(self.steps.grace),
            _ => self.steps.grace,
        };
        self.enter(Stage::Draining, limit, now);
        self.review_draining(view, now);
    }

    pub(super) fn review_draining(&mut self, view: &View, now: Duration) {
        self.signal_due_members(view, now);
        let order = &self.order;
        let filters = view.only(|entry| order.is_postponed_filter(entry));
        let is_unsignalled = |entry: &Entry| order.unsignalled.contains(&entry.id);
        // In `a | b | c`, once `b` has had its signal, `c` waits up to one grace for `b` to exit.
        let may_writer_exit =
            self.timer.waited(now) < self.steps.grace && !filters.alive().all(is_unsignalled);
        let awaited = filters.only(|entry| {
            is_unsignalled(entry) && (may_writer_exit || order.is_delivering(entry, now))
        });
        let awaited = awaited.alive_ids();
        if now < self.timer.end() && !awaited.is_empty() {
            return self.wait_for(awaited, view, now);
        }
        self.stop_postponing_filters(view);
        self.begin_later_grace(Stage::Grace, view, now);
    }

    /// From now on filters are stopped like any other member.
    pub(super) fn stop_postponing_filters(&mut self, view: &View) {
        self.signal_politely(&view.only(|entry| self.order.is_postponed_filter(entry)));
        self.order.filters.clear();
    }
}
