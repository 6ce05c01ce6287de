//! The baseline: leaks that a team knows of, which are stopped without failing the run.

mod format;
mod key;
mod update;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use clap::builder::PathBufValueParser;
use format::Contents;
use key::{Key, Normaliser};
use nostray::{Judgement, Process};

use crate::config::env::{Trimmed, switch, unless_empty};
use crate::files::{Destination, Format, InUse};
use crate::output::console::{FAINT, Lines, PLAIN, WARNING, count};
use crate::report::formats::text::some_of;
use crate::report::{ProcessEntry, Report};
use crate::status::Failure;

#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Baseline")]
pub struct BaselineOptions {
    /// Fail only on leaks that this file does not list
    #[arg(long, value_name = "FILE", env = unless_empty("NOSTRAY_BASELINE"), value_parser = Trimmed(PathBufValueParser::new()), value_hint = clap::ValueHint::AnyPath)]
    baseline: Option<PathBuf>,

    /// Add the leaks that are found to the baseline
    #[arg(long, env = "NOSTRAY_UPDATE_BASELINE", value_parser = switch())]
    update_baseline: bool,

    /// Remove the entries that were not seen, if the run could have seen them all
    #[arg(long)]
    prune_baseline: bool,

    /// Use no baseline, whatever else names one
    #[arg(long)]
    no_baseline: bool,
}

pub struct Baseline {
    path: PathBuf,
    /// The file as it was before the run.
    contents: Contents,
    adds: bool,
    prunes: bool,
    /// `Some` if the file may be changed.
    destination: Option<Destination>,
}

/// How many leaks of each kind one run had.
#[derive(Clone, Default)]
pub struct Seen(BTreeMap<Key, usize>);

impl Seen {
    /// Keeps the larger count and not the sum, since running a test twice does not make it leak
    /// more.
    pub fn merge(&mut self, other: Self) {
        for (key, times) in other.0 {
            let most = self.0.entry(key).or_default();
            *most = times.max(*most);
        }
    }

    fn times(&self, key: &Key) -> usize {
        self.0.get(key).copied().unwrap_or(0)
    }
}

impl BaselineOptions {
    pub fn load(
        self,
        configured: Option<PathBuf>,
        in_use: &mut InUse,
    ) -> Result<Option<Baseline>, Failure> {
        let changes = self.update_baseline || self.prune_baseline;
        let path = match self.baseline.or(configured) {
            _ if self.no_baseline => return Ok(None),
            Some(path) => path,
            None if changes => {
                return Err(Failure::new(
                    "there is no baseline to change: name one with --baseline FILE or in nostray.toml",
                ));
            }
            None => return Ok(None),
        };
        let _lock = update::lock_contents(&path, false);
        let contents = match read(&path)? {
            Some(contents) => contents,
            None if self.update_baseline => Contents::fresh(),
            None => {
                let cause = "there is no such file; --update-baseline makes it";
                return Err(format::KIND.unreadable(&path, cause));
            }
        };
        let destination =
            changes.then(|| Destination::prepare(path.clone(), Format::Baseline, in_use));
        in_use.add(&path, InUse::OTHER_OPTION);
        Ok(Some(Baseline {
            destination: destination.transpose()?,
            path,
            contents,
            adds: self.update_baseline,
            prunes: self.prune_baseline,
        }))
    }
}

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<Contents>, Failure> {
    match path.try_exists() {
        Ok(false) => Ok(None),
        _ => Contents::read(path).map(Some),
    }
}

impl Baseline {
    /// Marks leaks as baselined, up to each entry's count. `seen` counts the leaks that were found
    /// earlier in the run.
    pub fn mark_listed(&self, report: &mut Report, seen: &mut Seen) {
        // A long run can use a pid twice.
        let identity = |process: &ProcessEntry| (process.pid, process.age_ms);
        let (mut normaliser, mut listed) = (None, HashSet::new());
        for leak in report.subtrees(|process| process.verdict == Judgement::Leak) {
            let key = self.key_for(
                leak.top,
                normaliser.get_or_insert_with(Normaliser::new),
                seen,
            );
            let allowed = self.allowed(&key);
            let times = seen.0.entry(key).or_default();
            *times += 1;
            if self.adds || *times <= allowed {
                listed.extend(leak.all().map(identity));
            }
        }
        for process in &mut report.processes {
            process.baselined = listed.contains(&identity(process));
        }
    }

    /// The entry that a leak counts against. An older file may list it with a secret that is masked today.
    fn key_for(&self, leak: &ProcessEntry, normaliser: &Normaliser, seen: &Seen) -> Key {
        let key = normaliser.key(leak);
        let is_below_count = |key: &&Key| seen.times(key) < self.allowed(key);
        if is_below_count(&&key) {
            return key;
        }
        // A saved report no longer has the secret, so compare its leaks with the masked form of
        // each entry.
        let first = normaliser.first_key(leak);
        let entries = self.contents.entries.keys();
        let older =
            entries.filter(|entry| key.command.contains("***") && entry.is_unmasked_form_of(&key));
        let found = [&first]
            .into_iter()
            .chain(older)
            .find(is_below_count)
            .cloned();
        found.unwrap_or(key)
    }

    fn allowed(&self, key: &Key) -> usize {
        let entry = self.contents.entries.get(key);
        entry.map_or(0, |entry| entry.count)
    }

    /// Says how the run differs from the baseline, and changes the file if that was asked for. Only
    /// a run that saw everything (`why_incomplete` is `None`) shows that a leak is gone.
    pub fn compare_and_update(
        &self,
        seen: &Seen,
        why_incomplete: Option<&str>,
        lines: &mut Lines,
    ) -> Result<(), Failure> {
        let stale = if why_incomplete.is_none() {
            self.stale(seen)
        } else {
            Vec::new()
        };
        for (key, &times) in seen.0.iter().filter(|_| !self.adds) {
            let allowed = self.allowed(key);
            if (1..times).contains(&allowed) {
                lines.push(
                    PLAIN,
                    format!("the baseline has {allowed} of {key}, but {times} were found"),
                );
            }
        }
        if let Some(cause) = why_incomplete.filter(|_| self.prunes) {
            lines.push(
                WARNING,
                format!("the baseline was not pruned, since {cause}"),
            );
        } else if !self.prunes && !stale.is_empty() {
            let name = |key: &&Key| match seen.times(key) {
                0 => key.to_string(),
                times => format!("{key} ({times} of {})", self.allowed(key)),
            };
            lines.push(
                FAINT,
                format!(
                    "{} not seen: {}; --prune-baseline removes what is fixed",
                    count(stale.len(), "baseline entry was", "baseline entries were"),
                    some_of(stale.iter().map(name))
                ),
            );
        }
        let Some(destination) = &self.destination else {
            return Ok(());
        };
        let grown = seen.0.iter().filter(|_| self.adds);
        let shrunk = stale.into_iter().filter(|_| self.prunes);
        let change = update::Change {
            raise: grown.map(|(key, &times)| (key, times)).collect(),
            lower: shrunk.map(|key| (key, seen.times(key))).collect(),
        };
        if let Some(done) = change.apply(destination)? {
            lines.push(PLAIN, format!("{done} in '{}'", self.path.display()));
        }
        Ok(())
    }

    /// The entries that allow more leaks than the run had. A guard around a single test cannot see
    /// other tests' leaks, so it considers only that test's entries.
    fn stale(&self, seen: &Seen) -> Vec<&Key> {
        let keys = self.contents.entries.keys();
        let mut stale = Vec::from_iter(keys.filter(|key| seen.times(key) < self.allowed(key)));
        // A leak whose test is unknown could belong to any entry with the same command.
        stale.retain(|key| {
            let unnamed = Key {
                test: None,
                command: key.command.clone(),
            };
            seen.times(&unnamed) <= self.allowed(&unnamed)
        });
        if let Some(ours) = stale.first().and_then(|_| own_test()) {
            stale.retain(|key| key.test.as_ref() == Some(&ours));
        }
        stale
    }
}

fn own_test() -> Option<String> {
    let test = Process::current().and_then(|us| us.describe()).ok()?.test?;
    Some(Normaliser::new().test(&test))
}
