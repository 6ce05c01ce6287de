//! The classes that decide how a stop treats each member, and the rules that assign them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Member, Process};

/// A process this young may not have run its last exec, so its command line may still be its
/// parent's, or a wrapper's.
pub const NEWBORN: Duration = Duration::from_millis(50);

/// The longest that a stop waits for members that are starting, at each of two points: before its
/// first signal, and before it leaves anybody running.
pub const START_UP: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    /// A leak, if it outlasts the settle.
    #[default]
    Suspect,
    /// Expected: stopped without waiting, and not blamed.
    Allowed,
    /// Left running, with its descendants.
    Spared,
    /// Cleans up after the others and then exits: stopped last, and never blamed.
    Janitor,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classification {
    pub class: Class,
    /// Replaces the run's settle for this member.
    pub settle: Option<Duration>,
    /// The classifier's number for the rule that matched. It is copied to the member's attribution.
    pub rule: Option<u32>,
    /// The member belongs to the run, so the end of a scope passes it over.
    pub is_shared: bool,
}

impl Classification {
    pub fn of(class: Class) -> Self {
        Self {
            class,
            ..Self::default()
        }
    }
}

/// What a classifier may ask about a member, besides its command line.
#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// The test that it belongs to.
    Test,
    /// The system's short name for it.
    Name,
    /// This variable of its environment. There is no answer where that cannot be read.
    Variable(&'a str),
}

/// Answers a question about a member, which may take a few system calls.
pub type Lookup<'a> = &'a mut dyn FnMut(Question<'_>) -> Option<String>;

pub trait Classifier {
    /// False if every member is a suspect, so that no command line has to be read.
    fn has_rules(&self) -> bool;

    /// `argv` is empty where it cannot be read.
    fn rule(&self, argv: &[String], ask: Lookup<'_>) -> Classification;

    /// Of the members that have outlived a scope, those that are to run on until the run ends.
    fn to_leave_running(&self, _found: &[Member]) -> Vec<Process> {
        Vec::new()
    }
}

/// Texts to look for in a command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Patterns {
    pub only: Vec<String>,
    pub allow: Vec<String>,
    pub spare: Vec<String>,
}

impl Classifier for Patterns {
    fn has_rules(&self) -> bool {
        !(self.only.is_empty() && self.allow.is_empty() && self.spare.is_empty())
    }

    fn rule(&self, argv: &[String], _: Lookup<'_>) -> Classification {
        let line = argv.join(" ");
        let matches = |texts: &[String]| texts.iter().any(|text| line.contains(text));
        // A command line that cannot be read may well have the marker.
        let lacks_marker = !self.only.is_empty() && !argv.is_empty() && !matches(&self.only);
        Classification::of(if matches(&self.spare) {
            Class::Spared
        } else if matches(&self.allow) || lacks_marker {
            Class::Allowed
        } else {
            Class::Suspect
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_text_is_a_rule() {
        assert!(!Patterns::default().has_rules());
        for list in 0..3 {
            let mut patterns = Patterns::default();
            [&mut patterns.only, &mut patterns.allow, &mut patterns.spare][list].push("x".into());
            assert!(patterns.has_rules());
        }
    }

    #[test]
    fn spare_outranks_allow_which_outranks_only() {
        let texts = |texts: &[&str]| {
            texts
                .iter()
                .map(|&text| text.into())
                .collect::<Vec<String>>()
        };
        let patterns = Patterns {
            only: texts(&["p 5"]),
            allow: texts(&["52", "53"]),
            spare: texts(&["53"]),
        };
        let class = |argv: &[&str]| patterns.rule(&texts(argv), &mut |_| None).class;
        assert_eq!(class(&["sleep", "51"]), Class::Suspect);
        assert_eq!(class(&["sleep", "52"]), Class::Allowed);
        assert_eq!(class(&["sleep", "53"]), Class::Spared);
        assert_eq!(class(&["cat"]), Class::Allowed);
        assert_eq!(class(&[]), Class::Suspect);
    }
}
