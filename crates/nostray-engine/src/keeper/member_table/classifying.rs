//! Gives a member its class: what the rules say, corrected for its parent and for its scope.

use std::sync::Arc;

use super::{MemberRecord, MemberTable, subshell};
use crate::model::{
    Class, Classification, Classifier, EnvironmentQuery, NEWBORN, Question, START_UP,
};
use crate::model::{State, Tracker};

impl MemberRecord {
    /// Whether an exec may be about to replace the command line that it was just classified by.
    ///
    /// The listing comes before the read of the command line. So a member that had run its exec
    /// by then shows its own command line or, while the program loads, none: never its parent's.
    fn expects_exec(&self, argv: &[String]) -> bool {
        let Some(has_run_exec) = self.info.has_run_exec else {
            // A member that could not be looked at has no age. It may be a daemon's fork, and sparing
            // that for good cannot be undone.
            return self.info.age.is_zero() && self.classification.class == Class::Spared;
        };
        let is_busy = self.info.state == State::Running;
        // On a busy machine a fork or a wrapper may wait long for a processor, and an exec for the disk.
        let has_barely_run = !has_run_exec || self.info.cpu.is_some_and(|cpu| cpu < NEWBORN);
        let is_exec_under_way = argv.is_empty() || (is_busy && has_barely_run);
        // A wrapper such as `env` or `setsid` runs a second exec soon after its own. A member that
        // would be left running gets that long even if it sleeps, since that cannot be undone.
        let may_exec_again = is_busy || !has_run_exec || self.classification.class == Class::Spared;
        (is_exec_under_way && self.info.age < START_UP)
            || (may_exec_again && self.info.age < NEWBORN)
    }
}

impl MemberTable {
    pub(super) fn classify(
        &mut self,
        index: usize,
        tracker: &mut dyn Tracker,
        classifier: &dyn Classifier,
        has_scopes: bool,
    ) {
        let classification = self.classification_for(index, tracker, classifier);
        let record = &mut self.records[index];
        // A janitor serves later tests too, so it must not pass on the tag of the one that started it.
        if has_scopes
            && classification.class == Class::Janitor
            && record.classification.class != Class::Janitor
        {
            tracker.tag(record.info.id, 0);
        }
        record.classification = classification;
        let is_root = tracker.root_pid() == Some(record.info.id.pid);
        let argv = record.argv.as_ref().filter(|_| !is_root);
        record.is_starting = argv.is_some_and(|argv| record.expects_exec(argv));
    }

    fn classification_for(
        &mut self,
        index: usize,
        tracker: &mut dyn Tracker,
        classifier: &dyn Classifier,
    ) -> Classification {
        let record = &self.records[index];
        let (parent, assignment) = (record.parent, record.assignment.clone());
        let is_root = tracker.root_pid() == Some(record.info.id.pid);
        let inherited = parent.map(|parent| &self.records[parent].classification);
        if let Some(spared) = inherited.filter(|it| it.class == Class::Spared) {
            return spared.clone();
        }
        let allowances = assignment
            .as_ref()
            .map_or(&[][..], |assignment| &assignment.scope.allow);
        if !classifier.has_rules() && allowances.is_empty() {
            return Classification::default();
        }
        let argv = self.whole_argv(index, tracker);
        // During an exec or an exit there is no command line, and the last class stands.
        if argv.is_empty() && self.records[index].classification != Classification::default() {
            return self.records[index].classification.clone();
        }
        let is_fork = self.records[index].info.has_run_exec == Some(false);
        let own_argv = is_fork.then(|| subshell::without_script(&argv)).flatten();
        let mut classify = |argv: &[String]| {
            classifier.rule(argv, &mut |question| match question {
                Question::Test => self.test(index, tracker).map(|(name, _)| name),
                Question::Name => Some(self.records[index].info.name.clone()),
                Question::Variable(name) => {
                    let (member, name) = (&self.records[index].info, name.to_owned());
                    let read: EnvironmentQuery = Arc::new(move |variable| vec![variable(&name)]);
                    tracker.in_environments(&[member], read).concat().pop()?
                }
            })
        };
        let mut classification = classify(&argv);
        // A subshell is not allowed or spared just because its shell's script mentions such a
        // program. The script can still make it a suspect, since `--only` may name a marker there.
        if let Some(own_argv) = own_argv
            .as_ref()
            .filter(|_| classification.class != Class::Suspect || classification.is_shared)
        {
            classification = classify(own_argv);
        }
        let own_argv = own_argv.as_ref().unwrap_or(&argv);
        let is_allowed = || {
            allowances
                .iter()
                .any(|text| own_argv.join(" ").contains(text))
        };
        // A janitor's forked worker has the janitor's command line, but is no janitor.
        let is_copy =
            || parent.is_some_and(|parent| self.records[parent].argv == self.records[index].argv);
        match classification.class {
            Class::Spared | Class::Janitor if is_root => Classification::default(),
            Class::Janitor if !is_copy() => classification,
            Class::Suspect | Class::Janitor if is_allowed() => Classification::of(Class::Allowed),
            Class::Janitor => Classification::default(),
            _ => classification,
        }
    }
}
