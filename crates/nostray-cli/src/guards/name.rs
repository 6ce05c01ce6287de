//! A guard's name, which belongs to a user and a project.

use std::fmt;
use std::io;
use std::str::FromStr;

use super::record::{Record, State};

const LONGEST: usize = 64;

/// How alike two names must be for one to be suggested for the other, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.7;

#[derive(Clone, Debug)]
pub struct Name(String);

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
        if text.is_empty() || text.len() > LONGEST || !text.chars().all(is_allowed) {
            Err(format!(
                "a name has 1 to {LONGEST} of the characters A-Z, a-z, 0-9, '-', '_' and '.'"
            ))
        } else if text.starts_with(['-', '.']) {
            Err("a name cannot begin with '-' or '.'".into())
        } else if text.bytes().all(|byte| byte.is_ascii_digit()) {
            Err("a number would be taken for a pid, and cannot be a name".into())
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Name {
    /// The guard that has this name in the project, or else the last one that had it.
    pub fn holder<'a>(&self, records: &'a [Record], project: &str) -> Option<&'a Record> {
        let named = records
            .iter()
            .filter(|it| self.is_of(it) && is_in(it, project));
        named.max_by_key(|it| (it.state() == State::Running, it.began))
    }

    /// Says that no guard has this name, and which one may have been meant.
    pub fn unknown(&self, records: &[Record], project: &str) -> String {
        let likeness = |name: &str| {
            let (typed, name) = (self.0.to_lowercase(), name.to_lowercase());
            // The first measure finds nothing in common between short names with swapped letters.
            let is_one_slip = strsim::damerau_levenshtein(&typed, &name) == 1 && name.len() > 2;
            strsim::jaro_winkler(&typed, &name).max(if is_one_slip { LEAST_LIKENESS } else { 0.0 })
        };
        let nearest = (names_in(records, project).into_iter())
            .filter(|name| likeness(name) >= LEAST_LIKENESS)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let elsewhere = (records.iter()).rfind(|it| self.is_of(it) && it.state() == State::Running);
        let hint = match (elsewhere, nearest) {
            (Some(other), _) => format!(
                "one in {} has that name, and pid {}",
                other.project.as_deref().unwrap_or_default(),
                other.guard.pid()
            ),
            (None, Some(nearest)) => format!("did you mean '{nearest}'?"),
            (None, None) => "`nostray ps` lists the guards".into(),
        };
        format!("no guard is named '{self}' in {project}; {hint}")
    }

    pub fn taken_by(&self, holder: &Record) -> String {
        format!(
            "the name '{self}' is taken by the guard with pid {}; \
             `nostray stop {self}` or `nostray start --replace` ends that",
            holder.guard.pid()
        )
    }

    fn is_of(&self, record: &Record) -> bool {
        record.name.as_ref() == Some(&self.0)
    }
}

fn is_in(record: &Record, project: &str) -> bool {
    record.project.as_deref() == Some(project)
}

/// In order, and each once. A shell gets these as completions, so only valid names are returned.
pub fn names_in<'a>(records: &'a [Record], project: &str) -> Vec<&'a str> {
    let local = records.iter().filter(|record| is_in(record, project));
    let mut names = Vec::from_iter(local.filter_map(|record| record.name.as_deref()));
    names.retain(|name| name.parse::<Name>().is_ok());
    names.sort_unstable();
    names.dedup();
    names
}

/// The nearest folder with `.git` in it, or else the working folder.
pub fn current_project() -> io::Result<String> {
    let here = std::env::current_dir().map_err(|error| {
        io::Error::other(format!(
            "cannot find the working folder, which a name belongs to: {error}"
        ))
    })?;
    let mut above = here.ancestors();
    let top = above.find(|folder| folder.join(".git").symlink_metadata().is_ok());
    Ok(crate::os::folder_name(top.unwrap_or(&here)))
}
