//! A worker's children, which its plugin may move from one scope to another.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Dossier, Roster};
use crate::keeper::claims::Claim;
use crate::keeper::scopes::Label;
use crate::policy::{Class, NamedBy};
use crate::protocol::scope::ScopeId;
use crate::sys::Identity;

impl Roster {
    /// Whether the worker started this live member, itself or through a janitor.
    fn is_child_of(&self, worker: Identity, member: &Dossier) -> bool {
        let is_janitor = |dossier: &&Dossier| dossier.ruling.class == Class::Janitor;
        let parent = member.parent.map(|parent| &self.dossiers[parent]);
        let launched = parent.filter(is_janitor).unwrap_or(member);
        member.seen.is_alive() && !is_janitor(&member) && launched.seen.ppid == worker.pid
    }

    /// The pids of the worker's children that belong to the scope.
    pub fn children_in(&self, worker: Identity, scope: ScopeId) -> Vec<u32> {
        self.dossiers
            .iter()
            .filter(|member| member.scope() == Some(scope) && self.is_child_of(worker, member))
            .map(|member| member.seen.id.pid)
            .collect()
    }

    /// Gives a child of the worker to a scope, with the descendants that shared its last one.
    /// Returns everyone who moved.
    pub fn hand_over(&mut self, worker: Identity, pid: u32, scope: &Rc<Label>) -> Vec<Identity> {
        let is_it =
            |member: &Dossier| member.seen.id.pid == pid && self.is_child_of(worker, member);
        let Some(child) = self.dossiers.iter().position(is_it) else {
            return Vec::new();
        };
        let former = self.dossiers[child].scope();
        let mut moved = HashMap::new();
        // A parent is listed before its children.
        for (place, member) in self.dossiers.iter_mut().enumerate().skip(child) {
            let follows = member
                .parent
                .is_some_and(|parent| moved.contains_key(&parent));
            let evidence = match place == child {
                true => NamedBy::Worker,
                false if follows && member.scope() == former => NamedBy::Ancestor,
                false => continue,
            };
            member.claim = Some(Claim {
                scope: Rc::clone(scope),
                evidence,
            });
            moved.insert(place, member.seen.id);
        }
        moved.into_values().collect()
    }
}
