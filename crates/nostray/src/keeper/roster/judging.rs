//! A member's ruling: the judge's, amended by its place in the tree and by its scope.

use super::Roster;
use crate::policy::{Class, Judge, Question, Ruling};
use crate::sys::Enclosure;

impl Roster {
    pub(super) fn rule(
        &mut self,
        place: usize,
        enclosure: &mut impl Enclosure,
        judge: &dyn Judge,
        has_scopes: bool,
    ) {
        let ruling = self.ruling_for(place, enclosure, judge);
        let dossier = &mut self.dossiers[place];
        // A janitor serves later tests too, so it must not pass on the tag of the one that started it.
        if has_scopes && ruling.class == Class::Janitor && dossier.ruling.class != Class::Janitor {
            enclosure.tag(dossier.seen.id, 0);
        }
        dossier.ruling = ruling;
    }

    fn ruling_for(
        &mut self,
        place: usize,
        enclosure: &mut impl Enclosure,
        judge: &dyn Judge,
    ) -> Ruling {
        let dossier = &self.dossiers[place];
        let (parent, claim) = (dossier.parent, dossier.claim.clone());
        let is_root = enclosure.root_pid() == Some(dossier.seen.id.pid);
        let parents = parent.map(|parent| &self.dossiers[parent].ruling);
        if let Some(spared) = parents.filter(|parents| parents.class == Class::Spared) {
            return spared.clone();
        }
        let allowances = claim.as_ref().map_or(&[][..], |claim| &claim.scope.allow);
        if !judge.has_rules() && allowances.is_empty() {
            return Ruling::default();
        }
        let argv = self.argv(place, enclosure);
        // During an exec or an exit there is no command line, and the last ruling stands.
        if argv.is_empty() && self.dossiers[place].ruling != Ruling::default() {
            return self.dossiers[place].ruling.clone();
        }
        let ruling = judge.rule(&argv, &mut |question| match question {
            Question::Test => self.test(place, enclosure).map(|(name, _)| name),
            Question::Name => Some(self.dossiers[place].seen.name.clone()),
            Question::Variable(name) => enclosure
                .in_environments(&[&self.dossiers[place].seen], &|variable| variable(name))
                .pop()?,
        });
        let is_allowed = || allowances.iter().any(|text| argv.join(" ").contains(text));
        // A janitor's forked worker has the janitor's command line, but is no janitor.
        let is_copy =
            || parent.is_some_and(|parent| self.dossiers[parent].argv.as_ref() == Some(&argv));
        match ruling.class {
            Class::Spared | Class::Janitor if is_root => Ruling::default(),
            Class::Janitor if !is_copy() => ruling,
            Class::Suspect | Class::Janitor if is_allowed() => Ruling::of(Class::Allowed),
            Class::Janitor => Ruling::default(),
            _ => ruling,
        }
    }
}
