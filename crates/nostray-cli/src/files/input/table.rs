//! Reads TOML tables. Every error gives its line, and suggests what was probably meant.

use std::fmt::Display;
use std::ops::Range;
use std::time::Duration;

use clap::ValueEnum;
use toml::de::{DeTable, DeValue};

use super::Document;
use super::spelling::{plain, plain_form};
use crate::output::console::cut;
use crate::status::Failure;

const SHOWN_WIDTH: usize = 60;

pub struct Table<'a> {
    document: &'a Document,
    /// Where the parsed part begins in the document. The parser's spans count from there.
    offset: usize,
    start: usize,
    entries: DeTable<'a>,
}

pub struct Field<'a> {
    document: &'a Document,
    key: &'static str,
    /// Its place in the document.
    pub span: Range<usize>,
    value: DeValue<'a>,
}

impl<'a> Table<'a> {
    pub fn parse(document: &'a Document) -> Result<Self, Failure> {
        Self::parse_part(document, 0..document.text.len())
    }

    pub fn parse_part(document: &'a Document, part: Range<usize>) -> Result<Self, Failure> {
        document.check_cost(part.clone())?;
        let offset = part.start;
        let entries = DeTable::parse(&document.text[part]).map_err(|error| {
            let at = offset + error.span().map_or(0, |span| span.start);
            let (before, after) = document.text.split_at_checked(at).unwrap_or_default();
            let start = before.rsplit('\n').next().unwrap_or_default();
            let line = format!("{start}{}", after.lines().next().unwrap_or_default());
            let disguise = line.chars().find_map(|it| Some((it, plain_form(it)?)));
            let hint = disguise
                .map(|(it, plain)| format!(" (U+{:04X} there is not {plain:?})", u32::from(it)));
            let (line, hint) = (cut(line.trim(), SHOWN_WIDTH), hint.unwrap_or_default());
            document.mistake(at, format!("{}, in: {line}{hint}", error.message()))
        })?;
        Ok(Self {
            document,
            offset,
            start: offset,
            entries: entries.into_inner(),
        })
    }

    pub fn mistake(&self, what: impl Display) -> Failure {
        self.document.mistake(self.start, what)
    }

    /// Refuses the first key that is not `valid`. `outer` has the keys of the top of the file.
    pub fn check_keys(&self, valid: &[&str], outer: &[&str]) -> Result<(), Failure> {
        let keys = self.entries.keys();
        let unknown = keys.filter(|key| !valid.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else {
            return Ok(());
        };
        let name = cut(key.get_ref(), SHOWN_WIDTH);
        let what = if outer.contains(&&*name) {
            format!("'{name}' belongs at the top of the file, above the first table")
        } else {
            let nearest = nearest(&name, valid);
            format!("unknown key '{name}'; the nearest valid key is '{nearest}'")
        };
        Err(self.document.mistake(self.offset + key.span().start, what))
    }

    /// Refuses any `version` but 1. Call this before checking the keys, since another version may
    /// have other keys.
    pub fn check_version(&mut self) -> Result<Option<Range<usize>>, Failure> {
        let Some(field) = self.take("version") else {
            return Ok(None);
        };
        match field.count()? {
            1 => Ok(Some(field.span)),
            other => Err(field.mistake(format!("this nostray reads version 1, not {other}"))),
        }
    }

    pub fn take(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.entries.remove(key).map(|value| Field {
            document: self.document,
            key,
            span: self.offset + value.span().start..self.offset + value.span().end,
            value: value.into_inner(),
        })
    }

    pub fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&Field<'a>) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        self.take(key).as_ref().map(read).transpose()
    }

    pub fn required(&mut self, key: &'static str) -> Result<Field<'a>, Failure> {
        self.take(key)
            .ok_or_else(|| self.mistake(format!("this entry has no '{key}'")))
    }

    /// The `[[key]]` tables, in order.
    pub fn tables(&mut self, key: &'static str) -> Result<Vec<Self>, Failure> {
        let Some(field) = self.take(key) else {
            return Ok(Vec::new());
        };
        let (document, offset) = (self.document, self.offset);
        let misshapen = |at| document.mistake(at, format!("start each entry with [[{key}]]"));
        let DeValue::Array(items) = field.value else {
            return Err(misshapen(field.span.start));
        };
        let tables =
            items.into_iter().map(
                |item| match (offset + item.span().start, item.into_inner()) {
                    (start, DeValue::Table(entries)) => Ok(Self {
                        document,
                        offset,
                        start,
                        entries,
                    }),
                    (start, _) => Err(misshapen(start)),
                },
            );
        tables.collect()
    }
}

impl Field<'_> {
    pub fn mistake(&self, what: impl Display) -> Failure {
        self.document
            .mistake(self.span.start, format!("{}: {what}", self.key))
    }

    fn expected(&self, what: &str) -> Failure {
        let written = self.document.text.get(self.span.clone());
        let written = cut(written.unwrap_or_default(), SHOWN_WIDTH);
        self.mistake(format!("expected {what}, found {written}"))
    }

    /// Refuses an empty text, since an empty pattern would match everything.
    pub fn text(&self) -> Result<String, Failure> {
        let text = self.value.as_str().filter(|text| !text.trim().is_empty());
        text.map(String::from)
            .ok_or_else(|| self.expected("some text in quotes"))
    }

    /// Text to be compared with [`plain`] text.
    pub fn plain_text(&self) -> Result<String, Failure> {
        Ok(plain(&self.text()?).into())
    }

    pub fn flag(&self) -> Result<bool, Failure> {
        self.value
            .as_bool()
            .ok_or_else(|| self.expected("true or false, without quotes"))
    }

    pub fn count(&self) -> Result<usize, Failure> {
        let number = self.value.as_integer();
        let count = number.and_then(|it| usize::from_str_radix(it.as_str(), it.radix()).ok());
        count
            .filter(|&count| count > 0)
            .ok_or_else(|| self.expected("a whole number from 1 up"))
    }

    pub fn duration(&self) -> Result<Duration, Failure> {
        self.quantity("a duration such as \"500ms\"", nostray::parse_duration)
    }

    /// Reads a value that may be written as a number or as text.
    pub fn quantity<T, E: std::fmt::Display>(
        &self,
        expected: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T, Failure> {
        let text = match &self.value {
            DeValue::String(text) => text,
            DeValue::Integer(number) if number.radix() == 10 => number.as_str(),
            DeValue::Float(number) => number.as_str(),
            _ => return Err(self.expected(expected)),
        };
        parse(text).map_err(|error| self.mistake(error))
    }

    pub fn choice<T: ValueEnum>(&self) -> Result<T, Failure> {
        let chosen = self.value.as_str();
        chosen
            .and_then(|text| T::from_str(text, true).ok())
            .ok_or_else(|| {
                let values = T::value_variants().iter().filter_map(T::to_possible_value);
                let names = Vec::from_iter(values.map(|value| format!("\"{}\"", value.get_name())));
                self.expected(&format!("one of {}", names.join(", ")))
            })
    }
}

fn nearest<'a>(name: &str, valid: &[&'a str]) -> &'a str {
    let name = name.to_lowercase().replace('_', "-");
    let likeness = |key: &str| strsim::jaro_winkler(&name, key);
    let keys = valid.iter().copied();
    keys.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default()
}
