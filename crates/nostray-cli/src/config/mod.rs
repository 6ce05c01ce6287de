//! `nostray.toml`: where it is found, whether it is trusted, and what it sets.

pub mod env;
mod rule;
mod stopping;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::PathBufValueParser;
use clap::{Args, FromArgMatches};
use nostray::Signal;
use nostray_engine::text::parse_size;
pub use rule::Rule;
pub use stopping::{Order, parse_count, parse_signal};

use crate::config::env::{Trimmed, switch, unless_empty};
use crate::files::input::{Document, Field, Kind, Table};
use crate::os;
use crate::rules::severity::{Reaction, Reclaim};
use crate::status::Failure;

const FILE_NAME: &str = "nostray.toml";

const KIND: Kind = Kind {
    name: "configuration",
    most_mebibytes: 1,
};

const KEYS: &[&str] = &[
    "version",
    "settle",
    "grace",
    "confirm-within",
    "timeout",
    "test-timeout",
    "idle-timeout",
    "max-memory",
    "max-processes",
    "dump",
    "eof-wait",
    "signal",
    "stop-order",
    "on-leak",
    "reclaim",
    "zombies",
    "known",
    "require-guard",
    "github",
    "baseline",
    "rule",
];

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Configuration")]
pub struct ConfigOptions {
    /// Read settings from this file [default: the nearest nostray.toml in the repository]
    #[arg(long, value_name = "FILE", env = unless_empty("NOSTRAY_CONFIG"), value_parser = Trimmed(PathBufValueParser::new()), value_hint = clap::ValueHint::AnyPath)]
    config: Option<PathBuf>,

    /// Read no nostray.toml, whatever else names one
    #[arg(long)]
    no_config: bool,

    /// Read the file even if another user could have written it
    #[arg(long, env = "NOSTRAY_TRUST_CONFIG", value_parser = switch())]
    trust_config: bool,
}

#[derive(Debug, Default)]
pub struct Config {
    /// The file that this came from.
    pub path: Option<PathBuf>,
    pub settle: Option<Duration>,
    pub grace: Option<Duration>,
    pub confirm_within: Option<Duration>,
    pub timeout: Option<Duration>,
    pub test_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_memory: Option<u64>,
    pub max_processes: Option<u64>,
    pub dump: Option<bool>,
    pub eof_wait: Option<Duration>,
    pub signal: Option<Signal>,
    pub stop_order: Option<Order>,
    pub on_leak: Option<Reaction>,
    pub reclaim: Option<Reclaim>,
    pub zombies: Option<Reaction>,
    pub known: Option<bool>,
    pub require_guard: Option<bool>,
    pub github: Option<bool>,
    pub baseline: Option<PathBuf>,
    pub rules: Vec<Rule>,
}

impl ConfigOptions {
    /// Reads only the environment variables, for a subcommand that lacks these flags.
    pub fn from_environment() -> Self {
        let matches = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        Self::from_arg_matches(&matches).unwrap_or_default()
    }

    pub fn load(self) -> Result<Config, Failure> {
        let path = (!self.no_config).then(|| self.config.or_else(find));
        let Some(path) = path.flatten() else {
            return Ok(Config::default());
        };
        let file = KIND.open(&path)?;
        if !self.trust_config {
            let writer = os::other_writer(&path, &file);
            if let Some(cause) = writer.map_err(|error| KIND.unreadable(&path, error))? {
                return Err(Failure::new(format!(
                    "refusing '{}', which another user could have written: {cause}; \
                     --trust-config reads it anyway, and --no-config ignores it; in a container \
                     with your own checkout mounted, set NOSTRAY_TRUST_CONFIG=1 \
                     (docker run -e NOSTRAY_TRUST_CONFIG=1)",
                    path.display()
                )));
            }
        }
        parse(&KIND.read(&path, file)?, &path)
    }
}

fn find() -> Option<PathBuf> {
    for folder in std::env::current_dir().ok()?.ancestors() {
        let path = folder.join(FILE_NAME);
        // A broken link counts as found, so that it is reported and not skipped.
        if path.symlink_metadata().is_ok() {
            return Some(path);
        }
        if folder.join(".git").symlink_metadata().is_ok() {
            break;
        }
    }
    None
}

fn parse(document: &Document, path: &Path) -> Result<Config, Failure> {
    let folder = path.parent().unwrap_or(path);
    let mut table = Table::parse(document)?;
    table.check_version()?;
    table.check_keys(KEYS, &[])?;
    let baseline = table.optional("baseline", Field::text)?;
    let mut budget = rule::REGEX_BUDGET;
    Ok(Config {
        path: Some(path.into()),
        settle: table.optional("settle", Field::duration)?,
        grace: table.optional("grace", Field::duration)?,
        confirm_within: table.optional("confirm-within", Field::duration)?,
        timeout: table.optional("timeout", Field::duration)?,
        eof_wait: table.optional("eof-wait", Field::duration)?,
        signal: table.optional("signal", |field| {
            parse_signal(&field.text()?).map_err(|cause| field.mistake(cause))
        })?,
        stop_order: table.optional("stop-order", Field::choice)?,
        test_timeout: table.optional("test-timeout", Field::duration)?,
        idle_timeout: table.optional("idle-timeout", Field::duration)?,
        max_memory: table.optional("max-memory", |field| {
            field.quantity("a size such as \"512M\"", parse_size)
        })?,
        max_processes: table.optional("max-processes", |field| {
            field.quantity("a whole number", parse_count)
        })?,
        dump: table.optional("dump", Field::flag)?,
        on_leak: table.optional("on-leak", Field::choice)?,
        reclaim: table.optional("reclaim", Field::choice)?,
        zombies: table.optional("zombies", Field::choice)?,
        known: table.optional("known", Field::flag)?,
        require_guard: table.optional("require-guard", Field::flag)?,
        github: table.optional("github", Field::flag)?,
        baseline: baseline.map(|path| folder.join(path)),
        rules: Result::from_iter(
            table
                .tables("rule")?
                .into_iter()
                .map(|rule| Rule::parse(rule, &mut budget)),
        )?,
    })
}
