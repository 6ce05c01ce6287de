//! What a listing decides, stage by stage.

use std::time::Duration;

use super::filters::DELIVERY_CEILING;
use super::{ANNOUNCE_AFTER, Action, HURRIED_CONFIRMATION, Stage, StopMachine};
use crate::model::{Class, Entry, NEWBORN, Verdict, View, Wait};
use crate::model::{Identity, Proof, Signal};

/// After this many listings that each showed somebody new, the kill goes ahead anyway.
const MAX_FREEZE_ROUNDS: u32 = 16;

impl StopMachine {
    pub(super) fn on_listing(&mut self, view: &View, now: Duration) {
        if let Some(departures) = &mut self.departures {
            let zombies = departures.note(view);
            self.actions
                .extend((!zombies.is_empty()).then_some(Action::RecordZombies(zombies)));
        }
        self.call_formerly_spared(view);
        self.only_spared_since = self.only_spared_since.filter(|_| self.looks_finished(view));
        self.filters.note(view, now);
        if view.has_lost_proof && self.plan.proof == Proof::Kernel {
            self.plan.proof = Proof::Listing;
            // The members that have just been found are yet to be named and asked to exit.
            if matches!(
                self.stage,
                Stage::Grace | Stage::JanitorGrace | Stage::Killing
            ) {
                self.enter(Stage::ListingTargets, self.steps.confirm_within, now);
            }
        }
        if self.steps.polite.is_none() {
            self.stop_postponing(view);
        }
        match self.stage {
            Stage::Running | Stage::Done => {}
            Stage::Settling => self.review_settle(view, now),
            _ if self.looks_finished(view) => self.finish_once_started(view, now),
            Stage::Farewell | Stage::EndOfInput => self.wait_for(self.targets(view), view, now),
            Stage::ListingTargets => self.signal_targets(view, now),
            Stage::Grace | Stage::JanitorGrace => self.review_grace(view, now),
            Stage::Draining => self.review_draining(view, now),
            Stage::Killing => self.kill(view, now),
        }
    }

    /// Where the kernel can prove the tree empty, an empty listing proves nothing; but that proof
    /// cannot come while a spared member lives.
    fn looks_finished(&self, view: &View) -> bool {
        let proof_can_come = self.plan.proof == Proof::Kernel && !view.has(Class::Spared);
        view.complete && !proof_can_come && view.alive().all(|entry| entry.class == Class::Spared)
    }

    /// The members to signal now.
    pub(super) fn targets(&self, view: &View) -> Vec<Identity> {
        let is_target = |entry: &&Entry| match entry.class {
            Class::Suspect | Class::Allowed => !self.filters.is_postponed(entry),
            Class::Janitor => self.janitors_had_grace,
            Class::Spared => false,
        };
        view.alive()
            .filter(is_target)
            .map(|entry| entry.id)
            .collect()
    }

    fn review_settle(&mut self, view: &View, now: Duration) {
        if self.plan.held {
            if self.looks_finished(view) && !view.has(Class::Spared) {
                self.finish(Verdict::Observed, view, now);
            }
            return;
        }
        let (settle, waited) = (self.plan.timeouts.settle, now.saturating_sub(self.since));
        let were_delivering = self.filters.were_delivering(now);
        let window_of = |entry: &Entry| match entry.class {
            Class::Suspect | Class::Allowed if were_delivering => {
                DELIVERY_CEILING.max(entry.settle.unwrap_or(settle))
            }
            Class::Suspect | Class::Janitor => entry.settle.unwrap_or(settle),
            Class::Allowed if entry.settle.is_some() => entry.settle.unwrap_or(settle),
            _ if entry.age < NEWBORN || entry.is_starting => settle,
            _ => Duration::ZERO,
        };
        let awaited: Vec<&Entry> = view
            .alive()
            .filter(|entry| waited < window_of(entry))
            .collect();
        // Somebody may be there whom the listing does not show, and has a right to the settle too.
        let hides_someone =
            !view.complete || (view.alive().next().is_none() && self.plan.proof == Proof::Kernel);
        let timeouts = awaited
            .iter()
            .map(|entry| window_of(entry))
            .chain(hides_someone.then_some(settle));
        self.window = timeouts.max().unwrap_or_default();
        if waited < self.window {
            self.wait_for(awaited.iter().map(|entry| entry.id).collect(), view, now);
        } else {
            self.enter(Stage::ListingTargets, self.steps.confirm_within, now);
            self.on_listing(view, now);
        }
    }

    fn signal_targets(&mut self, view: &View, now: Duration) {
        if view.alive().all(|entry| entry.class == Class::Spared) {
            // The tree is not empty, yet nobody shows: a member that keeps changing its pid, say.
            return self.wait_or_concede(Vec::new(), view, now);
        }
        if self.delays_signals(view, now) {
            return;
        }
        self.count_forgiven(view);
        // A spared member is recorded with the verdict, since until then an exec may change its ruling.
        let is_spared = |entry: &&Entry| entry.class == Class::Spared;
        self.spared = view
            .alive()
            .filter(is_spared)
            .map(|entry| entry.id)
            .collect();
        if !self.spared.is_empty() {
            self.actions
                .push(Action::Pin(self.spared.iter().copied().collect()));
        }
        if self.steps.polite.is_some() && self.steps.kill {
            self.filters.postpone(view);
        }
        // A filter that only an allowed member writes to is no leak if it exits along with that.
        let unpostponed = view.only(|entry| !self.filters.is_postponed(entry));
        let named = if unpostponed.has(Class::Suspect) {
            view
        } else {
            &unpostponed
        };
        self.record(named.alive().filter(|entry| !is_spared(entry)));
        let targets = self.targets(view);
        match self.steps.polite {
            Some(polite) if !targets.is_empty() => {
                self.enter(Stage::Grace, self.steps.grace, now);
                self.window_awaits_signals = true;
                self.wait_for(targets.clone(), view, now);
                // A suspended member must run to act on the signal.
                self.actions
                    .push(Action::Signal(targets, vec![polite, Signal::Continue]));
            }
            _ => self.begin_kill(view, now),
        }
    }

    pub(super) fn review_grace(&mut self, view: &View, now: Duration) {
        let only_janitors_left = self.stage == Stage::Grace && self.are_janitors_next(view);
        if now >= self.end() || only_janitors_left || self.are_filters_next(view) {
            self.begin_kill(view, now);
        } else {
            self.signal_idle_filters(view, now);
            self.wait_for(self.targets(view), view, now);
        }
    }

    fn are_janitors_next(&self, view: &View) -> bool {
        !self.janitors_had_grace && view.has(Class::Janitor) && self.targets(view).is_empty()
    }

    fn begin_kill(&mut self, view: &View, now: Duration) {
        if self.are_filters_next(view) {
            self.begin_draining(view, now);
        } else if self.are_janitors_next(view) {
            self.janitors_had_grace = true;
            let window = self
                .steps
                .polite
                .map_or(Duration::ZERO, |_| self.steps.grace);
            self.enter(Stage::JanitorGrace, window, now);
            self.review_grace(view, now);
        } else if self.steps.kill {
            self.enter_killing(self.steps.confirm_within, view, now);
        } else {
            self.give_up(view, now);
        }
    }

    fn enter_killing(&mut self, window: Duration, view: &View, now: Duration) {
        self.enter(Stage::Killing, window, now);
        (self.window_awaits_signals, self.freeze_rounds) = (true, 0);
        self.kill(view, now);
    }

    fn kill(&mut self, view: &View, now: Duration) {
        // Filters and janitors have their turn when the others are gone, or have proved unkillable.
        let is_overdue = now >= self.end() && !self.window_awaits_signals;
        if self.are_filters_next(view) || self.are_janitors_next(view) {
            return self.begin_kill(view, now);
        }
        let has_filters = view.alive().any(|entry| self.filters.is_postponed(entry));
        let has_janitors = !self.janitors_had_grace && view.has(Class::Janitor);
        if is_overdue && (has_filters || has_janitors) {
            self.stop_postponing(view);
            // Their kill deserves a confirmation: it may have been a janitor that kept the others coming.
            self.janitors_had_grace = true;
            let window = self.steps.confirm_within.min(HURRIED_CONFIRMATION);
            return self.enter_killing(window, view, now);
        }
        let targets = self.targets(view);

        // Where orphans escape, killing a parent would hide a child that it has just forked. A
        // frozen member forks no more, so a listing with nobody new in it has them all.
        let thawed: Vec<_> = targets
            .iter()
            .copied()
            .filter(|id| !self.frozen.contains(id))
            .collect();
        if self.plan.proof == Proof::Listing
            && !thawed.is_empty()
            && self.freeze_rounds < MAX_FREEZE_ROUNDS
            && !is_overdue
        {
            self.freeze_rounds += 1;
            self.frozen.extend(&thawed);
            self.actions.push(Action::Freeze(thawed));
            return self.list();
        }
        self.freeze_rounds = 0;
        self.was_forced |= view
            .alive()
            .any(|entry| matches!(entry.class, Class::Suspect | Class::Allowed));
        self.killed
            .extend(targets.iter().filter(|id| self.recorded.contains(id)));
        self.actions
            .push(Action::Signal(targets.clone(), vec![Signal::Kill]));
        if self.window_awaits_signals {
            self.wait_for(targets, view, now);
        } else {
            self.wait_or_concede(targets, view, now);
        }
    }

    fn wait_or_concede(&mut self, members: Vec<Identity>, view: &View, now: Duration) {
        if now >= self.end() {
            self.finish(Verdict::Unconfirmed, view, now);
        } else {
            self.wait_for(members, view, now);
        }
    }

    /// Lists again when these members have left, and meanwhile at a pace that slows down, since
    /// not every change comes with an event. A long listing is made less often.
    pub(super) fn wait_for(&mut self, members: Vec<Identity>, view: &View, now: Duration) {
        let waited = now.saturating_sub(self.since);
        let pause = pause_before_listing(waited, view);
        self.next_listing = Some(now.saturating_add(pause).min(self.end()));
        self.awaited = members.iter().map(|id| id.pid).collect();

        let wait = match self.stage {
            Stage::Settling | Stage::Draining => Wait::Settle,
            Stage::Grace | Stage::JanitorGrace => Wait::Grace,
            _ => Wait::Confirmation,
        };
        if self.plan.announce && !self.has_announced && waited >= ANNOUNCE_AFTER {
            self.has_announced = true;
            self.actions.push(Action::Announce {
                wait,
                left: self.end().saturating_sub(now),
                members,
            });
        }
    }
}

pub(super) fn pause_before_listing(waited: Duration, view: &View) -> Duration {
    (waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(50))
        + Duration::from_micros(200)
            .saturating_mul(view.entries.len().try_into().unwrap_or(u32::MAX))
}
