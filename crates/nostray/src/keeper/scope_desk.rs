//! Serves the plugins: their requests change the scopes, and the end of a scope reclaims it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use super::case::{Case, Site};
use super::roster::Roster;
use super::scopes::{Label, State};
use super::{Overseer, ScopeEnd};
use crate::policy::{
    EndedBy, Event, Fate, Judgement, Member, Outcome, Plan, RootExit, Verdict, Windows,
};
use crate::process::Description;
use crate::protocol::encode;
use crate::protocol::scope::{self, Request, ScopeId};
use crate::sys::{ClientId, Enclosure, Identity, Incoming, MAX_REQUEST_BYTES, Proof, Switchboard};

pub struct ScopeDesk {
    windows: Windows,
    ending: Vec<EndingScope>,
    /// For each worker, the birth mark of the last complete listing that it waited for.
    listed_for: HashMap<Identity, u64>,
    /// What the scopes that have ended found, for the report of the run.
    members: Vec<Member>,
    forgiven: usize,
    forgiven_members: Vec<Description>,
}

struct EndingScope {
    label: Rc<Label>,
    client: ClientId,
    case: Case,
}

impl ScopeDesk {
    pub fn new(windows: Windows) -> Self {
        Self {
            windows: Windows {
                timeout: None,
                ..windows
            },
            ending: Vec::new(),
            listed_for: HashMap::new(),
            members: Vec::new(),
            forgiven: 0,
            forgiven_members: Vec::new(),
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.ending
            .iter()
            .filter_map(|scope| scope.case.deadline())
            .min()
    }

    pub fn take<E: Enclosure, S: Switchboard>(
        &mut self,
        incoming: Incoming,
        site: &mut Site<'_, E, S>,
    ) {
        match incoming {
            Incoming::Connected { client, pid } => {
                match pid.and_then(|pid| member_with_pid(pid, site)) {
                    Some(worker) => site.scopes.connect(client, worker),
                    None => dismiss(
                        client,
                        "only members of the guarded tree may use this socket",
                        site,
                    ),
                }
            }
            Incoming::Request { client, line } => match self.serve(client, &line, site) {
                Ok(None) => {}
                Ok(Some(answer)) => site.board.answer(client, &encode(&answer)),
                Err(cause) => site.board.answer(client, &encode(&scope::refused(&cause))),
            },
            Incoming::Oversized(client) => {
                dismiss(
                    client,
                    &format!("a request may have {MAX_REQUEST_BYTES} bytes at most"),
                    site,
                );
            }
            Incoming::Disconnected(client) => {
                site.scopes.disconnect(client);
                self.listed_for
                    .retain(|&worker, _| site.roster.get(worker).is_some());
            }
            Incoming::Order(_) | Incoming::OwnerGone | Incoming::InputWritten => {}
        }
    }

    /// `None` if the answer comes later.
    fn serve<E: Enclosure, S: Switchboard>(
        &mut self,
        client: ClientId,
        line: &[u8],
        site: &mut Site<'_, E, S>,
    ) -> Result<Option<Value>, String> {
        let worker = site
            .scopes
            .worker_of(client)
            .ok_or("this connection has no worker")?;
        let request = Request::parse(line)?;
        let mark = self.list_newborns(worker, &request, site);
        let before = tag_for(worker, site);
        let mut answer = scope::done();
        let mut ended = None;
        match request {
            Request::Begin(begin) => answer = scope::begun(site.scopes.begin(worker, begin, mark)?),
            Request::Pause { scope } => site.scopes.set_state(worker, scope, State::Paused)?,
            Request::Resume { scope } => site.scopes.set_state(worker, scope, State::Active)?,
            Request::Claim { scope, pid } => claim_child(worker, scope, pid, site)?,
            Request::End { scope, ask_first } => {
                site.scopes.owned(worker, scope)?;
                if ask_first == Some(true) {
                    let children = site.roster.children_in(worker, scope);
                    if !children.is_empty() {
                        return Ok(Some(scope::not_ended(&children)));
                    }
                }
                site.scopes.set_state(worker, scope, State::Ending)?;
                ended = Some(scope);
            }
        }
        let tag = tag_for(worker, site);
        if tag != before {
            site.enclosure.tag(worker, tag);
        }
        if let Some(scope) = ended {
            self.begin_reclaim(scope, client, site);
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
    fn list_newborns<E: Enclosure, S>(
        &mut self,
        worker: Identity,
        request: &Request,
        site: &mut Site<'_, E, S>,
    ) -> Option<u64> {
        let known = match request {
            Request::End { scope, .. } => site.scopes.get(*scope).and_then(|scope| scope.born_at),
            _ => self.listed_for.get(&worker).copied(),
        };
        if known.is_some() && known == site.enclosure.birth_mark() {
            return known;
        }
        refresh_until(site, Roster::is_complete);
        // A concurrent test need not wait for the answer to its `begin`, and may be in a fork now.
        if matches!(request, Request::Begin(begin) if begin.is_concurrent()) {
            return known;
        }
        let mark = site.roster.listed_at()?;
        self.listed_for.insert(worker, mark);
        Some(mark)
    }

    fn begin_reclaim<E: Enclosure, S: Switchboard>(
        &mut self,
        id: ScopeId,
        client: ClientId,
        site: &mut Site<'_, E, S>,
    ) {
        let Some(scope) = site.scopes.get(id) else {
            return;
        };
        let label = Rc::clone(&scope.label);
        let plan = Plan {
            windows: self.windows,
            proof: Proof::Sight,
            held: false,
            announce: false,
        };
        let mut case = Case::new(plan, Some(id), site.board.now());
        let saw_no_birth = scope.born_at.is_some() && scope.born_at == site.roster.listed_at();
        // A shared scope may still claim a member that had not run its exec at the last listing.
        let knows_all = saw_no_birth || (!scope.is_shared && site.roster.is_complete());
        // Even without a birth it has a member, if `claim` gave it an older one.
        if knows_all && site.roster.view(Some(id)).alive().next().is_none() {
            case.outcome = Some(Outcome::empty(Verdict::Observed, EndedBy::Exit));
        } else {
            case.feed(Event::RootExited(RootExit::Success), site);
        }
        self.ending.push(EndingScope {
            label,
            client,
            case,
        });
    }

    /// Moves the ending scopes on, and answers for those that are done.
    pub fn advance<E: Enclosure, S: Switchboard>(
        &mut self,
        site: &mut Site<'_, E, S>,
        overseer: &dyn Overseer,
    ) {
        self.ending.retain_mut(
            |EndingScope {
                 label,
                 client,
                 case,
             }| {
                case.tick_if_due(site);
                let Some(outcome) = case.outcome.take() else {
                    return true;
                };
                let answer = overseer.scope_ended(&ScopeEnd {
                    name: &label.name,
                    is_test: label.is_test,
                    outcome: &outcome,
                });
                site.board.answer(*client, &encode(&answer));
                site.scopes.remove(label.id);
                self.forgiven += outcome.forgiven;
                self.forgiven_members.extend(outcome.forgiven_members);
                self.members.extend(outcome.processes);
                false
            },
        );
    }

    /// Adds what the scopes found to the outcome of the run, each process once.
    pub fn merge_into<E: Enclosure, S: Switchboard>(
        &mut self,
        run: &mut Outcome,
        site: &mut Site<'_, E, S>,
    ) {
        let mut found = std::mem::take(&mut self.members);
        for EndingScope { mut case, .. } in self.ending.drain(..) {
            case.feed(Event::Empty, site);
            found.extend(
                case.outcome
                    .into_iter()
                    .flat_map(|outcome| outcome.processes),
            );
        }
        // A member that a scope spared may have become another program since, so the run decides.
        let is_in_run = |member: &Member| {
            run.processes
                .iter()
                .any(|again| again.process == member.process && again.verdict != Judgement::Spared)
        };
        found.retain(|member| member.verdict != Judgement::Spared || !is_in_run(member));
        let in_scopes: HashSet<_> = found.iter().map(|member| member.process).collect();
        for member in &mut found {
            match run
                .processes
                .iter()
                .find(|again| again.process == member.process)
            {
                Some(again) => member.fate = again.fate,
                None if member.fate == Fate::Running && run.verdict.is_gone() => {
                    member.fate = Fate::Terminated
                }
                None => {}
            }
        }
        found.retain(|member| member.verdict != Judgement::Spared || member.fate == Fate::Running);
        run.processes
            .retain(|member| !in_scopes.contains(&member.process));
        run.processes.splice(0..0, found);
        run.forgiven += self.forgiven;
        (run.forgiven_members).splice(0..0, self.forgiven_members.drain(..));
    }
}

fn member_with_pid<E: Enclosure, S>(pid: u32, site: &mut Site<'_, E, S>) -> Option<Identity> {
    refresh_until(site, |roster| {
        roster.is_complete() || roster.with_pid(pid).is_some()
    });
    site.roster.with_pid(pid).map(|member| member.seen.id)
}

/// A listing may miss a member while others come and go, so it gets a few tries.
fn refresh_until<E: Enclosure, S>(site: &mut Site<'_, E, S>, is_enough: impl Fn(&Roster) -> bool) {
    for _ in 0..3 {
        site.refresh();
        if is_enough(&site.roster) {
            return;
        }
    }
}

/// A pid that is no live child of the worker is passed over: it may have exited or been recycled.
fn claim_child<E: Enclosure, S>(
    worker: Identity,
    scope: ScopeId,
    pid: u32,
    site: &mut Site<'_, E, S>,
) -> Result<(), String> {
    let label = Rc::clone(&site.scopes.owned(worker, scope)?.label);
    for moved in site.roster.hand_over(worker, pid, &label) {
        site.enclosure.tag(moved, scope);
    }
    Ok(())
}

/// A worker between scopes passes on the tag of the scope that it is itself a member of.
fn tag_for<E, S>(worker: Identity, site: &Site<'_, E, S>) -> u32 {
    let current = site.scopes.current(worker).map(|scope| scope.label.id);
    current
        .or_else(|| Some(site.roster.get(worker)?.claim.as_ref()?.scope.id))
        .unwrap_or(0)
}

fn dismiss<E, S: Switchboard>(client: ClientId, cause: &str, site: &mut Site<'_, E, S>) {
    site.board.answer(client, &encode(&scope::refused(cause)));
    site.board.hang_up(client);
    site.scopes.disconnect(client);
}
