//! The root's exit, and the wait for the other members to follow it unaided.

use std::time::Duration;

use super::departures::DepartureCounter;
use super::listing::pause_before_listing;
use super::order::DELIVERY_LIMIT;
use super::{RootExit, Stage, StopMachine};
use crate::model::{Class, Entry, Judgement, NEWBORN, Proof, Verdict, View};

impl StopMachine {
    pub(super) fn on_root_exit(&mut self, exit: RootExit, now: Duration) {
        let findings = &mut self.findings;
        findings.root = Some(exit);
        if self.stage == Stage::Running {
            findings.root_crashed = exit != RootExit::Success;
            let was_interrupted = findings.was_root_interrupted(exit, now);
            if self.plan.until_empty && !was_interrupted && !findings.was_just_asked_to_end(now) {
                findings.ended_at = now;
                self.enter(Stage::UntilEmpty, Duration::MAX, now);
                return self.list();
            }
            if !was_interrupted {
                findings.suspects_are = Judgement::Leak;
            }
            findings.departures = Some(DepartureCounter::default());
            return self.begin_settle(now);
        }
        let is_expected = match (self.stage, exit) {
            (_, RootExit::Success) | (Stage::Killing | Stage::JanitorGrace, _) => true,
            (Stage::Grace | Stage::Draining, RootExit::Signalled(signal)) => {
                self.steps.polite == Some(signal)
            }
            _ => false,
        };
        findings.root_crashed = self.steps.failure_is_crash && !is_expected;
        if findings.root_crashed && self.steps.kill {
            self.skip_to_kill(now);
        } else {
            self.shorten_input_step(now);
            self.list();
        }
    }

    pub(super) fn on_awaited(&mut self, now: Duration) {
        if std::mem::take(&mut self.plan.held) && self.stage == Stage::Settling {
            self.begin_settle(now);
        }
    }

    fn begin_settle(&mut self, now: Duration) {
        self.findings.ended_at = now;
        self.enter(Stage::Settling, Duration::MAX, now);
        self.list();
    }

    /// Ends the run once only spared members and janitors are left.
    ///
    /// Where the kernel has a proof, this needs no polling. Orphans become the keeper's children, so
    /// the last ordinary member's exit causes an event, and with that a listing.
    pub(super) fn review_until_empty(&mut self, view: &View, now: Duration) {
        let is_polled = self.plan.proof != Proof::Kernel;
        let is_starting = view.alive().any(|entry| entry.is_starting);
        // If the listing shows nobody, the kernel's proof is about to come, or a member is hidden.
        let looks_over =
            !view.alive().any(Entry::is_ordinary) && (is_polled || view.alive().next().is_some());
        if looks_over && view.complete && !is_starting {
            self.begin_settle(now);
        } else if is_polled || is_starting || looks_over {
            let pause = pause_before_listing(self.timer.waited(now), view);
            self.timer.next_listing = Some(now + pause);
        }
    }

    pub(super) fn review_settle(&mut self, view: &View, now: Duration) {
        if self.plan.held {
            if self.looks_finished(view) && !view.has(Class::Spared) {
                self.finish(Verdict::Observed, view, now);
            }
            return;
        }
        let (settle, waited) = (self.plan.timeouts.settle, self.timer.waited(now));
        let is_output_flowing = self.order.was_any_filter_delivering(now);
        let limit_for = |entry: &Entry| match entry.class {
            Class::Suspect | Class::Allowed if is_output_flowing => {
                DELIVERY_LIMIT.max(entry.settle.unwrap_or(settle))
            }
            Class::Suspect | Class::Janitor => entry.settle.unwrap_or(settle),
            Class::Allowed if entry.settle.is_some() => entry.settle.unwrap_or(settle),
            // An exec may still turn this member into a suspect.
            _ if entry.age < NEWBORN || entry.is_starting => settle,
            _ => Duration::ZERO,
        };
        let awaited = view.only(|entry| waited < limit_for(entry));
        // A member that the listing does not show gets the settle too.
        let hides_a_member =
            !view.complete || (view.alive().next().is_none() && self.plan.proof == Proof::Kernel);
        let limits = (awaited.alive().map(limit_for)).chain(hides_a_member.then_some(settle));
        self.timer.limit = limits.max().unwrap_or_default();
        if waited < self.timer.limit {
            self.wait_for(awaited.alive_ids(), view, now);
        } else {
            self.enter(Stage::ListingTargets, self.steps.confirm_within, now);
            self.on_listing(view, now);
        }
    }
}
