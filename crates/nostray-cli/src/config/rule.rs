//! Parses and matches one `[[rule]]` table of the config file.

use std::time::Duration;

use nostray_engine::model::{Class, Lookup, Question};
use regex_lite::{Regex, RegexBuilder};

use crate::files::input::{Field, Table, plain};
use crate::output::console::cut;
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

/// The most memory, in bytes, for all the regular expressions of a file, and for one of them.
pub(super) const REGEX_BUDGET: usize = 100 << 20;
const LARGEST_REGEX: usize = 10 << 20;

#[derive(Debug)]
pub struct Rule {
    command: Option<Pattern>,
    test: Option<Pattern>,
    pub class: Class,
    pub is_shared: bool,
    pub settle: Option<Duration>,
    pub reason: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Leak,
    Allow,
    Spare,
    Janitor,
    Shared,
}

#[derive(Debug)]
enum Pattern {
    Text(String),
    Regex(Regex),
}

impl Rule {
    /// `budget` is what earlier rules have left of [`REGEX_BUDGET`].
    pub(super) fn parse(mut table: Table<'_>, budget: &mut usize) -> Result<Self, Failure> {
        table.check_keys(&KEYS, super::KEYS)?;
        let command = Pattern::parse(&mut table, "command", "command-regex", budget)?;
        let test = Pattern::parse(&mut table, "test", "test-regex", budget)?;
        if command.is_none() && test.is_none() {
            return Err(
                table.mistake("this rule needs 'command', 'command-regex', 'test' or 'test-regex'")
            );
        }
        let action = table.required("action")?.choice()?;
        let class = match action {
            Action::Leak | Action::Shared => Class::Suspect,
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
            is_shared: matches!(action, Action::Shared),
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
        budget: &mut usize,
    ) -> Result<Option<Self>, Failure> {
        let text = table.optional(text_key, Field::plain_text)?;
        let regex = table.optional(regex_key, |field| {
            if text.is_some() {
                return Err(field.mistake(format!("this rule has '{text_key}' too; keep one")));
            }
            let source = field.plain_text()?;
            compile(&source, budget)
                .map_err(|error| field.mistake(format!("{error}, in '{}'", cut(&source, 200))))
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

/// Compiles a regular expression, and takes the memory that it needs from `budget`.
fn compile(source: &str, budget: &mut usize) -> Result<Regex, String> {
    // regex-lite does not report an expression's size, so find the lowest limit under which it
    // compiles.
    let mut size = (source.len() * 32).clamp(512, LARGEST_REGEX);
    let regex = loop {
        match RegexBuilder::new(source).size_limit(size).build() {
            Ok(regex) => break regex,
            Err(error) if size == LARGEST_REGEX => return Err(error.to_string()),
            Err(_) => size = (size * 2).min(LARGEST_REGEX),
        }
    };
    // A search needs about as much again for each group, and the whole match counts as one.
    let needed = size.saturating_mul(1 + regex.captures_len());
    *budget = budget.checked_sub(needed).ok_or(
        "the regular expressions up to this one need too much memory; use smaller counts in {…}, and (?:…) for groups",
    )?;
    Ok(regex)
}
