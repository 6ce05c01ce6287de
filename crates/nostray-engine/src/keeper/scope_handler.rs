//! Serves the plugins: their requests change the scopes, and the end of a scope stops its members.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use super::member_table::MemberTable;
use super::scopes::{ScopeInfo, State};
use super::state::KeeperState;
use super::stop_driver::StopDriver;
use super::{KeeperEvent, ReplyTo, ScopeEnd};
use crate::model::{ConnectionId, Identity, Proof};
use crate::model::{EndedBy, Listing, Outcome, Plan, StopSteps, Timeouts, Verdict};
use crate::protocol::scope::{Request, ScopeId};
use crate::protocol::{refusal, scope};
use crate::stop::{Event, RootExit, ScopeFindings};

pub struct ScopeHandler {
    timeouts: Timeouts,
    steps: StopSteps,
    ending: Vec<EndingScope>,
    /// For each worker, the spawn counter at the last complete listing that it waited for.
    listed_for: HashMap<Identity, u64>,
    /// What the scopes that have ended found, for the report of the run.
    findings: ScopeFindings,
}

struct EndingScope {
    info: Rc<ScopeInfo>,
    reply_to: ReplyTo,
    driver: StopDriver,
}

impl ScopeHandler {
    pub fn new(timeouts: Timeouts, steps: StopSteps) -> Self {
        Self {
            steps,
            timeouts: Timeouts {
                timeout: None,
                ..timeouts
            },
            ending: Vec::new(),
            listed_for: HashMap::new(),
            findings: ScopeFindings::default(),
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.ending
            .iter()
            .filter_map(|scope| scope.driver.deadline())
            .min()
    }

    /// Returns whether the process that has connected is a member.
    pub fn connect(
        &mut self,
        connection: ConnectionId,
        pid: u32,
        state: &mut KeeperState<'_>,
    ) -> bool {
        let worker = member_with_pid(pid, state);
        worker
            .inspect(|&worker| state.scopes.connect(connection, worker))
            .is_some()
    }

    pub fn disconnect(&mut self, connection: ConnectionId, state: &mut KeeperState<'_>) {
        state.scopes.disconnect(connection);
        self.listed_for
            .retain(|&worker, _| state.member_table.get(worker).is_some());
    }

    /// `None` if the answer comes later.
    pub fn serve(
        &mut self,
        to: &ReplyTo,
        request: Request,
        state: &mut KeeperState<'_>,
    ) -> Result<Option<Value>, String> {
        let worker = (state.scopes.worker_of(to.connection))
            .ok_or("only members of the guarded tree may use scopes")?;
        let mark = self.list_newborns(worker, &request, state);
        let before = tag_for(worker, state);
        let mut answer = json!({});
        let mut ended = None;
        match request {
            Request::Begin(begin) => {
                answer = scope::begun(state.scopes.begin(worker, begin, mark)?)
            }
            Request::Pause { scope } => state.scopes.set_state(worker, scope, State::Paused)?,
            Request::Resume { scope } => state.scopes.set_state(worker, scope, State::Active)?,
            Request::Claim { scope, pid } => claim_child(worker, scope, pid, state)?,
            Request::End { scope, ask_first } => {
                state.scopes.owned(worker, scope)?;
                if ask_first == Some(true) {
                    let children = state.member_table.children_in(worker, scope);
                    if !children.is_empty() {
                        return Ok(Some(scope::not_ended(&children)));
                    }
                }
                state.scopes.set_state(worker, scope, State::Ending)?;
                ended = Some(scope);
            }
        }
        let tag = tag_for(worker, state);
        if tag != before {
            state.tracker.tag(worker, tag);
        }
        if let Some(scope) = ended {
            self.begin_stop(scope, to.clone(), state);
        }
        Ok(ended.is_none().then_some(answer))
    }

    /// Whoever has been born so far belongs to the scope that is current until now, so the tree is
    /// listed before a request, unless the spawn counter shows that nobody is new. Returns a count up
    /// to which the worker's children are known.
    ///
    /// A fork moves the counter before its child can be listed. A listing for one worker may thus have
    /// the new count and lack another worker's child, and the counter will not move again. But a test
    /// that waits for an answer is in no fork. So a worker relies only on listings that it waited
    /// for, and the end of a scope only on the one from before that scope began.
    fn list_newborns(
        &mut self,
        worker: Identity,
        request: &Request,
        state: &mut KeeperState<'_>,
    ) -> Option<u64> {
        let known = match request {
            Request::End { scope, .. } => {
                state.scopes.get(*scope).and_then(|scope| scope.spawn_count)
            }
            _ => self.listed_for.get(&worker).copied(),
        };
        if known.is_some() && known == state.tracker.spawn_counter() {
            return known;
        }
        refresh_until(state, MemberTable::is_complete);
        // A concurrent test need not wait for the answer to its `begin`, and may be in a fork now.
        if matches!(request, Request::Begin(begin) if begin.is_concurrent()) {
            return known;
        }
        let mark = state.member_table.listed_at()?;
        self.listed_for.insert(worker, mark);
        Some(mark)
    }

    fn begin_stop(&mut self, id: ScopeId, reply_to: ReplyTo, state: &mut KeeperState<'_>) {
        let Some(scope) = state.scopes.get(id) else {
            return;
        };
        let info = Rc::clone(&scope.info);
        let plan = Plan {
            unasked: self.steps,
            ..Plan::new(self.timeouts, Proof::Listing)
        };
        let mut driver = StopDriver::new(plan, Some(id), state.connections.now());
        let saw_no_birth =
            scope.spawn_count.is_some() && scope.spawn_count == state.member_table.listed_at();
        // A shared scope may still claim a member that had not run its exec at the last listing.
        let knows_all = saw_no_birth || (!scope.is_shared && state.member_table.is_complete());
        // Even without a birth it has a member, if `claim` gave it an older one.
        if knows_all && !state.member_table.has_live_member_in(id) {
            driver.outcome = Some(crate::model::empty_outcome(
                Verdict::Observed,
                EndedBy::Exit,
            ));
        } else {
            driver.feed(Event::RootExited(RootExit::Success), state);
        }
        self.ending.push(EndingScope {
            info,
            reply_to,
            driver,
        });
    }

    /// Moves the ending scopes on, and adds an event for each one that is done.
    pub fn advance(&mut self, state: &mut KeeperState<'_>, events: &mut VecDeque<KeeperEvent>) {
        self.ending.retain_mut(
            |EndingScope {
                 info,
                 reply_to,
                 driver,
             }| {
                driver.tick_if_due(state);
                let Some(outcome) = driver.outcome.take() else {
                    return true;
                };
                state.scopes.remove(info.id);
                self.findings.add(outcome.clone());
                let end = ScopeEnd {
                    name: info.name.clone(),
                    is_test: info.is_test,
                    outcome,
                };
                events.push_back(KeeperEvent::ScopeEnded(reply_to.clone(), end));
                false
            },
        );
    }

    /// Adds what the scopes found to the outcome of the run, each process once.
    pub fn merge_into(&mut self, run: &mut Outcome, state: &mut KeeperState<'_>) {
        let mut findings = std::mem::take(&mut self.findings);
        for EndingScope {
            mut driver,
            reply_to,
            ..
        } in self.ending.drain(..)
        {
            state
                .connections
                .answer(&reply_to, refusal("the run has ended"));
            driver.feed(Event::Empty, state);
            if let Some(outcome) = driver.outcome {
                findings.add_unfinished(outcome);
            }
        }
        findings.merge_into(run);
    }
}

fn member_with_pid(pid: u32, state: &mut KeeperState<'_>) -> Option<Identity> {
    refresh_until(state, |member_table| {
        member_table.is_complete() || member_table.with_pid(pid).is_some()
    });
    state
        .member_table
        .with_pid(pid)
        .map(|member| member.info.id)
}

/// A listing may miss a member while others come and go, so it gets a few tries.
fn refresh_until(state: &mut KeeperState<'_>, is_enough: impl Fn(&MemberTable) -> bool) {
    for _ in 0..Listing::ATTEMPTS {
        state.refresh();
        if is_enough(&state.member_table) {
            return;
        }
    }
}

/// A pid that is no live child of the worker is passed over: it may have exited or been recycled.
fn claim_child(
    worker: Identity,
    scope: ScopeId,
    pid: u32,
    state: &mut KeeperState<'_>,
) -> Result<(), String> {
    let info = Rc::clone(&state.scopes.owned(worker, scope)?.info);
    for moved in state.member_table.reassign(worker, pid, &info) {
        state.tracker.tag(moved, scope);
    }
    Ok(())
}

/// A worker between scopes passes on the tag of the scope that it is itself a member of.
fn tag_for(worker: Identity, state: &KeeperState<'_>) -> u32 {
    let current = state.scopes.current(worker).map(|scope| scope.info.id);
    current
        .or_else(|| {
            Some(
                state
                    .member_table
                    .get(worker)?
                    .assignment
                    .as_ref()?
                    .scope
                    .id,
            )
        })
        .unwrap_or(0)
}
