//! Serves the plugins: their requests change the scopes, and the end of a scope reclaims it.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use super::member_table::MemberTable;
use super::scopes::{ScopeInfo, State};
use super::stop_driver::{KeeperState, StopDriver};
use super::{Overseer, ScopeEnd};
use crate::model::{ClientId, Identity, Incoming, KeeperIo, MAX_REQUEST_BYTES, Proof, Tracker};
use crate::model::{EndedBy, Listing, Outcome, Plan, Timeouts, Verdict};
use crate::protocol::encode;
use crate::protocol::scope;
use crate::protocol::scope::{Request, ScopeId};
use crate::stop::{Event, RootExit, ScopeFindings};

pub struct ScopeHandler {
    timeouts: Timeouts,
    ending: Vec<EndingScope>,
    /// For each worker, the birth mark of the last complete listing that it waited for.
    listed_for: HashMap<Identity, u64>,
    /// What the scopes that have ended found, for the report of the run.
    findings: ScopeFindings,
}

struct EndingScope {
    info: Rc<ScopeInfo>,
    client: ClientId,
    driver: StopDriver,
}

impl ScopeHandler {
    pub fn new(timeouts: Timeouts) -> Self {
        Self {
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

    pub fn take<E: Tracker, S: KeeperIo>(
        &mut self,
        incoming: Incoming,
        state: &mut KeeperState<'_, E, S>,
    ) {
        match incoming {
            Incoming::Connected { client, pid } => {
                match pid.and_then(|pid| member_with_pid(pid, state)) {
                    Some(worker) => state.scopes.connect(client, worker),
                    None => dismiss(
                        client,
                        "only members of the guarded tree may use this socket",
                        state,
                    ),
                }
            }
            Incoming::Request { client, line } => match self.serve(client, &line, state) {
                Ok(None) => {}
                Ok(Some(answer)) => state.io.answer(client, &encode(&answer)),
                Err(cause) => state.io.answer(client, &encode(&scope::refused(&cause))),
            },
            Incoming::Oversized(client) => {
                dismiss(
                    client,
                    &format!("a request may have {MAX_REQUEST_BYTES} bytes at most"),
                    state,
                );
            }
            Incoming::Disconnected(client) => {
                state.scopes.disconnect(client);
                self.listed_for
                    .retain(|&worker, _| state.member_table.get(worker).is_some());
            }
            Incoming::Order(_) | Incoming::OwnerGone | Incoming::InputWritten => {}
        }
    }

    /// `None` if the answer comes later.
    fn serve<E: Tracker, S: KeeperIo>(
        &mut self,
        client: ClientId,
        line: &[u8],
        state: &mut KeeperState<'_, E, S>,
    ) -> Result<Option<Value>, String> {
        let worker = state
            .scopes
            .worker_of(client)
            .ok_or("this connection has no worker")?;
        let request = Request::parse(line)?;
        let mark = self.list_newborns(worker, &request, state);
        let before = tag_for(worker, state);
        let mut answer = scope::done();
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
            self.begin_stop(scope, client, state);
        }
        Ok(ended.is_none().then_some(answer))
    }

    /// Whoever has been born so far belongs to the scope that is current until now, so the tree is
    /// listed before a request, unless the birth mark shows that nobody is new. Returns a mark up
    /// to which the worker's children are known.
    ///
    /// A fork moves the mark before its child can be listed. A listing for one worker may thus have
    /// the new mark and lack another worker's child, and the mark will not move again. But a test
    /// that waits for an answer is in no fork. So a worker relies only on listings that it waited
    /// for, and the end of a scope only on the one from before that scope began.
    fn list_newborns<E: Tracker, S>(
        &mut self,
        worker: Identity,
        request: &Request,
        state: &mut KeeperState<'_, E, S>,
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

    fn begin_stop<E: Tracker, S: KeeperIo>(
        &mut self,
        id: ScopeId,
        client: ClientId,
        state: &mut KeeperState<'_, E, S>,
    ) {
        let Some(scope) = state.scopes.get(id) else {
            return;
        };
        let info = Rc::clone(&scope.info);
        let plan = Plan {
            timeouts: self.timeouts,
            proof: Proof::Listing,
            held: false,
            announce: false,
        };
        let mut driver = StopDriver::new(plan, Some(id), state.io.now());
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
            client,
            driver,
        });
    }

    /// Moves the ending scopes on, and answers for those that are done.
    pub fn advance<E: Tracker, S: KeeperIo>(
        &mut self,
        state: &mut KeeperState<'_, E, S>,
        overseer: &dyn Overseer,
    ) {
        self.ending.retain_mut(
            |EndingScope {
                 info,
                 client,
                 driver,
             }| {
                driver.tick_if_due(state);
                let Some(outcome) = driver.outcome.take() else {
                    return true;
                };
                let answer = overseer.scope_ended(&ScopeEnd {
                    name: &info.name,
                    is_test: info.is_test,
                    outcome: &outcome,
                });
                state.io.answer(*client, &encode(&answer));
                state.scopes.remove(info.id);
                self.findings.add(outcome);
                false
            },
        );
    }

    /// Adds what the scopes found to the outcome of the run, each process once.
    pub fn merge_into<E: Tracker, S: KeeperIo>(
        &mut self,
        run: &mut Outcome,
        state: &mut KeeperState<'_, E, S>,
    ) {
        let mut findings = std::mem::take(&mut self.findings);
        for EndingScope { mut driver, .. } in self.ending.drain(..) {
            driver.feed(Event::Empty, state);
            if let Some(outcome) = driver.outcome {
                findings.add_unfinished(outcome);
            }
        }
        findings.merge_into(run);
    }
}

fn member_with_pid<E: Tracker, S>(pid: u32, state: &mut KeeperState<'_, E, S>) -> Option<Identity> {
    refresh_until(state, |member_table| {
        member_table.is_complete() || member_table.with_pid(pid).is_some()
    });
    state
        .member_table
        .with_pid(pid)
        .map(|member| member.info.id)
}

/// A listing may miss a member while others come and go, so it gets a few tries.
fn refresh_until<E: Tracker, S>(
    state: &mut KeeperState<'_, E, S>,
    is_enough: impl Fn(&MemberTable) -> bool,
) {
    for _ in 0..Listing::ATTEMPTS {
        state.refresh();
        if is_enough(&state.member_table) {
            return;
        }
    }
}

/// A pid that is no live child of the worker is passed over: it may have exited or been recycled.
fn claim_child<E: Tracker, S>(
    worker: Identity,
    scope: ScopeId,
    pid: u32,
    state: &mut KeeperState<'_, E, S>,
) -> Result<(), String> {
    let info = Rc::clone(&state.scopes.owned(worker, scope)?.info);
    for moved in state.member_table.reassign(worker, pid, &info) {
        state.tracker.tag(moved, scope);
    }
    Ok(())
}

/// A worker between scopes passes on the tag of the scope that it is itself a member of.
fn tag_for<E, S>(worker: Identity, state: &KeeperState<'_, E, S>) -> u32 {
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

fn dismiss<E, S: KeeperIo>(client: ClientId, cause: &str, state: &mut KeeperState<'_, E, S>) {
    state.io.answer(client, &encode(&scope::refused(cause)));
    state.io.hang_up(client);
    state.scopes.disconnect(client);
}
