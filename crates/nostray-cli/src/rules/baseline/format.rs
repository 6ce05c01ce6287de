//! The baseline's file: TOML, sorted by test and command. An update keeps people's comments.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use toml_writer::ToTomlValue;

use super::Key;
use crate::files::input::{Field, Kind, Table};
use crate::status::Failure;

pub const KIND: Kind = Kind {
    name: "baseline",
    most_mebibytes: 16,
};

const PREAMBLE: &str = "\
# Known leaks, which nostray stops without failing the run.
# Add to it with --update-baseline, and drop fixed leaks with --prune-baseline.
";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    preamble: String,
    pub entries: BTreeMap<Key, Entry>,
    epilogue: String,
    has_crlf: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub count: usize,
    comments: String,
}

impl Contents {
    pub fn fresh() -> Self {
        Self {
            preamble: PREAMBLE.into(),
            ..Self::default()
        }
    }

    pub fn read(path: &Path) -> Result<Self, Failure> {
        let document = KIND.read(path, KIND.open(path)?)?;
        if document.text.trim().is_empty() {
            return Ok(Self::fresh());
        }
        let mut parts = document.parts().into_iter();
        let mut table = Table::parse_part(&document, parts.next().unwrap_or_default())?;
        let version = table.check_version()?;
        table.check_keys(&["version", "leak"], &[])?;
        let version =
            version.ok_or_else(|| table.mistake("a baseline starts with `version = 1`"))?;
        let mut comments = Comments {
            text: &document.text,
            at: 0,
        };
        let mut contents = Self {
            preamble: comments.through(vec![version]),
            has_crlf: document.has_crlf,
            ..Self::default()
        };
        contents.add(table, &mut comments)?;
        for part in parts {
            let table = Table::parse_part(&document, part)?;
            table.check_keys(&["leak"], &[])?;
            contents.add(table, &mut comments)?;
        }
        contents.epilogue = comments.up_to(document.text.len());
        Ok(contents)
    }

    fn add(&mut self, mut table: Table<'_>, comments: &mut Comments<'_>) -> Result<(), Failure> {
        for mut leak in table.tables("leak")? {
            leak.check_keys(&["test", "command", "count"], &["version"])?;
            let (test, command) = (leak.take("test"), leak.required("command")?);
            let count = leak.take("count");
            let key = Key {
                test: test.as_ref().map(Field::plain_text).transpose()?,
                command: command.plain_text()?,
            };
            // A merge of two branches can leave an entry twice.
            let entry = self.entries.entry(key).or_default();
            entry.count = entry.count.max(count.as_ref().map_or(Ok(1), Field::count)?);
            let values = [test, Some(command), count].into_iter().flatten();
            entry.comments += &comments.through(values.map(|field| field.span).collect());
        }
        Ok(())
    }

    pub fn to_text(&self) -> String {
        let mut text = format!("{}version = 1\n", self.preamble);
        for (key, Entry { count, comments }) in &self.entries {
            let _ = writeln!(text, "\n{comments}[[leak]]");
            if let Some(test) = &key.test {
                let _ = writeln!(text, "test = {}", test.to_toml_value());
            }
            let command = key.command.to_toml_value();
            let _ = writeln!(text, "command = {command}\ncount = {count}");
        }
        if !self.epilogue.is_empty() {
            let _ = write!(text, "\n{}", self.epilogue);
        }
        match self.has_crlf {
            true => text.replace('\n', "\r\n"),
            false => text,
        }
    }
}

/// Collects the comments of a file. All its keys are known to be plain words, so any `#` outside a
/// value starts a comment.
struct Comments<'a> {
    text: &'a str,
    at: usize,
}

impl Comments<'_> {
    /// The comments before and between these values, and on the line of the last.
    fn through(&mut self, mut values: Vec<Range<usize>>) -> String {
        values.sort_by_key(|value| value.start);
        let mut found = String::new();
        for value in values {
            found += &self.up_to(value.start);
            self.at = self.at.max(value.end);
        }
        let rest = &self.text[self.at..];
        if rest.trim_start_matches([' ', '\t']).starts_with('#') {
            found += &self.up_to(self.at + rest.find('\n').unwrap_or(rest.len()));
        }
        found
    }

    fn up_to(&mut self, end: usize) -> String {
        let lines = self.text.get(self.at..end).unwrap_or_default().lines();
        self.at = self.at.max(end);
        let comments = lines.filter_map(|line| Some(&line[line.find('#')?..]));
        comments.flat_map(|comment| [comment, "\n"]).collect()
    }
}
