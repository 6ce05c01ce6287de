//! The options that decide how a run is guarded and judged.

use std::time::Duration;

use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser};
use nostray::engine::{Patterns, Windows};
use nostray::parse_duration;

use crate::rulebook::Rulebook;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Reaction {
    Fail,
    Warn,
    Ignore,
}

#[derive(Args, Debug)]
pub struct GuardOptions {
    /// How long members may take to exit unaided once the command has [default: 500ms]
    #[arg(long, value_name = "D", env = "NOSTRAY_SETTLE", value_parser = parse_duration, allow_hyphen_values = true)]
    settle: Option<Duration>,

    /// How long between SIGTERM and SIGKILL [default: 2s]
    #[arg(long, value_name = "D", env = "NOSTRAY_GRACE", value_parser = parse_duration, allow_hyphen_values = true)]
    grace: Option<Duration>,

    /// How long after SIGKILL until survivors are named [default: 5s]
    #[arg(long, value_name = "D", env = "NOSTRAY_CONFIRM_WITHIN", value_parser = parse_duration, allow_hyphen_values = true)]
    confirm_within: Option<Duration>,

    /// Stop the whole tree after this long; 0 is never
    #[arg(long, value_name = "D", env = "NOSTRAY_TIMEOUT", value_parser = parse_duration, allow_hyphen_values = true)]
    timeout: Option<Duration>,

    /// What a leak does to a passing run; it is stopped in any case [default: fail]
    #[arg(long, value_name = "WHAT", env = "NOSTRAY_ON_LEAK")]
    on_leak: Option<Reaction>,

    /// Only members whose command line contains TEXT are leaks
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    only: Vec<String>,

    /// Members whose command line contains TEXT are stopped at once, and are no leaks
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    allow: Vec<String>,

    /// Members whose command line contains TEXT are left running, with their descendants
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    spare: Vec<String>,

    /// What a child that was never waited for does to a passing run [default: ignore]
    #[arg(long, value_name = "WHAT")]
    zombies: Option<Reaction>,

    /// Treat build daemons and other known processes like any other
    #[arg(long)]
    no_known: bool,
}

/// The options with their defaults filled in.
#[derive(Debug)]
pub struct Settings {
    pub windows: Windows,
    pub on_leak: Reaction,
    pub zombies: Reaction,
    pub rulebook: Rulebook,
}

impl GuardOptions {
    pub fn resolve(self) -> Settings {
        let defaults = Windows::default();
        Settings {
            windows: Windows {
                settle: self.settle.unwrap_or(defaults.settle),
                grace: self.grace.unwrap_or(defaults.grace),
                confirm_within: self.confirm_within.unwrap_or(defaults.confirm_within),
                timeout: self.timeout.filter(|timeout| !timeout.is_zero()),
            },
            on_leak: self.on_leak.unwrap_or(Reaction::Fail),
            zombies: self.zombies.unwrap_or(Reaction::Ignore),
            rulebook: Rulebook {
                patterns: Patterns {
                    only: self.only,
                    allow: self.allow,
                    spare: self.spare,
                },
                uses_known: !self.no_known,
                settle: self.settle.unwrap_or(defaults.settle),
            },
        }
    }
}
