//! Which scope a member belongs to. "Unknown" beats a guess, since a scope kills its members.
//!
//! The tree is listed before a worker's current scope changes. So a child of that worker which is
//! seen for the first time was born under the scope that is current now, and no clock is needed.

use std::rc::Rc;

use super::member_table::MemberRecord;
use super::scopes::{Scope, ScopeInfo, Scopes};
use crate::model::Tracker;
use crate::model::{Class, NamedBy};
use crate::text::TEST_VARIABLE;

#[derive(Clone)]
pub struct ScopeAssignment {
    pub scope: Rc<ScopeInfo>,
    pub evidence: NamedBy,
}

/// The claim on a member. `roster` has its ancestors.
pub fn review(
    member: &MemberRecord,
    is_new: bool,
    member_table: &[MemberRecord],
    scopes: &Scopes,
    tracker: &mut impl Tracker,
) -> Option<ScopeAssignment> {
    let parent = member.parent.map(|parent| &member_table[parent]);
    let inherited = || {
        let parent = parent.filter(|parent| parent.classification.class != Class::Janitor)?;
        Some(ScopeAssignment {
            scope: Rc::clone(&parent.claim.as_ref()?.scope),
            evidence: NamedBy::Ancestor,
        })
    };
    let is_shared = |claim: &ScopeAssignment| {
        scopes
            .get(claim.scope.id)
            .is_some_and(|scope| scope.is_shared)
    };
    if member
        .claim
        .as_ref()
        .is_some_and(|claim| claim.evidence == NamedBy::Environment)
    {
        return member.claim.clone();
    }
    // This is asked at every listing: at the first, the member may not have run its exec.
    let side_by_side = by_variable(member, member_table, scopes, tracker, |scope| {
        scope.is_shared
    })
    .or_else(|| inherited().filter(|claim| is_shared(claim) && !scopes.is_worker(parent)));
    if side_by_side.is_some() || !is_new {
        return side_by_side.or_else(|| member.claim.clone());
    }
    if let Some(current) = launching_worker(member, member_table, scopes) {
        // If a listing missed it, the scope that was current at its birth may be so no longer.
        let is_direct = parent.is_some_and(|parent| parent.classification.class != Class::Janitor);
        let at_birth = is_direct.then(|| tracker.tag_of(member.seen.id)).flatten();
        let at_birth = at_birth
            .and_then(|tag| scopes.get(tag))
            .filter(|scope| scope.worker.pid == member.seen.ppid);
        let claim = at_birth.or(current).map(|scope| ScopeAssignment {
            scope: Rc::clone(&scope.label),
            evidence: NamedBy::Worker,
        });
        return claim.or_else(inherited);
    }
    inherited()
        .or_else(|| {
            let scope = scopes.get(tracker.tag_of(member.seen.id)?)?;
            Some(ScopeAssignment {
                scope: Rc::clone(&scope.label),
                evidence: NamedBy::Tag,
            })
        })
        .or_else(|| by_variable(member, member_table, scopes, tracker, |_| true))
}

/// The current scope of the worker that started the member, itself or through a janitor.
fn launching_worker<'a>(
    member: &MemberRecord,
    member_table: &[MemberRecord],
    scopes: &'a Scopes,
) -> Option<Option<&'a Scope>> {
    let mut child = member;
    while let Some(parent) = child.parent.map(|parent| &member_table[parent]) {
        if parent.classification.class != Class::Janitor {
            return scopes
                .is_worker(Some(parent))
                .then(|| scopes.current(parent.seen.id));
        }
        child = parent;
    }
    // Some systems still give the pid of a parent that has exited.
    scopes
        .worker_with_pid(child.seen.ppid)
        .map(|worker| scopes.current(worker))
}

fn by_variable(
    member: &MemberRecord,
    member_table: &[MemberRecord],
    scopes: &Scopes,
    tracker: &mut impl Tracker,
    is_eligible: impl Fn(&Scope) -> bool,
) -> Option<ScopeAssignment> {
    // A plugin need not wait for the answer to a concurrent `begin`, so a member may come first.
    let is_timely = |scope: &Scope| scope.is_concurrent || scope.label.id < member.scopes_begun;
    let mut eligible = scopes
        .iter()
        .filter(|scope| is_timely(scope) && is_eligible(scope))
        .peekable();
    eligible.peek()?;
    let name = tracker
        .in_environments(&[&member.seen], &|variable| variable(TEST_VARIABLE))
        .pop()??;
    let mut named: Vec<&Scope> = eligible.filter(|scope| scope.label.name == name).collect();
    // Two workers may run tests of one name; then only ancestry can tell.
    let mut ancestors = std::iter::successors(member.parent, |&place| member_table[place].parent)
        .map(|place| &member_table[place]);
    match ancestors.find(|ancestor| scopes.is_worker(Some(ancestor))) {
        Some(worker) => named.retain(|scope| scope.worker == worker.seen.id),
        None => named.retain(|scope| !scope.has_namesake),
    }
    match named[..] {
        [scope] => Some(ScopeAssignment {
            scope: Rc::clone(&scope.label),
            evidence: NamedBy::Environment,
        }),
        _ => None,
    }
}
