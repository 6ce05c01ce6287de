//! What happens when a run reaches a limit: the launcher may examine the tree before it is stopped.
//!
//! The examination makes reads that can block, and may start debuggers, so the keeper only waits for
//! it. That wait has a deadline in the stop machine, which a stuck launcher cannot move.

use std::collections::HashMap;
use std::time::Duration;

use super::event_loop::Keeper;
use crate::model::{Class, EndedBy, Identity, Judgement, LAUNCHER, Process, Tracker};
use crate::protocol::launcher::{self, Examination, LimitFindings, OpenTest, Subject};
use crate::protocol::scope::ScopeId;
use crate::stop::Event;

#[derive(Default)]
pub struct Limits {
    /// When each running test will have taken too long. A pause starts its time again. A test has
    /// `None` once its worker is known to have crashed.
    deadlines: HashMap<ScopeId, Option<Duration>>,
    /// The test that has reached the limit.
    overdue: Option<OpenTest>,
    examination: Option<serde_json::Value>,
}

impl Limits {
    pub fn deadline(&self) -> Option<Duration> {
        self.deadlines.values().flatten().copied().min()
    }
}

impl Keeper<'_> {
    pub(super) fn check_limits(&mut self) {
        self.check_test_timeout();
        self.check_usage();
        if let Some(within) = self.tree.examination.take() {
            self.ask_for_examination(within);
        }
    }

    fn check_test_timeout(&mut self) {
        let Some(limit) = self.config.test_timeout else {
            return;
        };
        let (now, clocks) = (self.state.connections.now(), &mut self.limits);
        let earlier = std::mem::take(&mut clocks.deadlines);
        if !self.tree.is_run_open() {
            return;
        }
        let (state, mut overdue) = (&mut self.state, None);
        for scope in state.scopes.active().filter(|scope| scope.info.is_test) {
            let known = earlier.get(&scope.info.id).copied();
            let mut deadline = known.unwrap_or(Some(now.saturating_add(limit)));
            if deadline.take_if(|at| *at <= now).is_some()
                && !has_crashed(scope.worker, &mut *state.tracker)
            {
                overdue = Some(scope);
                break;
            }
            clocks.deadlines.insert(scope.info.id, deadline);
        }
        if let Some(scope) = overdue {
            clocks.overdue = Some(OpenTest {
                name: scope.info.name.clone(),
                worker: Process(scope.worker),
            });
            clocks.deadlines.clear();
            self.feed(Event::Limit(EndedBy::TestTimeout));
        }
    }

    fn ask_for_examination(&mut self, within: Duration) {
        // The launcher suspends itself along with the root.
        self.resume_launcher();
        let state = &mut self.state;
        state.refresh();
        let view = state.member_table.view(None, &*state.tracker);
        let members = Vec::from_iter(view.alive().map(|entry| match entry.class {
            Class::Spared => (entry.id, Judgement::Spared),
            _ => (entry.id, Judgement::Stopped),
        }));
        let members = state.describe(&members, |_| false).into_iter();
        let members = Vec::from_iter(members.map(|member| Subject {
            process: member.process,
            is_orphan: member.attribution.is_orphan,
            is_spared: member.verdict == Judgement::Spared,
        }));
        let running = state.scopes.active();
        let running = running.filter(|scope| !has_crashed(scope.worker, &mut *state.tracker));
        let running = running.map(|scope| OpenTest {
            name: scope.info.name.clone(),
            worker: Process(scope.worker),
        });
        let examination = Examination {
            within,
            root: self.root_pid.filter(|_| self.status.is_none()),
            members,
            tests: running.collect(),
            overdue: self.limits.overdue.clone(),
        };
        (state.connections).send(LAUNCHER, &launcher::Event::Examine(examination));
    }

    pub(super) fn limit_findings(&mut self) -> LimitFindings {
        LimitFindings {
            overdue_test: self.limits.overdue.take().map(|test| test.name),
            has_seen_plugin: self.state.scopes.is_in_use(),
            examination: self.limits.examination.take(),
            usage: (self.config.limits.is_any_set()).then(|| self.usage.usage.clone()),
        }
    }

    /// Findings that come late may show processes that the stop has already disturbed.
    pub(super) fn on_findings(&mut self, findings: serde_json::Value) {
        if self.tree.is_examining() {
            self.limits.examination = Some(findings);
        }
    }
}

/// A connection would not tell: a plugin may close it during a test, and a crashed worker's forked
/// child may keep it open.
fn has_crashed(worker: Identity, tracker: &mut dyn Tracker) -> bool {
    let seen = tracker.read_process(worker.pid);
    seen.is_ok_and(|seen| !seen.is_some_and(|it| it.is_alive() && worker.may_be(it.id)))
}
