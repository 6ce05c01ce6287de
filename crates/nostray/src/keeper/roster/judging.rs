//! A member's ruling: the judge's, amended by its place in the tree and by its scope.

use super::{Dossier, Roster, subshell};
use crate::policy::{Class, Judge, NEWBORN, Question, Ruling, START_UP};
use crate::sys::{Enclosure, State};

impl Dossier {
    /// Whether an exec may be about to replace the command line that it was just judged by.
    ///
    /// The listing comes before the read of the command line. So a member that had run its exec
    /// by then shows its own command line or, while the program loads, none: never its parent's.
    fn expects_exec(&self, argv: &[String]) -> bool {
        let Some(has_run_exec) = self.seen.has_run_exec else {
            return false;
        };
        let is_busy = self.seen.state == State::Running;
        // On a busy machine a fork may wait long for a processor, and an exec for the disk.
        let is_under_way = argv.is_empty() || (is_busy && !has_run_exec);
        // A wrapper such as `env` or `setsid` runs a second exec soon after its own. A member that
        // would be left running gets that long even if it sleeps, since that cannot be undone.
        let may_follow = is_busy || !has_run_exec || self.ruling.class == Class::Spared;
        (is_under_way && self.seen.age < START_UP) || (may_follow && self.seen.age < NEWBORN)
    }
}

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
        let is_root = enclosure.root_pid() == Some(dossier.seen.id.pid);
        let argv = dossier.argv.as_ref().filter(|_| !is_root);
        dossier.is_starting = argv.is_some_and(|argv| dossier.expects_exec(argv));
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
        let argv = self.whole_argv(place, enclosure);
        // During an exec or an exit there is no command line, and the last ruling stands.
        if argv.is_empty() && self.dossiers[place].ruling != Ruling::default() {
            return self.dossiers[place].ruling.clone();
        }
        let is_fork = self.dossiers[place].seen.has_run_exec == Some(false);
        let own_words = is_fork.then(|| subshell::without_script(&argv)).flatten();
        let mut ruling_by = |argv: &[String]| {
            judge.rule(argv, &mut |question| match question {
                Question::Test => self.test(place, enclosure).map(|(name, _)| name),
                Question::Name => Some(self.dossiers[place].seen.name.clone()),
                Question::Variable(name) => enclosure
                    .in_environments(&[&self.dossiers[place].seen], &|variable| variable(name))
                    .pop()?,
            })
        };
        let mut ruling = ruling_by(&argv);
        // A subshell's script cannot excuse it. It can still accuse it: `--only` may name a marker
        // there, and a leak must not pass for want of it.
        if let Some(own_words) = own_words
            .as_ref()
            .filter(|_| ruling.class != Class::Suspect)
        {
            ruling = ruling_by(own_words);
        }
        let own_words = own_words.as_ref().unwrap_or(&argv);
        let is_allowed = || {
            allowances
                .iter()
                .any(|text| own_words.join(" ").contains(text))
        };
        // A janitor's forked worker has the janitor's command line, but is no janitor.
        let is_copy =
            || parent.is_some_and(|parent| self.dossiers[parent].argv == self.dossiers[place].argv);
        match ruling.class {
            Class::Spared | Class::Janitor if is_root => Ruling::default(),
            Class::Janitor if !is_copy() => ruling,
            Class::Suspect | Class::Janitor if is_allowed() => Ruling::of(Class::Allowed),
            Class::Janitor => Ruling::default(),
            _ => ruling,
        }
    }
}
