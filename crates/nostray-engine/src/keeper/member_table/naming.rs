//! Reads a member's command line and test name, when first needed and in batches if possible.

use std::collections::HashMap;
use std::sync::Arc;

use super::{MemberTable, Standing};
use crate::model::Description;
use crate::model::{Attribution, Class, NamedBy, ORIGIN_VARIABLE};
use crate::model::{Details, Identity, ProcessInfo, Tracker, is_shortened, room_for_each};
use crate::text::test_in_environment;

impl MemberTable {
    /// Reads what [`describe`](Self::describe) needs, and returns each member's details.
    pub fn prefetch(
        &mut self,
        members: &[Identity],
        tracker: &mut dyn Tracker,
    ) -> HashMap<Identity, Details> {
        let indices = Vec::from_iter(members.iter().filter_map(|&member| self.index_of(member)));
        self.read_command_lines(indices.iter().copied(), tracker);
        self.read_environments(indices.iter().copied(), tracker);
        let infos = self.infos(&indices);
        infos
            .iter()
            .map(|info| info.id)
            .zip(tracker.details(&infos))
            .collect()
    }

    /// Without `details`, it says only what is known without asking the system.
    pub fn describe(
        &mut self,
        member: Identity,
        details: Option<Details>,
        tracker: &mut dyn Tracker,
    ) -> Option<(Description, Attribution)> {
        let index = self.index_of(member)?;
        let (argv, test) = match details {
            Some(_) => (self.argv(index, tracker), self.test(index, tracker)),
            None => (self.records[index].argv.clone().unwrap_or_default(), None),
        };
        let origin = details.as_ref().and_then(|_| self.origin(index, tracker));
        let record = &self.records[index];
        let is_shared = record.standing == Standing::Shared;
        let (test, named_by) = test.filter(|_| !is_shared).unzip();
        let is_hidden = record.info.id.start == Identity::UNKNOWN_START;
        let attribution = Attribution {
            named_by,
            rule: record.classification.rule,
            is_orphan: tracker.is_orphan(&record.info),
            is_shared,
            origin,
            started_at: (self.listed_on.filter(|_| !is_hidden))
                .and_then(|time| time.checked_sub(record.info.age)),
            lost_parent: record.provenance.lost_parent.clone(),
            ..Attribution::default()
        };
        Some((
            Description::new(&record.info, argv, test, details.unwrap_or_default()),
            attribution,
        ))
    }

    pub(super) fn argv(&mut self, index: usize, tracker: &mut dyn Tracker) -> Vec<String> {
        self.read_command_lines([index], tracker);
        self.records[index].argv.clone().unwrap_or_default()
    }

    /// Rules match the whole command line, so one that was too long to keep is read again.
    pub(super) fn whole_argv(&mut self, index: usize, tracker: &mut dyn Tracker) -> Vec<String> {
        let kept = self.argv(index, tracker);
        if !is_shortened(&kept) {
            return kept;
        }
        let whole = tracker.command_lines(&self.infos(&[index]), usize::MAX);
        whole.into_iter().next().unwrap_or_default()
    }

    /// The member's test: from its scope, else from its environment, else from its nearest named ancestor.
    pub(super) fn test(
        &mut self,
        index: usize,
        tracker: &mut dyn Tracker,
    ) -> Option<(String, NamedBy)> {
        if let Some(named) = self.own_test(index, tracker) {
            return Some(named);
        }
        // The answer is kept, so that a deep tree is not climbed again for each of its members.
        let mut at = index;
        let found = loop {
            let record = &self.records[at];
            match (&record.ancestors_test, record.parent) {
                (Some(known), _) => break known.clone(),
                (None, Some(parent)) if !self.has_janitor_for_parent(at) => at = parent,
                _ => break None,
            }
            if let Some((name, _)) = self.own_test(at, tracker) {
                break Some(name);
            }
        };
        self.records[index].ancestors_test = Some(found.clone());
        found.map(|name| (name, NamedBy::Ancestor))
    }

    fn own_test(&mut self, index: usize, tracker: &mut dyn Tracker) -> Option<(String, NamedBy)> {
        if let Some(assignment) = &self.records[index].assignment {
            return Some((assignment.scope.name.clone(), assignment.evidence));
        } else if self.has_janitor_for_parent(index) {
            return None;
        }
        self.read_environments([index], tracker);
        let name = self.records[index].own_test.clone().flatten();
        name.map(|name| (name, NamedBy::Environment))
    }

    /// A janitor's environment, which its workers inherit, names whichever test came first.
    fn has_janitor_for_parent(&self, index: usize) -> bool {
        self.records[index]
            .parent
            .is_some_and(|parent| self.records[parent].classification.class == Class::Janitor)
    }

    pub(super) fn read_command_lines(
        &mut self,
        indices: impl IntoIterator<Item = usize>,
        tracker: &mut dyn Tracker,
    ) {
        let unread = Vec::from_iter(
            indices
                .into_iter()
                .filter(|&index| self.records[index].argv.is_none()),
        );
        let room = room_for_each(self.records.len());
        for (&index, argv) in unread
            .iter()
            .zip(tracker.command_lines(&self.infos(&unread), room))
        {
            self.records[index].argv = Some(argv);
        }
    }

    pub(super) fn read_environments(
        &mut self,
        indices: impl IntoIterator<Item = usize>,
        tracker: &mut dyn Tracker,
    ) {
        let unread = Vec::from_iter(
            indices
                .into_iter()
                .filter(|&index| self.records[index].own_test.is_none()),
        );
        let found = tracker.in_environments(
            &self.infos(&unread),
            Arc::new(|variable| vec![test_in_environment(variable), variable(ORIGIN_VARIABLE)]),
        );
        for (&index, values) in unread.iter().zip(found) {
            let [test, origin] = values.try_into().unwrap_or_default();
            self.records[index].own_test = Some(test);
            self.records[index].origin_variable = origin;
        }
    }

    pub(super) fn infos(&self, indices: &[usize]) -> Vec<&ProcessInfo> {
        indices
            .iter()
            .map(|&index| &self.records[index].info)
            .collect()
    }
}
