//! Turns a row of the table into a class, in the same way for the command and for the test kit.

use std::time::Duration;

use super::{KnownKind, recognise};
use crate::model::{Class, Classification, Classifier, Lookup, Patterns, Question};

/// What the table needs to know about a run.
#[derive(Debug)]
pub struct KnownRules {
    /// The run's own settle, which a row never shortens.
    pub settle: Duration,
    /// Whether the command runs nothing but tests, so that a test started every member.
    pub is_all_tests: bool,
}

impl KnownRules {
    /// `asked` is what the user's own rules say, and outranks the table. A classification that
    /// comes from the table has the row's index as its rule number.
    pub fn rule(
        &self,
        asked: Option<Classification>,
        argv: &[String],
        ask: Lookup<'_>,
    ) -> Classification {
        let Some((index, known)) = recognise(argv) else {
            return asked.unwrap_or_default();
        };
        // An allowed janitor stays a janitor. Otherwise it would be stopped before its work is done.
        let is_janitor = matches!(known.kind, KnownKind::Janitor | KnownKind::Service(_));
        if let Some(asked) = asked.filter(|asked| !is_janitor || asked.class != Class::Allowed) {
            return asked;
        }
        let (class, limit) = match known.kind {
            KnownKind::Daemon => (self.class_of_daemon(ask), None),
            KnownKind::CompilerHelper => (Class::Spared, None),
            KnownKind::PerUser(server) if server.is_default(argv, ask, &own_variable) => {
                (self.class_of_daemon(ask), None)
            }
            KnownKind::PerUser(_) | KnownKind::Leak | KnownKind::Shared => (Class::Suspect, None),
            KnownKind::Service(limit) => (Class::Janitor, Some(limit)),
            KnownKind::Finisher(limit) => (Class::Suspect, Some(limit)),
            KnownKind::Janitor => (Class::Janitor, None),
        };
        Classification {
            settle: limit.map(|limit| limit.max(self.settle)),
            rule: Some(index as u32),
            is_shared: matches!(known.kind, KnownKind::Shared),
            class,
        }
    }

    fn class_of_daemon(&self, ask: Lookup<'_>) -> Class {
        match self.is_all_tests || ask(Question::Test).is_some() {
            true => Class::Suspect,
            false => Class::Spared,
        }
    }
}

fn own_variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// Decides what is a leak, for both the command and the test kit. The order is: `allow` and
/// `spare`, the config file's rules, the table of known processes, and last `only`, which turns what
/// would be a leak into an allowed member.
#[derive(Debug)]
pub struct LeakRules {
    /// The `allow` and `spare` patterns.
    exempt: Patterns,
    only: Patterns,
    known: Option<KnownRules>,
}

impl LeakRules {
    pub fn new(mut patterns: Patterns, known: Option<KnownRules>) -> Self {
        let only = Patterns {
            only: std::mem::take(&mut patterns.only),
            ..Patterns::default()
        };
        Self {
            exempt: patterns,
            only,
            known,
        }
    }

    /// The rules for a test binary, all of whose members were started by a test.
    pub fn for_tests(patterns: &Patterns, settle: Duration) -> Self {
        let known = KnownRules {
            settle,
            is_all_tests: true,
        };
        Self::new(patterns.clone(), Some(known))
    }

    pub fn has_patterns(&self) -> bool {
        self.exempt.has_rules() || self.only.has_rules()
    }

    /// `by_config` applies the config file's rules.
    pub fn classify(
        &self,
        argv: &[String],
        ask: Lookup<'_>,
        by_config: impl FnOnce(Lookup<'_>) -> Option<Classification>,
    ) -> Classification {
        let asked = match self.exempt.rule(argv, ask) {
            unmatched if unmatched.class == Class::Suspect => by_config(ask),
            exempt => Some(exempt),
        };
        let mut classification = match &self.known {
            Some(known) => known.rule(asked, argv, ask),
            None => asked.unwrap_or_default(),
        };
        if classification.class == Class::Suspect {
            classification.class = self.only.rule(argv, ask).class;
        }
        classification
    }
}

impl Classifier for LeakRules {
    fn has_rules(&self) -> bool {
        self.known.is_some() || self.has_patterns()
    }

    fn rule(&self, argv: &[String], ask: Lookup<'_>) -> Classification {
        self.classify(argv, ask, |_| None)
    }
}
