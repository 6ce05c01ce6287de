//! What a listing of the members decides in each stage, and when to list them again.

use std::time::Duration;

use super::{ANNOUNCE_AFTER, Action, Stage, StopMachine};
use crate::model::{Class, Entry, Identity, Proof, Verdict, View, Wait};

impl StopMachine {
    pub(super) fn on_listing(&mut self, view: &View, now: Duration) {
        if let Some(departures) = &mut self.findings.departures {
            let zombies = departures.note(view);
            (self.actions).extend((!zombies.is_empty()).then_some(Action::RecordZombies(zombies)));
        }
        self.include_formerly_spared(view);
        self.only_spared_since = self.only_spared_since.filter(|_| self.looks_finished(view));
        self.order.note_deliveries(view, now);
        if view.has_lost_proof && self.plan.proof == Proof::Kernel {
            self.plan.proof = Proof::Listing;
            // The members that have just been found are yet to be reported and asked to exit.
            if matches!(
                self.stage,
                Stage::Grace | Stage::JanitorGrace | Stage::Killing
            ) {
                self.enter(Stage::ListingTargets, self.steps.confirm_within, now);
            }
        }
        if self.steps.polite.is_none() {
            self.stop_postponing_filters(view);
        }
        match self.stage {
            Stage::Running | Stage::Examining | Stage::Done => {}
            Stage::UntilEmpty => self.review_until_empty(view, now),
            Stage::Settling => self.review_settle(view, now),
            _ if self.looks_finished(view) => self.finish_once_started(view, now),
            Stage::Farewell | Stage::EndOfInput => self.wait_for(self.targets(view), view, now),
            Stage::ListingTargets => self.begin_grace(view, now),
            Stage::Grace | Stage::JanitorGrace => self.review_grace(view, now),
            Stage::Draining => self.review_draining(view, now),
            Stage::Killing => self.kill(view, now),
        }
    }

    /// Whether this listing is the best evidence to be had that the stop is over. Where the kernel
    /// can prove the tree empty we wait for that proof, unless a spared member keeps it from coming.
    pub(super) fn looks_finished(&self, view: &View) -> bool {
        let proof_can_come = self.plan.proof == Proof::Kernel && !view.has(Class::Spared);
        view.complete && !proof_can_come && view.alive().all(|entry| entry.class == Class::Spared)
    }

    /// The members that are being stopped now. Filters and janitors have a later turn.
    pub(super) fn targets(&self, view: &View) -> Vec<Identity> {
        let is_target = |entry: &Entry| match entry.class {
            Class::Suspect | Class::Allowed => !self.order.is_postponed_filter(entry),
            Class::Janitor => self.janitors_had_grace,
            Class::Spared => false,
        };
        view.only(is_target).alive_ids()
    }

    /// Puts the members in the report, and sends the polite signal if the steps have one.
    fn begin_grace(&mut self, view: &View, now: Duration) {
        if view.alive().all(|entry| entry.class == Class::Spared) {
            // The tree has a member that the listing misses: one that keeps changing its pid, say.
            return self.wait_or_time_out(Vec::new(), view, now);
        }
        let needs_freeze = self.plan.proof == Proof::FrozenListing;
        if self.waits_for_execs(view, now) || (needs_freeze && !self.freeze(view, now)) {
            return;
        }
        self.findings.stop_forgiving(view);
        // A spared member is recorded only with the verdict, since an exec may change its class.
        let spared = view.only(|entry| entry.class == Class::Spared).alive_ids();
        self.spared = spared.iter().copied().collect();
        (self.actions).extend((!spared.is_empty()).then_some(Action::Pin(spared)));
        if self.steps.polite.is_some() && self.steps.kill {
            self.order.postpone_filters(view);
        }
        // If only allowed members are left to write to a filter, the filter is no leak as long as
        // it exits along with them. It is recorded later, if it has to be signalled.
        let unspared = view.only(|entry| entry.class != Class::Spared);
        let writers = unspared.only(|entry| !self.order.is_postponed_filter(entry));
        let has_recorded = self.record(match writers.has(Class::Suspect) {
            true => &unspared,
            false => &writers,
        });
        if has_recorded && self.plan.reviews_members {
            return self.actions.push(Action::Review);
        }
        let targets = self.targets(view);
        if self.steps.polite.is_none() || targets.is_empty() {
            return self.end_grace(view, now);
        }
        self.order.unsignalled.extend(targets);
        self.enter(Stage::Grace, self.steps.grace, now);
        self.timer.awaits_signals = true;
        self.signal_due_members(view, now);
        self.wait_for(self.targets(view), view, now);
    }

    pub(super) fn review_grace(&mut self, view: &View, now: Duration) {
        self.signal_due_members(view, now);
        let only_janitors_left = self.stage == Stage::Grace && self.are_janitors_next(view);
        if now >= self.timer.end() || only_janitors_left || self.are_filters_next(view) {
            self.end_grace(view, now);
        } else {
            self.wait_for(self.targets(view), view, now);
        }
    }

    pub(super) fn wait_or_time_out(&mut self, members: Vec<Identity>, view: &View, now: Duration) {
        if now >= self.timer.end() {
            self.finish(Verdict::Unconfirmed, view, now);
        } else {
            self.wait_for(members, view, now);
        }
    }

    /// Lists again as soon as these members have exited. Not every exit causes an event, so it
    /// also polls.
    pub(super) fn wait_for(&mut self, members: Vec<Identity>, view: &View, now: Duration) {
        let (waited, end) = (self.timer.waited(now), self.timer.end());
        let pause = pause_before_listing(waited, view);
        // Half-way through the grace, members that are still waiting for others get their signal.
        let halfway = self.timer.since.saturating_add(self.timer.limit / 2);
        let is_halfway_next = self.stage == Stage::Grace && now < halfway;
        let latest = if is_halfway_next { halfway } else { end };
        self.timer.next_listing = Some(now.saturating_add(pause).min(latest));
        self.timer.awaited = members.iter().map(|id| id.pid).collect();

        if self.plan.announce && !self.timer.is_announced && waited >= ANNOUNCE_AFTER {
            self.timer.is_announced = true;
            self.actions.push(Action::Announce {
                wait: match self.stage {
                    Stage::Settling | Stage::Draining => Wait::Settle,
                    Stage::Grace | Stage::JanitorGrace => Wait::Grace,
                    _ => Wait::Confirmation,
                },
                left: end.saturating_sub(now),
                members,
            });
        }
    }
}

/// Polling slows down as a wait goes on, and is slower for a large tree, whose listing costs more.
pub(super) fn pause_before_listing(waited: Duration, view: &View) -> Duration {
    (waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(50))
        + Duration::from_micros(200)
            .saturating_mul(view.entries.len().try_into().unwrap_or(u32::MAX))
}
