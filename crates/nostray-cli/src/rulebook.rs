//! Judges members: by the user's patterns first, and then by the table of known processes.

use std::time::Duration;

use nostray::engine::{Class, Judge, Patterns, Ruling, TestLookup};

use crate::known::{self, Habit};

#[derive(Debug)]
pub struct Rulebook {
    pub patterns: Patterns,
    pub uses_known: bool,
    pub settle: Duration,
}

impl Judge for Rulebook {
    fn has_rules(&self) -> bool {
        self.uses_known || self.patterns.has_rules()
    }

    /// Only what the user asked for counts: a system that cannot spare refuses such a run.
    fn may_spare(&self) -> bool {
        self.patterns.may_spare()
    }

    fn rule(&self, argv: &[String], test: TestLookup<'_>) -> Ruling {
        let asked = self.patterns.rule(argv, test);
        match known::recognise(argv).filter(|_| self.uses_known) {
            Some((_, known)) if asked.class == Class::Suspect || known.habit == Habit::Janitor => {
                known.habit.ruling(self.settle, test)
            }
            _ => asked,
        }
    }
}
