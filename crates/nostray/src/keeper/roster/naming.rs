//! A member's command line and test. Each is read when first needed, and for many members at once
//! where that can be foreseen.

use std::collections::HashMap;

use super::Roster;
use crate::policy::{Class, Finding, NamedBy};
use crate::process::{Description, test_in_environment};
use crate::sys::{Details, Enclosure, Identity, Sighting, is_shortened, room_for_each};

impl Roster {
    /// Reads what [`describe`](Self::describe) needs, and returns each member's details.
    pub fn read_up(
        &mut self,
        members: &[Identity],
        enclosure: &mut impl Enclosure,
    ) -> HashMap<Identity, Details> {
        let places = Vec::from_iter(members.iter().filter_map(|&member| self.place_of(member)));
        self.read_command_lines(places.iter().copied(), enclosure);
        self.read_environments(places.iter().copied(), enclosure);
        let sightings = self.sightings(&places);
        sightings
            .iter()
            .map(|seen| seen.id)
            .zip(enclosure.details(&sightings))
            .collect()
    }

    /// Without `details`, it says only what is known without asking the system.
    pub fn describe(
        &mut self,
        member: Identity,
        details: Option<Details>,
        enclosure: &mut impl Enclosure,
    ) -> Option<(Description, Finding)> {
        let place = self.place_of(member)?;
        let (argv, test) = match details {
            Some(_) => (self.argv(place, enclosure), self.test(place, enclosure)),
            None => (self.dossiers[place].argv.clone().unwrap_or_default(), None),
        };
        let (test, named_by) = test.unzip();
        let dossier = &self.dossiers[place];
        let finding = Finding {
            named_by,
            rule: dossier.ruling.rule,
            is_orphan: enclosure.is_orphan(&dossier.seen),
            ..Finding::default()
        };
        Some((
            Description::new(&dossier.seen, argv, test, details.unwrap_or_default()),
            finding,
        ))
    }

    pub(super) fn argv(&mut self, place: usize, enclosure: &mut impl Enclosure) -> Vec<String> {
        self.read_command_lines([place], enclosure);
        self.dossiers[place].argv.clone().unwrap_or_default()
    }

    /// Rules match the whole command line, so one that was too long to keep is read again.
    pub(super) fn whole_argv(
        &mut self,
        place: usize,
        enclosure: &mut impl Enclosure,
    ) -> Vec<String> {
        let kept = self.argv(place, enclosure);
        if !is_shortened(&kept) {
            return kept;
        }
        let whole = enclosure.command_lines(&self.sightings(&[place]), usize::MAX);
        whole.into_iter().next().unwrap_or_default()
    }

    /// From its scope, else from its environment, else from its nearest named ancestor.
    pub(super) fn test(
        &mut self,
        place: usize,
        enclosure: &mut impl Enclosure,
    ) -> Option<(String, NamedBy)> {
        if let Some(named) = self.own_test(place, enclosure) {
            return Some(named);
        }
        // The answer is kept, so that a deep tree is not climbed again for each of its members.
        let mut at = place;
        let found = loop {
            let dossier = &self.dossiers[at];
            match (&dossier.ancestors_test, dossier.parent) {
                (Some(known), _) => break known.clone(),
                (None, Some(parent)) if !self.has_janitor_for_parent(at) => at = parent,
                _ => break None,
            }
            if let Some((name, _)) = self.own_test(at, enclosure) {
                break Some(name);
            }
        };
        self.dossiers[place].ancestors_test = Some(found.clone());
        found.map(|name| (name, NamedBy::Ancestor))
    }

    fn own_test(
        &mut self,
        place: usize,
        enclosure: &mut impl Enclosure,
    ) -> Option<(String, NamedBy)> {
        if let Some(claim) = &self.dossiers[place].claim {
            return Some((claim.scope.name.clone(), claim.evidence));
        } else if self.has_janitor_for_parent(place) {
            return None;
        }
        self.read_environments([place], enclosure);
        let name = self.dossiers[place].own_test.clone().flatten();
        name.map(|name| (name, NamedBy::Environment))
    }

    /// A janitor's environment, which its workers inherit, names whichever test came first.
    fn has_janitor_for_parent(&self, place: usize) -> bool {
        self.dossiers[place]
            .parent
            .is_some_and(|parent| self.dossiers[parent].ruling.class == Class::Janitor)
    }

    pub(super) fn read_command_lines(
        &mut self,
        places: impl IntoIterator<Item = usize>,
        enclosure: &mut impl Enclosure,
    ) {
        let unread = Vec::from_iter(
            places
                .into_iter()
                .filter(|&place| self.dossiers[place].argv.is_none()),
        );
        let room = room_for_each(self.dossiers.len());
        for (&place, argv) in unread
            .iter()
            .zip(enclosure.command_lines(&self.sightings(&unread), room))
        {
            self.dossiers[place].argv = Some(argv);
        }
    }

    fn read_environments(
        &mut self,
        places: impl IntoIterator<Item = usize>,
        enclosure: &mut impl Enclosure,
    ) {
        let unread = Vec::from_iter(
            places
                .into_iter()
                .filter(|&place| self.dossiers[place].own_test.is_none()),
        );
        let tests = enclosure.in_environments(&self.sightings(&unread), &|variable| {
            test_in_environment(variable)
        });
        for (&place, test) in unread.iter().zip(tests) {
            self.dossiers[place].own_test = Some(test);
        }
    }

    fn sightings(&self, places: &[usize]) -> Vec<&Sighting> {
        places
            .iter()
            .map(|&place| &self.dossiers[place].seen)
            .collect()
    }
}
