//! A member's command line and test. Each is read when first needed, and for many members at once
//! where that can be foreseen.

use std::collections::HashMap;

use super::MemberTable;
use crate::model::Description;
use crate::model::{Attribution, Class, NamedBy};
use crate::model::{Details, Identity, ProcessInfo, Tracker, is_shortened, room_for_each};
use crate::text::test_in_environment;

impl MemberTable {
    /// Reads what [`describe`](Self::describe) needs, and returns each member's details.
    pub fn read_up(
        &mut self,
        members: &[Identity],
        tracker: &mut impl Tracker,
    ) -> HashMap<Identity, Details> {
        let places = Vec::from_iter(members.iter().filter_map(|&member| self.place_of(member)));
        self.read_command_lines(places.iter().copied(), tracker);
        self.read_environments(places.iter().copied(), tracker);
        let infos = self.infos(&places);
        infos
            .iter()
            .map(|seen| seen.id)
            .zip(tracker.details(&infos))
            .collect()
    }

    /// Without `details`, it says only what is known without asking the system.
    pub fn describe(
        &mut self,
        member: Identity,
        details: Option<Details>,
        tracker: &mut impl Tracker,
    ) -> Option<(Description, Attribution)> {
        let place = self.place_of(member)?;
        let (argv, test) = match details {
            Some(_) => (self.argv(place, tracker), self.test(place, tracker)),
            None => (self.records[place].argv.clone().unwrap_or_default(), None),
        };
        let (test, named_by) = test.unzip();
        let record = &self.records[place];
        let attribution = Attribution {
            named_by,
            rule: record.classification.rule,
            is_orphan: tracker.is_orphan(&record.seen),
            ..Attribution::default()
        };
        Some((
            Description::new(&record.seen, argv, test, details.unwrap_or_default()),
            attribution,
        ))
    }

    pub(super) fn argv(&mut self, place: usize, tracker: &mut impl Tracker) -> Vec<String> {
        self.read_command_lines([place], tracker);
        self.records[place].argv.clone().unwrap_or_default()
    }

    /// Rules match the whole command line, so one that was too long to keep is read again.
    pub(super) fn whole_argv(&mut self, place: usize, tracker: &mut impl Tracker) -> Vec<String> {
        let kept = self.argv(place, tracker);
        if !is_shortened(&kept) {
            return kept;
        }
        let whole = tracker.command_lines(&self.infos(&[place]), usize::MAX);
        whole.into_iter().next().unwrap_or_default()
    }

    /// From its scope, else from its environment, else from its nearest named ancestor.
    pub(super) fn test(
        &mut self,
        place: usize,
        tracker: &mut impl Tracker,
    ) -> Option<(String, NamedBy)> {
        if let Some(named) = self.own_test(place, tracker) {
            return Some(named);
        }
        // The answer is kept, so that a deep tree is not climbed again for each of its members.
        let mut at = place;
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
        self.records[place].ancestors_test = Some(found.clone());
        found.map(|name| (name, NamedBy::Ancestor))
    }

    fn own_test(&mut self, place: usize, tracker: &mut impl Tracker) -> Option<(String, NamedBy)> {
        if let Some(claim) = &self.records[place].claim {
            return Some((claim.scope.name.clone(), claim.evidence));
        } else if self.has_janitor_for_parent(place) {
            return None;
        }
        self.read_environments([place], tracker);
        let name = self.records[place].own_test.clone().flatten();
        name.map(|name| (name, NamedBy::Environment))
    }

    /// A janitor's environment, which its workers inherit, names whichever test came first.
    fn has_janitor_for_parent(&self, place: usize) -> bool {
        self.records[place]
            .parent
            .is_some_and(|parent| self.records[parent].classification.class == Class::Janitor)
    }

    pub(super) fn read_command_lines(
        &mut self,
        places: impl IntoIterator<Item = usize>,
        tracker: &mut impl Tracker,
    ) {
        let unread = Vec::from_iter(
            places
                .into_iter()
                .filter(|&place| self.records[place].argv.is_none()),
        );
        let room = room_for_each(self.records.len());
        for (&place, argv) in unread
            .iter()
            .zip(tracker.command_lines(&self.infos(&unread), room))
        {
            self.records[place].argv = Some(argv);
        }
    }

    fn read_environments(
        &mut self,
        places: impl IntoIterator<Item = usize>,
        tracker: &mut impl Tracker,
    ) {
        let unread = Vec::from_iter(
            places
                .into_iter()
                .filter(|&place| self.records[place].own_test.is_none()),
        );
        let tests = tracker.in_environments(&self.infos(&unread), &|variable| {
            test_in_environment(variable)
        });
        for (&place, test) in unread.iter().zip(tests) {
            self.records[place].own_test = Some(test);
        }
    }

    fn infos(&self, places: &[usize]) -> Vec<&ProcessInfo> {
        places
            .iter()
            .map(|&place| &self.records[place].seen)
            .collect()
    }
}
