//! A worker's children, which its plugin may move from one scope to another.

use std::collections::HashMap;
use std::rc::Rc;

use super::{MemberRecord, MemberTable};
use crate::keeper::assignment::ScopeAssignment;
use crate::keeper::scopes::ScopeInfo;
use crate::model::Identity;
use crate::model::{Class, NamedBy};
use crate::protocol::scope::ScopeId;

impl MemberTable {
    /// Whether the worker started this live member, itself or through a janitor.
    pub(super) fn is_child_of(&self, worker: Identity, member: &MemberRecord) -> bool {
        let is_janitor = |record: &&MemberRecord| record.classification.class == Class::Janitor;
        let parent = member.parent.map(|parent| &self.records[parent]);
        let launched = parent.filter(is_janitor).unwrap_or(member);
        member.info.is_alive() && !is_janitor(&member) && launched.info.ppid == worker.pid
    }

    /// The pids of the worker's children that belong to the scope.
    pub fn children_in(&self, worker: Identity, scope: ScopeId) -> Vec<u32> {
        self.records
            .iter()
            .filter(|member| member.is_in(scope) && self.is_child_of(worker, member))
            .map(|member| member.info.id.pid)
            .collect()
    }

    /// Gives a child of the worker to a scope, with those descendants that were in the same
    /// scope as that child.
    /// Returns the members that moved.
    pub fn reassign(&mut self, worker: Identity, pid: u32, scope: &Rc<ScopeInfo>) -> Vec<Identity> {
        let is_it =
            |member: &MemberRecord| member.info.id.pid == pid && self.is_child_of(worker, member);
        let Some(child) = self.records.iter().position(is_it) else {
            return Vec::new();
        };
        let former = self.records[child].scope();
        let mut moved = HashMap::new();
        // A parent is listed before its children.
        for (index, member) in self.records.iter_mut().enumerate().skip(child) {
            let follows = member
                .parent
                .is_some_and(|parent| moved.contains_key(&parent));
            let evidence = match index == child {
                true => NamedBy::Worker,
                false if follows && member.scope() == former => NamedBy::Ancestor,
                false => continue,
            };
            member.assignment = Some(ScopeAssignment {
                scope: Rc::clone(scope),
                evidence,
            });
            moved.insert(index, member.info.id);
        }
        moved.into_values().collect()
    }
}
