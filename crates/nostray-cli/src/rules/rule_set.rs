//! Adds the config file's rules to the engine's [`LeakRules`], and says which rule a member matched.

use nostray::{Judgement, Member};
use nostray_engine::known::{DOCKER, LeakRules, TABLE};
use nostray_engine::model::{Attribution, Class, Classification, Classifier, Lookup, Question};

use crate::config::Rule;
use crate::guards::background::is_started;
use crate::rules::severity::Reclaim;

/// The rule number in a classification is an index into [`TABLE`]. Numbers past the table's end
/// continue into `rules`.
#[derive(Debug)]
pub struct RuleSet {
    pub leak_rules: LeakRules,
    pub rules: Vec<Rule>,
    /// The guards that `nostray start` began are left running.
    pub spares_started: bool,
    /// The texts of `--shared`.
    pub shared: Vec<String>,
    /// Without it, a leak is stopped after its test only if it fails that test.
    pub reclaim: Option<Reclaim>,
    /// `Some` if the whole command consists of tests. The inner value is the name, if it is a
    /// single test.
    pub in_test: Option<Option<String>>,
}

/// What a report says about the rule that a member fell under.
#[derive(Default)]
pub struct Explanation<'a> {
    pub known: Option<&'a str>,
    /// The index of the config file's rule.
    pub rule: Option<usize>,
    pub note: Option<&'a str>,
}

impl RuleSet {
    pub fn explain(&self, member: &Member) -> Explanation<'_> {
        let Some(number) = Attribution::of(member).rule.map(|number| number as usize) else {
            return Explanation::default();
        };
        let Some(known) = TABLE.get(number) else {
            let index = number - TABLE.len();
            return Explanation {
                known: None,
                rule: Some(index),
                note: self.rules.get(index).map(|rule| &*rule.reason),
            };
        };
        let needs_advice = match member.verdict {
            Judgement::Leak => true,
            // Stopping a Docker client leaves its container running, so the advice applies then
            // too.
            Judgement::Stopped => known.name == DOCKER,
            _ => false,
        };
        Explanation {
            known: Some(known.name),
            rule: None,
            note: known.advice.filter(|_| needs_advice),
        }
    }

    fn by_rules(&self, argv: &[String], ask: Lookup<'_>) -> Option<Classification> {
        let line = argv.join(" ");
        let mut rules = self.rules.iter().zip(TABLE.len() as u32..);
        let (rule, number) = rules.find(|(rule, _)| rule.matches(&line, ask))?;
        Some(Classification {
            class: rule.class,
            settle: rule.settle,
            rule: Some(number),
            is_shared: rule.is_shared,
        })
    }
}

impl Classifier for RuleSet {
    fn has_rules(&self) -> bool {
        self.leak_rules.has_rules()
            || !self.rules.is_empty()
            || !self.shared.is_empty()
            || self.spares_started
    }

    fn rule(&self, argv: &[String], ask: Lookup<'_>) -> Classification {
        if self.spares_started && is_started(argv) {
            return Classification::of(Class::Spared);
        }
        let ask: Lookup<'_> = &mut |question| match question {
            Question::Test => ask(question).or_else(|| self.in_test.clone().flatten()),
            _ => ask(question),
        };
        let mut classification =
            (self.leak_rules).classify(argv, ask, |ask| self.by_rules(argv, ask));
        classification.is_shared |= self.shared.iter().any(|text| argv.join(" ").contains(text));
        classification
    }
}
