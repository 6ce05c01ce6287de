//! Judges members: by `--spare` and `--allow`, then by the file's rules, then by the table of
//! known processes. `--only` comes last, and turns what would be a leak into an allowed member.

use std::time::Duration;

use nostray::{Judgement, Member};
use nostray_engine::known::{DOCKER, KnownRules, TABLE};
use nostray_engine::model::{
    Attribution, Class, Classification, Classifier, Lookup, Patterns, Question,
};

use crate::config::Rule;

/// A ruling's number is a place in [`TABLE`], or beyond it a place in `rules`.
#[derive(Debug)]
pub struct Rulebook {
    /// `--spare` and `--allow`.
    pub excuses: Patterns,
    pub only: Patterns,
    pub rules: Vec<Rule>,
    pub uses_known: bool,
    pub settle: Duration,
    /// Set if the whole command is a test, or several; and the name, if it is one.
    pub in_test: Option<Option<String>>,
}

/// What a report says about the rule that a member fell under.
#[derive(Default)]
pub struct Explanation<'a> {
    pub known: Option<&'a str>,
    pub note: Option<&'a str>,
}

impl Rulebook {
    pub fn explain(&self, member: &Member) -> Explanation<'_> {
        let Some(number) = Attribution::of(member).rule.map(|number| number as usize) else {
            return Explanation::default();
        };
        let Some(known) = TABLE.get(number) else {
            let rule = self.rules.get(number - TABLE.len());
            return Explanation {
                known: None,
                note: rule.map(|rule| &*rule.reason),
            };
        };
        let needs_advice = match member.verdict {
            Judgement::Leak => true,
            // A container outlives its client whenever that is stopped.
            Judgement::Stopped => known.name == DOCKER,
            _ => false,
        };
        Explanation {
            known: Some(known.name),
            note: known.advice.filter(|_| needs_advice),
        }
    }

    fn by_rules(&self, argv: &[String], ask: Lookup<'_>) -> Option<Classification> {
        self.rules.first()?;
        let line = argv.join(" ");
        let mut rules = self.rules.iter().zip(TABLE.len() as u32..);
        let (rule, number) = rules.find(|(rule, _)| rule.matches(&line, ask))?;
        Some(Classification {
            class: rule.class,
            settle: rule.settle,
            rule: Some(number),
        })
    }
}

fn class_by(patterns: &Patterns, argv: &[String]) -> Class {
    match patterns.has_rules() {
        true => patterns.rule(argv, &mut |_| None).class,
        false => Class::Suspect,
    }
}

impl Classifier for Rulebook {
    fn has_rules(&self) -> bool {
        self.uses_known
            || !self.rules.is_empty()
            || self.excuses.has_rules()
            || self.only.has_rules()
    }

    fn rule(&self, argv: &[String], ask: Lookup<'_>) -> Classification {
        let ask: Lookup<'_> = &mut |question| match question {
            Question::Test => ask(question).or_else(|| self.in_test.clone().flatten()),
            _ => ask(question),
        };
        let asked = match class_by(&self.excuses, argv) {
            Class::Suspect => self.by_rules(argv, ask),
            class => Some(Classification::of(class)),
        };
        let known = KnownRules {
            settle: self.settle,
            is_all_tests: self.in_test.is_some(),
        };
        let mut classification = match self.uses_known {
            true => known.rule(asked, argv, ask),
            false => asked.unwrap_or_default(),
        };
        if classification.class == Class::Suspect {
            classification.class = class_by(&self.only, argv);
        }
        classification
    }
}
