//! One `[[rule]]`.

use std::time::Duration;

use nostray::engine::{Class, Lookup, Question};
use regex_lite::Regex;

use crate::input::{Field, Table, plain};
use crate::status::Failure;

const KEYS: [&str; 7] = [
    "command",
    "command-regex",
    "test",
    "test-regex",
    "action",
    "settle",
    "reason",
];

#[derive(Debug)]
pub struct Rule {
    command: Option<Pattern>,
    test: Option<Pattern>,
    pub class: Class,
    pub settle: Option<Duration>,
    pub reason: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Leak,
    Allow,
    Spare,
    Janitor,
}

#[derive(Debug)]
enum Pattern {
    Text(String),
    Regex(Regex),
}

impl Rule {
    pub(super) fn parse(mut table: Table<'_>) -> Result<Self, Failure> {
        table.check_keys(&KEYS, &super::KEYS)?;
        let command = Pattern::parse(&mut table, "command", "command-regex")?;
        let test = Pattern::parse(&mut table, "test", "test-regex")?;
        if command.is_none() && test.is_none() {
            return Err(
                table.mistake("this rule needs 'command', 'command-regex', 'test' or 'test-regex'")
            );
        }
        let class = match table.required("action")?.choice()? {
            Action::Leak => Class::Suspect,
            Action::Allow => Class::Allowed,
            Action::Spare => Class::Spared,
            Action::Janitor => Class::Janitor,
        };
        let settle = table.optional("settle", |field| match class {
            Class::Spared => Err(field.mistake("nothing waits for a spared process")),
            _ => field.duration(),
        })?;
        Ok(Self {
            command,
            test,
            class,
            settle,
            reason: table.required("reason")?.text()?,
        })
    }

    pub fn names_test(&self) -> bool {
        self.test.is_some()
    }

    /// `line` is empty where the command line cannot be read, and then matches no pattern.
    pub fn matches(&self, line: &str, ask: Lookup<'_>) -> bool {
        let fits_line = |pattern: &Pattern| !line.is_empty() && pattern.is_in(line);
        let fits_test =
            |pattern: &Pattern| ask(Question::Test).is_some_and(|name| pattern.is_in(&name));
        self.command.as_ref().is_none_or(fits_line) && self.test.as_ref().is_none_or(fits_test)
    }
}

impl Pattern {
    fn parse(
        table: &mut Table<'_>,
        text_key: &'static str,
        regex_key: &'static str,
    ) -> Result<Option<Self>, Failure> {
        let text = table.optional(text_key, Field::plain_text)?;
        let regex = table.optional(regex_key, |field| {
            if text.is_some() {
                return Err(field.mistake(format!("this rule has '{text_key}' too; keep one")));
            }
            let source = field.plain_text()?;
            Regex::new(&source).map_err(|error| field.mistake(format!("{error}, in '{source}'")))
        })?;
        Ok(text.map(Self::Text).or(regex.map(Self::Regex)))
    }

    fn is_in(&self, text: &str) -> bool {
        let text = &plain(text);
        match self {
            Self::Text(part) => text.contains(part),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}
