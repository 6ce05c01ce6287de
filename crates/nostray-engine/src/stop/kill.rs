//! What follows the grace: the kill, and the turns of filters and janitors.

use std::time::Duration;

use super::{Action, HURRIED_CONFIRMATION, Stage, StopMachine};
use crate::model::{Class, Proof, Signal, View};

impl StopMachine {
    pub(super) fn are_janitors_next(&self, view: &View) -> bool {
        !self.janitors_had_grace && view.has(Class::Janitor) && self.targets(view).is_empty()
    }

    /// There is no grace once the polite signal has been dropped from the steps.
    pub(super) fn begin_later_grace(&mut self, stage: Stage, view: &View, now: Duration) {
        let grace = (self.steps.polite).map_or(Duration::ZERO, |_| self.steps.grace);
        self.enter(stage, grace, now);
        self.review_grace(view, now);
    }

    pub(super) fn end_grace(&mut self, view: &View, now: Duration) {
        if self.are_filters_next(view) {
            self.begin_draining(view, now);
        } else if self.are_janitors_next(view) {
            self.janitors_had_grace = true;
            self.begin_later_grace(Stage::JanitorGrace, view, now);
        } else if self.steps.kill {
            self.begin_kill(self.steps.confirm_within, view, now);
        } else {
            self.give_up(view, now);
        }
    }

    fn begin_kill(&mut self, limit: Duration, view: &View, now: Duration) {
        self.enter(Stage::Killing, limit, now);
        self.timer.awaits_signals = true;
        self.kill(view, now);
    }

    pub(super) fn kill(&mut self, view: &View, now: Duration) {
        if self.are_filters_next(view) || self.are_janitors_next(view) {
            return self.end_grace(view, now);
        }
        let is_overdue = now >= self.timer.end() && !self.timer.awaits_signals;
        let has_janitors = !self.janitors_had_grace && view.has(Class::Janitor);
        if is_overdue && (self.order.has_postponed_filter(view) || has_janitors) {
            // The other members will not die, so filters and janitors are killed now. A janitor may
            // be what kept replacing those members, so a short wait may still see the tree empty.
            self.stop_postponing_filters(view);
            self.janitors_had_grace = true;
            let limit = self.steps.confirm_within.min(HURRIED_CONFIRMATION);
            return self.begin_kill(limit, view, now);
        }
        let can_orphans_escape = matches!(self.plan.proof, Proof::Listing | Proof::FrozenListing);
        if can_orphans_escape && !is_overdue && !self.freeze(view, now) {
            return;
        }
        let targets = self.targets(view);
        self.findings.note_kill(&targets, view);
        let is_everybody = !targets.is_empty() && targets.len() == view.alive().count();
        self.actions.push(match is_everybody {
            true => Action::KillAll(targets.clone()),
            false => Action::Signal(targets.clone(), vec![Signal::Kill]),
        });
        if self.timer.awaits_signals {
            self.wait_for(targets, view, now);
        } else {
            self.wait_or_time_out(targets, view, now);
        }
    }
}
