//! Decides which scope a member belongs to.
//!
//! The end of a scope kills its members, so a member gets no scope rather than a guessed one.
//!
//! The tree is listed before a worker's current scope changes. So a child of that worker which is
//! listed for the first time was born under the scope that is current now, and no clock is needed.

use std::rc::Rc;
use std::sync::Arc;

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

/// The scope of a member, with the evidence for it. `records` has the member's ancestors.
pub fn assign(
    member: &MemberRecord,
    is_new: bool,
    records: &[MemberRecord],
    scopes: &Scopes,
    tracker: &mut dyn Tracker,
) -> Option<ScopeAssignment> {
    let parent = member.parent.map(|parent| &records[parent]);
    let inherited = || {
        let parent = parent.filter(|parent| parent.classification.class != Class::Janitor)?;
        Some(ScopeAssignment {
            scope: Rc::clone(&parent.assignment.as_ref()?.scope),
            evidence: NamedBy::Ancestor,
        })
    };
    let is_side_by_side = |assignment: &ScopeAssignment| {
        scopes
            .get(assignment.scope.id)
            .is_some_and(|scope| scope.is_side_by_side)
    };
    if member
        .assignment
        .as_ref()
        .is_some_and(|assignment| assignment.evidence == NamedBy::Environment)
    {
        return member.assignment.clone();
    }
    // The variable is read at every listing: at the first, the member may not have run its exec.
    let side_by_side = by_variable(member, records, scopes, tracker, |scope| {
        scope.is_side_by_side
    })
    .or_else(|| {
        inherited().filter(|assignment| is_side_by_side(assignment) && !scopes.is_worker(parent))
    });
    if side_by_side.is_some() || !is_new {
        return side_by_side.or_else(|| member.assignment.clone());
    }
    if let Some(current) = launching_worker(member, records, scopes) {
        // If an earlier listing missed the member, another scope may have been current at its birth.
        // The tag that it inherited says which.
        let is_direct = parent.is_some_and(|parent| parent.classification.class != Class::Janitor);
        let at_birth = is_direct.then(|| tracker.tag_of(member.info.id)).flatten();
        let at_birth = at_birth
            .and_then(|tag| scopes.get(tag))
            .filter(|scope| scope.worker.pid == member.info.ppid);
        let assignment = at_birth.or(current).map(|scope| ScopeAssignment {
            scope: Rc::clone(&scope.info),
            evidence: NamedBy::Worker,
        });
        return assignment.or_else(inherited);
    }
    inherited()
        .or_else(|| {
            let scope = scopes.get(tracker.tag_of(member.info.id)?)?;
            Some(ScopeAssignment {
                scope: Rc::clone(&scope.info),
                evidence: NamedBy::Tag,
            })
        })
        .or_else(|| by_variable(member, records, scopes, tracker, |_| true))
}

/// The current scope of the worker that started the member, directly or through a janitor. The
/// outer `None` means that no worker started it.
fn launching_worker<'a>(
    member: &MemberRecord,
    records: &[MemberRecord],
    scopes: &'a Scopes,
) -> Option<Option<&'a Scope>> {
    let mut child = member;
    while let Some(parent) = child.parent.map(|parent| &records[parent]) {
        if parent.classification.class != Class::Janitor {
            return scopes
                .is_worker(Some(parent))
                .then(|| scopes.current(parent.info.id));
        }
        child = parent;
    }
    // Some systems still give the pid of a parent that has exited.
    scopes
        .worker_with_pid(child.info.ppid)
        .map(|worker| scopes.current(worker))
}

/// The open scope that the member's `NOSTRAY_TEST` names, if there is exactly one.
fn by_variable(
    member: &MemberRecord,
    records: &[MemberRecord],
    scopes: &Scopes,
    tracker: &mut dyn Tracker,
    is_eligible: impl Fn(&Scope) -> bool,
) -> Option<ScopeAssignment> {
    // A plugin need not wait for the answer to a concurrent `begin`, so its child may be listed
    // before that scope has begun. Any other scope must be older than its members.
    let may_have_started_it =
        |scope: &Scope| scope.is_concurrent || scope.info.id < member.scopes_begun;
    let is_candidate = |scope: &&Scope| may_have_started_it(scope) && is_eligible(scope);
    scopes.iter().find(is_candidate)?;
    let name = tracker
        .in_environments(
            &[&member.info],
            Arc::new(|variable| vec![variable(TEST_VARIABLE)]),
        )
        .concat()
        .pop()??;
    let mut named: Vec<&Scope> = scopes.named(&name).filter(is_candidate).collect();
    // Two workers may run tests of one name; then only ancestry can tell.
    let mut ancestors = std::iter::successors(member.parent, |&index| records[index].parent)
        .map(|index| &records[index]);
    match ancestors.find(|ancestor| scopes.is_worker(Some(ancestor))) {
        Some(worker) => named.retain(|scope| scope.worker == worker.info.id),
        None => named.retain(|scope| !scope.has_duplicate_name),
    }
    match named[..] {
        [scope] => Some(ScopeAssignment {
            scope: Rc::clone(&scope.info),
            evidence: NamedBy::Environment,
        }),
        _ => None,
    }
}
