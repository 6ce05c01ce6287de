//! What a stop reports: what ended the run, who leaked, and the verdict.

use std::collections::HashSet;
use std::time::Duration;

use super::departures::{DepartureCounter, Forgiven};
use super::{Action, RootExit, Stage, StopMachine, Summary};
use crate::model::{Class, EndedBy, Ending, Entry, Identity, Judgement};
use crate::model::{Proof, Signal, Verdict, View};

/// A root that fails within this time of an INT or a TERM is taken to have failed because of it.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Findings {
    /// When the root exited or the stop was asked for. The elapsed time counts from here.
    pub ended_at: Duration,
    pub ended_by: EndedBy,
    pub root: Option<RootExit>,
    pub root_crashed: bool,
    /// The last HUP, INT, QUIT or TERM that the owner was sent.
    pub interrupt: Option<Signal>,
    /// When the owner was last sent INT or TERM while the root ran.
    pub asked_to_end_at: Option<Duration>,
    /// The suspects that are left are leaks only if the root exited of its own accord.
    pub suspects_are: Judgement,
    /// Present from the root's exit until the first signal.
    pub departures: Option<DepartureCounter>,
    forgiven: Forgiven,
    recorded: HashSet<Identity>,
    killed: HashSet<Identity>,
    was_forced: bool,
}

impl Findings {
    pub fn new(now: Duration) -> Self {
        Self {
            ended_at: now,
            ended_by: EndedBy::Exit,
            root: None,
            root_crashed: false,
            interrupt: None,
            asked_to_end_at: None,
            suspects_are: Judgement::Stopped,
            departures: None,
            forgiven: Forgiven::default(),
            recorded: HashSet::new(),
            killed: HashSet::new(),
            was_forced: false,
        }
    }

    /// Whether a signal cut the root short, so that it had no chance to stop its children. Many
    /// programs take HUP and QUIT as a request to reload or to dump their state, and run on, so
    /// those two count only if the root died of them.
    pub fn was_root_interrupted(&self, exit: RootExit, now: Duration) -> bool {
        match exit {
            RootExit::Success => false,
            RootExit::Signalled(Signal::Interrupt) => true,
            RootExit::Signalled(signal) if self.interrupt == Some(signal) => true,
            _ => self.was_just_asked_to_end(now),
        }
    }

    pub fn was_just_asked_to_end(&self, now: Duration) -> bool {
        (self.asked_to_end_at).is_some_and(|at| now.saturating_sub(at) < LONGEST_SHUTDOWN)
    }

    /// Members that exit from now on have not done so unaided.
    pub fn stop_forgiving(&mut self, view: &View) {
        if let Some(departures) = self.departures.take() {
            self.forgiven = departures.forgiven(view);
        }
    }

    /// Killing only a janitor does not make the ending a forced one.
    pub fn note_kill(&mut self, targets: &[Identity], view: &View) {
        self.was_forced |= view.alive().any(Entry::is_ordinary);
        (self.killed).extend(targets.iter().filter(|id| self.recorded.contains(id)));
    }
}

impl StopMachine {
    /// Puts the live members of `view` in the report, unless they are there already. Returns whether
    /// any was new.
    pub(super) fn record(&mut self, view: &View) -> bool {
        let findings = &mut self.findings;
        let judgement = |class| match class {
            Class::Suspect => findings.suspects_are,
            Class::Allowed | Class::Janitor => Judgement::Allowed,
            Class::Spared => Judgement::Spared,
        };
        let unrecorded = (view.alive()).filter(|entry| findings.recorded.insert(entry.id));
        let members = Vec::from_iter(unrecorded.map(|entry| (entry.id, judgement(entry.class))));
        let is_any_new = !members.is_empty();
        (self.actions).extend(is_any_new.then_some(Action::Record(members)));
        is_any_new
    }

    pub(super) fn finish(&mut self, verdict: Verdict, view: &View, now: Duration) {
        let summary = self.summary(verdict, view, now);
        self.enter(Stage::Done, Duration::MAX, now);
        self.kill_at = None;
        self.actions.push(Action::Finish(summary));
    }

    /// Reports the survivors of a stop that may not kill, and goes on as if it had not happened.
    pub(super) fn give_up(&mut self, view: &View, now: Duration) {
        let summary = self.summary(Verdict::Unconfirmed, view, now);
        let (root, mut actions) = (self.findings.root, std::mem::take(&mut self.actions));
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

    fn summary(&mut self, verdict: Verdict, view: &View, now: Duration) -> Summary {
        self.findings.stop_forgiving(view);
        self.record(view);
        let findings = &mut self.findings;
        Summary {
            verdict: match self.plan.proof {
                Proof::None => Verdict::Unguarded,
                _ if view.may_have_lost_members => Verdict::Unconfirmed,
                _ => verdict,
            },
            ending: match (findings.root_crashed, findings.was_forced) {
                (true, _) => Ending::AbnormalExit,
                (_, true) => Ending::Forced,
                _ => Ending::Graceful,
            },
            ended_by: findings.ended_by,
            elapsed: now.saturating_sub(findings.ended_at),
            forgiven: std::mem::take(&mut findings.forgiven),
            interrupt: findings.interrupt,
            killed: std::mem::take(&mut findings.killed),
            running: view.alive().map(|entry| entry.id).collect(),
        }
    }
}
