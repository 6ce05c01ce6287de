//! Finds the members that the end of their scope passes over, and that run until the run ends.

use std::rc::Rc;

use super::{MemberRecord, MemberTable, subshell};
use crate::keeper::assignment::ScopeAssignment;
use crate::keeper::scopes::Scopes;
use crate::model::{Class, Identity, NamedBy, Tracker};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// The end of its scope checks it.
    #[default]
    Checked,
    /// It is checked too, unless its command line turns out to be that of an earlier leak. No test
    /// has started it, so a pool or a supervisor may have.
    PossibleReplacement,
    /// It belongs to the run, and is a leak only if it outlives that.
    Shared,
    /// Its scope has reported it, and has left it running.
    Left,
    /// It replaces a reported leak, or is a later descendant of one. It is no second leak.
    Successor,
}

impl Standing {
    pub fn is_checked(self) -> bool {
        matches!(self, Self::Checked | Self::PossibleReplacement)
    }
}

impl MemberRecord {
    /// A standing is for good, so it must not rest on a command line that an exec is about to replace.
    fn has_parents_command_line(&self) -> bool {
        self.info.has_run_exec == Some(false) && self.is_starting
    }
}

impl MemberTable {
    pub fn update_standings(&mut self, tracker: &mut dyn Tracker, scopes: &Scopes) {
        for index in 0..self.records.len() {
            let record = &self.records[index];
            if record.is_pinned || !record.info.is_alive() {
                continue;
            }
            if record.standing.is_checked() {
                if self.is_to_be_shared(index, tracker, scopes) {
                    self.records[index].standing = Standing::Shared;
                } else if let Some(first) = self.predecessor(index, tracker, scopes) {
                    let record = &mut self.records[index];
                    (record.standing, record.assignment) = (Standing::Successor, Some(first));
                }
            }
            let record = &mut self.records[index];
            if record.standing == Standing::Successor
                && record.classification.class == Class::Suspect
            {
                record.classification.class = Class::Allowed;
            }
        }
    }

    fn is_to_be_shared(
        &mut self,
        index: usize,
        tracker: &mut dyn Tracker,
        scopes: &Scopes,
    ) -> bool {
        let parent = self.inherits_from(index, scopes);
        if parent.is_some_and(|parent| parent.standing == Standing::Shared) {
            return true;
        }
        let record = &self.records[index];
        let is_fork = record.info.has_run_exec == Some(false);
        if record.has_parents_command_line() || tracker.root_pid() == Some(record.info.id.pid) {
            return false;
        } else if record.classification.is_shared {
            return true;
        }
        let Some(scope) = record.assignment.as_ref().map(|it| Rc::clone(&it.scope)) else {
            return false;
        };
        let texts = scope.shared.borrow();
        !texts.is_empty() && {
            let argv = self.whole_argv(index, tracker);
            let own_argv = is_fork.then(|| subshell::without_script(&argv)).flatten();
            let line = own_argv.unwrap_or(argv).join(" ");
            texts.iter().any(|text| line.contains(text))
        }
    }

    /// The scope of the reported leak that this member replaces or descends from.
    fn predecessor(
        &mut self,
        index: usize,
        tracker: &mut dyn Tracker,
        scopes: &Scopes,
    ) -> Option<ScopeAssignment> {
        if let Some(parent) = self.inherits_from(index, scopes)
            && matches!(parent.standing, Standing::Left | Standing::Successor)
        {
            return Some(ScopeAssignment {
                scope: Rc::clone(&parent.assignment.as_ref()?.scope),
                evidence: NamedBy::Ancestor,
            });
        } else if self.records[index].standing != Standing::PossibleReplacement
            || self.records[index].has_parents_command_line()
        {
            return None;
        }
        let scope = scopes.earlier_leaks.scope_of(&self.argv(index, tracker))?;
        Some(ScopeAssignment {
            scope: Rc::clone(scope),
            evidence: NamedBy::Worker,
        })
    }

    /// A pid that is no live member's is passed over.
    pub fn share(&mut self, pid: u32) {
        if let Some(&index) = self.indices.get(&pid) {
            self.change_standing(index, Standing::Shared);
        }
    }

    /// Marks the worker's children that were born outside any test, since its last `begin`. A fixture
    /// that began after the last leak answers for what it starts, as a test does.
    pub fn note_births_between_tests(&mut self, worker: Identity, scopes: &Scopes) {
        let Some(last_to_leak) = scopes.earlier_leaks.newest_scope() else {
            return;
        };
        let answers_for_it = |it: &ScopeAssignment| it.scope.is_test || it.scope.id > last_to_leak;
        let last_begun = scopes.last_begun_by(worker);
        for index in 0..self.records.len() {
            let record = &self.records[index];
            if record.scopes_begun > last_begun
                && !record.assignment.as_ref().is_some_and(answers_for_it)
                && self.is_child_of(worker, record)
            {
                self.change_standing(index, Standing::PossibleReplacement);
            }
        }
    }

    /// A member that is in a report already keeps its standing.
    pub(super) fn change_standing(&mut self, index: usize, standing: Standing) {
        let record = &mut self.records[index];
        if record.standing.is_checked() && !record.is_pinned {
            record.standing = standing;
        }
    }

    pub fn leave_running(&mut self, member: Identity) {
        if let Some(index) = self.index_of(member) {
            self.records[index].standing = Standing::Left;
        }
    }

    pub fn is_left_running(&self, member: Identity) -> bool {
        self.get(member)
            .is_some_and(|record| record.standing == Standing::Left && record.info.is_alive())
    }
}
