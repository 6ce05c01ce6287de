//! Finds the line that started a member. `docs/protocol.md` lists the evidence, in this order.

use super::{MemberTable, Standing};
use crate::keeper::scopes::Scopes;
use crate::model::{Class, Identity, LostParent, ORIGIN_VARIABLE, Origin, ProcessInfo, Tracker};
use crate::protocol::scope::Call;

/// What is remembered of a member's start from one listing to the next.
#[derive(Default)]
pub struct Provenance {
    /// Set once a plugin has reported the call that started it or an ancestor. The inner value is
    /// `None` if no line of the user's made that call.
    call: Option<Option<Origin>>,
    pub lost_parent: Option<LostParent>,
}

/// What holds for a member and its ancestors in one listing. Members are given by their indices.
#[derive(Clone, Copy)]
pub struct Lineage {
    top: usize,
    has_janitor: bool,
    /// The nearest whose environment has an origin that the keeper's own lacks.
    nearest_origin: Option<usize>,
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
        let ours = std::env::var(ORIGIN_VARIABLE).ok();
        // A janitor's environment, which its workers inherit, is that of whichever test came first.
        let lineage = (self.lineage(index, &ours, tracker)).filter(|it| !it.has_janitor)?;
        let inner =
            (lineage.nearest_origin).and_then(|at| self.records[at].origin_variable.as_ref());
        if let Some(origin) = inner.and_then(|value| Origin::parse(value)) {
            return Some(origin);
        }
        let top = &self.records[lineage.top];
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

    /// The answers are kept, so that a deep tree is not climbed again for each of its members.
    fn lineage(
        &mut self,
        index: usize,
        ours: &Option<String>,
        tracker: &mut dyn Tracker,
    ) -> Option<Lineage> {
        let line = std::iter::successors(Some(index), |&at| self.records[at].parent);
        let unknown = Vec::from_iter(line.take_while(|&at| self.records[at].lineage.is_none()));
        self.read_environments(unknown.iter().copied(), tracker);
        for &at in unknown.iter().rev() {
            let record = &self.records[at];
            let above = record.parent.and_then(|it| self.records[it].lineage);
            let has_origin = record.origin_variable.is_some() && record.origin_variable != *ours;
            self.records[at].lineage = Some(Lineage {
                top: above.map_or(at, |it| it.top),
                has_janitor: record.classification.class == Class::Janitor
                    || above.is_some_and(|it| it.has_janitor),
                nearest_origin: (has_origin.then_some(at))
                    .or(above.and_then(|it| it.nearest_origin)),
            });
        }
        self.records[index].lineage
    }
}
