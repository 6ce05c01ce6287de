//! Serves the plugins: their requests change the scopes, and the end of a scope stops its members.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use super::member_table::MemberTable;
use super::scopes::{ScopeInfo, State};
use super::state::KeeperState;
use super::stop_driver::StopDriver;
use super::{KeeperEvent, ReplyTo, ScopeEnd, unawaited};
use crate::model::{ConnectionId, Identity, Member, Proof, empty_outcome};
use crate::model::{EndedBy, Listing, Outcome, Plan, StopSteps, Timeouts, Verdict};
use crate::protocol::scope::{Call, Request, ScopeId};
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
    worker: Identity,
    reply_to: ReplyTo,
    driver: StopDriver,
    /// The test has failed by itself.
    has_failed: bool,
    unawaited: Vec<Member>,
}

/// How far the births up to a request are known.
#[derive(Clone, Copy)]
struct Births {
    /// The spawn counter up to which the worker's children are known.
    known_up_to: Option<u64>,
    /// No listing was needed, since nobody who was born since the last such count is alive.
    is_nobody_new: bool,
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
        let births = self.list_newborns(worker, &request, state);
        let before = tag_for(worker, state);
        let mut answer = Some(json!({}));
        let mut ended = None;
        match request {
            Request::Begin(begin) => {
                (state.member_table).note_births_between_tests(worker, &state.scopes);
                state.update_standings();
                answer = Some(scope::begun(state.scopes.begin(
                    worker,
                    begin,
                    births.known_up_to,
                )?))
            }
            Request::Pause { scope } => state.scopes.set_state(worker, scope, State::Paused)?,
            Request::Resume { scope } => state.scopes.set_state(worker, scope, State::Active)?,
            Request::Claim { scope, pid } => claim_child(worker, scope, pid, state)?,
            Request::Share { pid, scope, text } => share(worker, pid, scope.zip(text), state)?,
            Request::Spawned { scope, calls } => note_calls(worker, scope, calls, state)?,
            Request::End {
                scope,
                ask_first,
                failed,
                unawaited,
            } => {
                let info = Rc::clone(&state.scopes.owned(worker, scope)?.info);
                if ask_first == Some(true) {
                    let children = state.member_table.children_in(worker, scope);
                    if !children.is_empty() {
                        return Ok(Some(scope::not_ended(&children)));
                    }
                }
                state.scopes.set_state(worker, scope, State::Ending)?;
                let unawaited = unawaited.filter(|_| info.is_strict).unwrap_or_default();
                (ended, answer) = (Some((info, failed == Some(true), unawaited)), None);
            }
        }
        let tag = tag_for(worker, state);
        if tag != before {
            state.tracker.tag(worker, tag);
        }
        if let Some((info, has_failed, unawaited)) = ended {
            let ending = EndingScope {
                unawaited: unawaited::describe(&unawaited, worker, &info, state),
                driver: self.begin_stop(&info, births, state),
                reply_to: to.clone(),
                info,
                worker,
                has_failed,
            };
            self.ending.push(ending);
        }
        Ok(answer)
    }

    /// Whoever has been born so far belongs to the scope that is current until now, so the tree is
    /// listed before a request, unless the spawn counter shows that nobody is new.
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
    ) -> Births {
        let known = match request {
            Request::End { scope, .. } => {
                state.scopes.get(*scope).and_then(|scope| scope.spawn_count)
            }
            _ => self.listed_for.get(&worker).copied(),
        };
        let quiet_up_to = known.and_then(|known| state.tracker.counter_if_nobody_is_new(known));
        let mut known_up_to = quiet_up_to.or_else(|| {
            refresh_until(state, MemberTable::is_complete);
            state.member_table.listed_at()
        });
        // A concurrent test need not wait for the answer to its `begin`, and may be in a fork now.
        if matches!(request, Request::Begin(begin) if begin.is_concurrent()) {
            known_up_to = known;
        } else if let Some(count) = known_up_to {
            self.listed_for.insert(worker, count);
        }
        Births {
            known_up_to,
            is_nobody_new: quiet_up_to.is_some(),
        }
    }

    fn begin_stop(
        &self,
        info: &ScopeInfo,
        births: Births,
        state: &mut KeeperState<'_>,
    ) -> StopDriver {
        let mut plan = Plan::new(self.timeouts, Proof::Listing);
        (plan.unasked, plan.reviews_members) = (self.steps, true);
        if info.is_strict {
            plan.timeouts.settle = Duration::ZERO;
        }
        let mut driver = StopDriver::new(plan, Some(info.id), state.connections.now());
        // Such a scope may still claim a member that had not run its exec at the last listing.
        let is_side_by_side = state
            .scopes
            .get(info.id)
            .is_some_and(|it| it.is_side_by_side);
        let knows_all =
            births.is_nobody_new || (!is_side_by_side && state.member_table.is_complete());
        // Even without a birth it has a member, if `claim` gave it an older one.
        if knows_all && !state.member_table.has_live_member_in(info.id) {
            driver.outcome = Some(empty_outcome(Verdict::Observed, EndedBy::Exit));
        } else {
            driver.feed(Event::RootExited(RootExit::Success), state);
        }
        driver
    }

    /// Moves the ending scopes on, and adds an event for each one that is done.
    pub fn advance(&mut self, state: &mut KeeperState<'_>, events: &mut VecDeque<KeeperEvent>) {
        self.ending.retain_mut(|scope| {
            scope.driver.tick_if_due(state);
            let Some(mut outcome) = scope.driver.outcome.take() else {
                return true;
            };
            state.scopes.remove(scope.info.id);
            let earlier = &mut state.scopes.earlier_leaks;
            let stopped_earlier = scope
                .has_failed
                .then(|| earlier.take_last_stopped(scope.worker));
            earlier.add(scope.worker, &scope.info, &outcome);
            for child in scope.unawaited.drain(..) {
                if outcome
                    .processes
                    .iter()
                    .all(|it| it.process != child.process)
                {
                    outcome.processes.push(child);
                }
            }
            self.findings.add(outcome.clone());
            let end = ScopeEnd {
                name: scope.info.name.clone(),
                is_test: scope.info.is_test,
                is_strict: scope.info.is_strict,
                stopped_earlier: stopped_earlier.flatten(),
                outcome,
            };
            events.push_back(KeeperEvent::ScopeEnded(scope.reply_to.clone(), end));
            false
        });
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
    // A worker may connect again for each test, which must not cost a listing.
    if let Some(worker) = state.scopes.worker_with_pid(pid)
        && matches!(state.tracker.read_process(pid), Ok(Some(now)) if worker.is(now.id))
    {
        return Some(worker);
    }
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

fn share(
    worker: Identity,
    pid: Option<u32>,
    text_in_scope: Option<(ScopeId, String)>,
    state: &mut KeeperState<'_>,
) -> Result<(), String> {
    match (pid, text_in_scope) {
        (Some(pid), None) => state.member_table.share(pid),
        (None, Some((scope, text))) => {
            let mut texts = state.scopes.owned(worker, scope)?.info.shared.borrow_mut();
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
        _ => return Err("share needs either a pid, or a scope and a text".into()),
    }
    state.update_standings();
    Ok(())
}

fn note_calls(
    worker: Identity,
    scope: Option<ScopeId>,
    calls: Vec<Call>,
    state: &mut KeeperState<'_>,
) -> Result<(), String> {
    let scope = scope.map(|id| state.scopes.owned(worker, id)).transpose()?;
    for call in calls {
        state.member_table.note_call(worker, &call);
        if let Some(scope) = scope {
            scope.info.calls.borrow_mut().add(call);
        }
    }
    state.member_table.inherit_calls(&state.scopes);
    state.update_standings();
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
