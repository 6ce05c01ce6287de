//! Finds the line that started a member. `docs/protocol.md` lists the evidence, in this order.

use std::sync::Arc;

use super::{MemberTable, Standing};
use crate::keeper::scopes::Scopes;
use crate::model::{
    Class, Identity, LostParent, ORIGIN_VARIABLE, Origin, ProcessInfo, Tracker, VariableReader,
};
use crate::protocol::scope::Call;

/// What is remembered of a member's start from one listing to the next.
#[derive(Default)]
pub struct Provenance {
    /// Set once a plugin has reported the call that started it or an ancestor. The inner value is
    /// `None` if no line of the user's made that call.
    call: Option<Option<Origin>>,
    pub lost_parent: Option<LostParent>,
}

impl MemberTable {
    /// A pid that is no live child of the worker is passed over: it may have been recycled.
    pub fn note_call(&mut self, worker: Identity, call: &Call) {
        let index = call.pid.and_then(|pid| self.indices.get(&pid).copied());
        if let Some(index) = index.filter(|&index| self.is_child_of(worker, &self.records[index])) {
            self.records[index].provenance.call = Some(call.origin());
            if call.background == Some(true) {
                self.change_standing(index, Standing::PossibleReplacement);
            }
        }
    }

    /// Copies each call to the descendants, so that they keep it when they become orphans.
    pub fn inherit_calls(&mut self, scopes: &Scopes) {
        for index in 0..self.records.len() {
            if self.records[index].provenance.call.is_none() {
                let parent = self.inherits_from(index, scopes);
                let call = parent.and_then(|parent| parent.provenance.call.clone());
                self.records[index].provenance.call = call;
            }
        }
    }

    /// The parent that this table has for a process which has another by now.
    pub(super) fn parent_lost_by(&self, now: &ProcessInfo) -> Option<LostParent> {
        let parent = &self.records[self.get(now.id)?.parent?].info;
        (parent.id.pid != now.ppid).then(|| LostParent {
            pid: parent.id.pid,
            name: parent.name.clone(),
        })
    }

    pub(super) fn origin(&mut self, index: usize, tracker: &mut dyn Tracker) -> Option<Origin> {
        let call = self.records[index].provenance.call.clone();
        if let Some(Some(origin)) = call {
            return Some(origin);
        }
        // A janitor's environment, which its workers inherit, is that of whichever test came first.
        let is_janitor =
            |&index: &usize| self.records[index].classification.class == Class::Janitor;
        let line = Vec::from_iter(std::iter::successors(Some(index), |&at| {
            self.records[at].parent
        }));
        if line.iter().any(is_janitor) {
            return None;
        }
        self.read_origin_variables(&line, tracker);
        let ours = std::env::var(ORIGIN_VARIABLE).ok();
        let mut values = (line.iter()).filter_map(|&at| self.records[at].origin_variable.as_ref());
        let inner = values.find(|&value| value.is_some() && *value != ours);
        if let Some(origin) = inner.and_then(|value| Origin::parse(value.as_ref()?)) {
            return Some(origin);
        }
        let top = &self.records[*line.last()?];
        let scope = top.assignment.as_ref().map(|assignment| &assignment.scope);
        let by_pids = scope.filter(|_| call.is_none() && tracker.is_orphan(&top.info));
        let by_pids = by_pids.and_then(|scope| {
            let session = tracker.session_of(top.info.id);
            scope
                .calls
                .borrow()
                .origin_of_orphan(top.info.id.pid, session)
        });
        by_pids.or_else(|| Origin::parse(&ours?))
    }

    pub(super) fn read_origin_variables(&mut self, indices: &[usize], tracker: &mut dyn Tracker) {
        let is_unread = |&index: &usize| self.records[index].origin_variable.is_none();
        let unread = Vec::from_iter(indices.iter().copied().filter(is_unread));
        let read = Arc::new(|variable: &VariableReader| variable(ORIGIN_VARIABLE));
        for (&index, value) in
            (unread.iter()).zip(tracker.in_environments(&self.infos(&unread), read))
        {
            self.records[index].origin_variable = Some(value);
        }
    }
}
