//! What the owner's requests and signals do: begin a stop, join one, or hurry it.

use std::time::Duration;

use super::{ANNOUNCE_AFTER, Action, HURRIED_CONFIRMATION, RootExit, Stage, StopMachine};
use crate::model::{EndedBy, Judgement, Proof, Signal, StopSteps, is_limit};

impl StopMachine {
    pub(super) fn on_stop(&mut self, cause: EndedBy, steps: StopSteps, now: Duration) {
        let kill_at = steps.kill_after.and_then(|after| now.checked_add(after));
        self.kill_at = self.kill_at.into_iter().chain(kill_at).min();
        if self.is_examining() {
            self.take_first_step(now);
        }
        if self.has_stop_begun() {
            return self.join_stop(cause, steps, now);
        }
        // Otherwise the root's exit has ended the run, and this stop only cuts the settle short.
        if self.is_run_open() {
            self.cut_run_short(cause, now);
        }
        self.steps = steps;
        self.take_first_step(now);
    }

    pub(super) fn on_limit(&mut self, cause: EndedBy, now: Duration) {
        // A tree that has outgrown a limit is not hung, and would grow during an examination. If it
        // is reported again, it has gone on growing in spite of the polite signal.
        let is_growing = matches!(cause, EndedBy::Memory | EndedBy::Processes);
        match self.plan.examine_within.filter(|_| !is_growing) {
            _ if is_growing && self.has_stop_begun() => self.skip_to_kill(now),
            _ if !self.is_run_open() => {}
            Some(within) => {
                self.cut_run_short(cause, now);
                self.enter(Stage::Examining, within, now);
                self.actions.push(Action::Examine(within));
            }
            None => self.on_stop(cause, self.steps, now),
        }
    }

    fn cut_run_short(&mut self, cause: EndedBy, now: Duration) {
        let findings = &mut self.findings;
        (findings.ended_at, findings.ended_by) = (now, cause);
        findings.suspects_are = Judgement::Stopped;
    }

    pub(super) fn take_first_step(&mut self, now: Duration) {
        match self.steps.farewell {
            Some(limit) => {
                self.enter(Stage::Farewell, limit, now);
                self.actions.push(Action::WriteFarewell);
            }
            None => self.end_input(now),
        }
    }

    /// A second request can make the stop under way more urgent, and never slower.
    fn join_stop(&mut self, cause: EndedBy, steps: StopSteps, now: Duration) {
        self.steps.kill |= steps.kill;
        if self.stage != Stage::Farewell && steps.end_of_input.is_some() {
            self.actions.push(Action::CloseInput);
        }
        if steps.is_immediate() {
            self.skip_to_kill(now);
        } else if cause == EndedBy::Owner && self.is_in_input_step() {
            // The root is left no more time than the owner's death would have given it.
            let left = match self.stage {
                Stage::EndOfInput => self.timer.end().saturating_sub(now),
                _ => Duration::MAX,
            };
            self.steps.end_of_input = steps.end_of_input.map(|wait| wait.min(left));
            self.actions.push(Action::CloseInput);
            self.end_input(now);
        }
    }

    pub(super) fn on_interrupt(&mut self, signal: Signal, now: Duration) {
        let asks_to_end = matches!(
            signal,
            Signal::Hangup | Signal::Interrupt | Signal::Quit | Signal::Terminate
        );
        let findings = &mut self.findings;
        // Ctrl-C signals both the root and the owner, and the root's death may be reported first.
        // The owner's copy of that signal is then no second key press.
        let has_killed_root =
            findings.interrupt.is_none() && findings.root == Some(RootExit::Signalled(signal));
        findings.interrupt = asks_to_end.then_some(signal).or(findings.interrupt);
        // A Ctrl-C that kills the process named by `--owner` begins a stop, and reaches the command
        // a moment later. That copy must not cost a running root its grace, so early signals skip
        // nothing. A timeout is never begun by a key press, so it needs no such care.
        let is_deliberate = is_limit(findings.ended_by) || self.timer.waited(now) >= ANNOUNCE_AFTER;
        let skips_wait = match findings.root {
            Some(_) => asks_to_end || matches!(signal, Signal::User1 | Signal::User2),
            None => asks_to_end && is_deliberate,
        };
        match self.stage {
            Stage::Running if matches!(signal, Signal::Interrupt | Signal::Terminate) => {
                findings.asked_to_end_at = Some(now)
            }
            // The root is not there to take the signal, so the signal ends the run.
            Stage::UntilEmpty if asks_to_end => self.on_stop(EndedBy::Exit, self.steps, now),
            Stage::Running | Stage::UntilEmpty => {}
            Stage::Settling if has_killed_root => findings.suspects_are = Judgement::Stopped,
            _ if !skips_wait => {}
            Stage::Settling => self.list_targets(now),
            Stage::Grace | Stage::Draining | Stage::JanitorGrace => self.skip_to_kill(now),
            _ => self.timer.shorten(HURRIED_CONFIRMATION, now),
        }
    }

    /// If the input is to stay open, the root has the farewell's whole time limit to exit.
    pub(super) fn on_farewell_written(&mut self, now: Duration) {
        if self.stage == Stage::Farewell && self.steps.end_of_input.is_some() {
            self.end_input(now);
        }
    }

    pub(super) fn end_input(&mut self, now: Duration) {
        let Some(limit) = self.steps.end_of_input else {
            return self.list_targets(now);
        };
        self.enter(Stage::EndOfInput, limit, now);
        self.actions.push(Action::CloseInput);
        if self.findings.root.is_some() {
            self.shorten_input_step(now);
        } else if self.plan.proof == Proof::Kernel {
            // No listing is needed yet: no member can escape, and the root's exit will cause one.
            return;
        }
        self.list();
    }

    /// The input was the root's. Once the root has exited, the other members get only the settle,
    /// unless they are meant to carry on in its place.
    pub(super) fn shorten_input_step(&mut self, now: Duration) {
        if self.is_in_input_step() && !self.plan.until_empty {
            self.timer.shorten(self.plan.timeouts.settle, now);
        }
    }

    pub(super) fn list_targets(&mut self, now: Duration) {
        self.enter(Stage::ListingTargets, self.steps.confirm_within, now);
        self.list();
    }

    /// Ends the current wait, and drops the polite signal and every grace from the later steps.
    pub(super) fn skip_to_kill(&mut self, now: Duration) {
        self.steps.polite = None;
        match self.stage {
            Stage::Examining | Stage::Farewell | Stage::EndOfInput => self.list_targets(now),
            Stage::Grace | Stage::Draining | Stage::JanitorGrace => {
                self.timer.limit = Duration::ZERO;
                self.list();
            }
            _ => {}
        }
    }
}
