//! A member's ruling: the judge's, amended by its place in the tree and by its scope.

use super::{MemberRecord, MemberTable, subshell};
use crate::model::{Class, Classification, Classifier, NEWBORN, Question, START_UP};
use crate::model::{State, Tracker};

impl MemberRecord {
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
        let may_follow = is_busy || !has_run_exec || self.classification.class == Class::Spared;
        (is_under_way && self.seen.age < START_UP) || (may_follow && self.seen.age < NEWBORN)
    }
}

impl MemberTable {
    pub(super) fn rule(
        &mut self,
        place: usize,
        tracker: &mut impl Tracker,
        classifier: &dyn Classifier,
        has_scopes: bool,
    ) {
        let classification = self.classification_for(place, tracker, classifier);
        let record = &mut self.records[place];
        // A janitor serves later tests too, so it must not pass on the tag of the one that started it.
        if has_scopes
            && classification.class == Class::Janitor
            && record.classification.class != Class::Janitor
        {
            tracker.tag(record.seen.id, 0);
        }
        record.classification = classification;
        let is_root = tracker.root_pid() == Some(record.seen.id.pid);
        let argv = record.argv.as_ref().filter(|_| !is_root);
        record.is_starting = argv.is_some_and(|argv| record.expects_exec(argv));
    }

    fn classification_for(
        &mut self,
        place: usize,
        tracker: &mut impl Tracker,
        classifier: &dyn Classifier,
    ) -> Classification {
        let record = &self.records[place];
        let (parent, claim) = (record.parent, record.claim.clone());
        let is_root = tracker.root_pid() == Some(record.seen.id.pid);
        let parents = parent.map(|parent| &self.records[parent].classification);
        if let Some(spared) = parents.filter(|parents| parents.class == Class::Spared) {
            return spared.clone();
        }
        let allowances = claim.as_ref().map_or(&[][..], |claim| &claim.scope.allow);
        if !classifier.has_rules() && allowances.is_empty() {
            return Classification::default();
        }
        let argv = self.whole_argv(place, tracker);
        // During an exec or an exit there is no command line, and the last ruling stands.
        if argv.is_empty() && self.records[place].classification != Classification::default() {
            return self.records[place].classification.clone();
        }
        let is_fork = self.records[place].seen.has_run_exec == Some(false);
        let own_words = is_fork.then(|| subshell::without_script(&argv)).flatten();
        let mut ruling_by = |argv: &[String]| {
            classifier.rule(argv, &mut |question| match question {
                Question::Test => self.test(place, tracker).map(|(name, _)| name),
                Question::Name => Some(self.records[place].seen.name.clone()),
                Question::Variable(name) => tracker
                    .in_environments(&[&self.records[place].seen], &|variable| variable(name))
                    .pop()?,
            })
        };
        let mut classification = ruling_by(&argv);
        // A subshell's script cannot excuse it. It can still accuse it: `--only` may name a marker
        // there, and a leak must not pass for want of it.
        if let Some(own_words) = own_words
            .as_ref()
            .filter(|_| classification.class != Class::Suspect)
        {
            classification = ruling_by(own_words);
        }
        let own_words = own_words.as_ref().unwrap_or(&argv);
        let is_allowed = || {
            allowances
                .iter()
                .any(|text| own_words.join(" ").contains(text))
        };
        // A janitor's forked worker has the janitor's command line, but is no janitor.
        let is_copy =
            || parent.is_some_and(|parent| self.records[parent].argv == self.records[place].argv);
        match classification.class {
            Class::Spared | Class::Janitor if is_root => Classification::default(),
            Class::Janitor if !is_copy() => classification,
            Class::Suspect | Class::Janitor if is_allowed() => Classification::of(Class::Allowed),
            Class::Janitor => Classification::default(),
            _ => classification,
        }
    }
}
