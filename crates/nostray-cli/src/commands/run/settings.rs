//! The options that decide how a run is guarded. Flags beat the environment, which beats the file.
//!
//! `run`, `contain`, `blame` and `stop` share these declarations. To take the flags without their `NOSTRAY_*`
//! variables, a subcommand adds `#[command(mut_args = env::without_variable)]`.

use std::time::Duration;

use clap::Args;
use clap::builder::{EnumValueParser, NonEmptyStringValueParser};
use nostray::parse_duration;
use nostray_engine::known::{KnownRules, LeakRules};
use nostray_engine::model::{Patterns, Timeouts};

use crate::config::Config;
use crate::config::env::{Trimmed, switch, unless_empty};
use crate::guards::Waits;
use crate::rules::rule_set::RuleSet;
use crate::rules::severity::Reclaim;

#[derive(Args, Debug, Default)]
pub struct GuardOptions {
    #[command(flatten)]
    tree: TreeOptions,

    /// Stop build daemons too, such as sccache and Gradle's, and give no known program special treatment
    #[arg(long, env = "NOSTRAY_NO_KNOWN", value_parser = switch())]
    no_known: bool,

    /// Processes whose command line contains TEXT may serve later tests, and are checked when the run ends
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    shared: Vec<String>,

    /// When to stop what a test leaves [default: after-test if it fails the test, else after-run]
    #[arg(long, value_name = "WHEN", env = unless_empty("NOSTRAY_RECLAIM"), value_parser = Trimmed(EnumValueParser::<Reclaim>::new()))]
    reclaim: Option<Reclaim>,

    /// For `blame`: every member belongs to a test, to this one unless its environment names another
    #[arg(long, value_name = "NAME", require_equals = true, hide = true)]
    in_test: Option<Option<String>>,
}

#[derive(Args, Debug, Default)]
pub struct TreeOptions {
    /// After the command exits, how long its other processes may take to exit by themselves [default: 500ms]
    #[arg(long, value_name = "D", env = unless_empty("NOSTRAY_SETTLE"), value_parser = Trimmed(parse_duration), allow_hyphen_values = true)]
    settle: Option<Duration>,

    #[command(flatten)]
    stop: StopOptions,

    /// Stop the command and its processes after this long, and say why it hung; 0 is never
    #[arg(long, value_name = "D", env = unless_empty("NOSTRAY_TIMEOUT"), value_parser = Trimmed(parse_duration), allow_hyphen_values = true)]
    timeout: Option<Duration>,

    /// Count as leaks only processes whose command line contains TEXT; the rest are still stopped
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    only: Vec<String>,

    /// Do not count processes whose command line contains TEXT as leaks, and stop them at once
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    allow: Vec<String>,

    /// Leave processes whose command line contains TEXT running, with their descendants
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    spare: Vec<String>,

    /// Leave running whatever the command began with `nostray start`
    #[arg(long)]
    spare_started: bool,
}

#[derive(Args, Debug, Default)]
pub struct StopOptions {
    /// How long a process has to exit after SIGTERM, before it gets SIGKILL [default: 2s]
    #[arg(long, value_name = "D", env = unless_empty("NOSTRAY_GRACE"), value_parser = Trimmed(parse_duration), allow_hyphen_values = true)]
    grace: Option<Duration>,

    /// How long to wait after SIGKILL before giving up and naming the survivors [default: 5s]
    #[arg(long, value_name = "D", env = unless_empty("NOSTRAY_CONFIRM_WITHIN"), value_parser = Trimmed(parse_duration), allow_hyphen_values = true)]
    confirm_within: Option<Duration>,
}

impl StopOptions {
    pub fn waits(&self) -> Waits {
        Waits {
            grace: self.grace,
            confirm_within: self.confirm_within,
        }
    }

    /// The other timeouts have their defaults.
    pub fn resolve(&self, file: &Config) -> Timeouts {
        let defaults = Timeouts::default();
        Timeouts {
            grace: self.grace.or(file.grace).unwrap_or(defaults.grace),
            confirm_within: (self.confirm_within.or(file.confirm_within))
                .unwrap_or(defaults.confirm_within),
            ..defaults
        }
    }
}

impl From<TreeOptions> for GuardOptions {
    fn from(tree: TreeOptions) -> Self {
        Self {
            tree,
            ..Self::default()
        }
    }
}

impl GuardOptions {
    pub fn resolve(self, file: Config) -> (Timeouts, RuleSet) {
        let tree = self.tree;
        let mut timeouts = tree.stop.resolve(&file);
        timeouts.settle = tree.settle.or(file.settle).unwrap_or(timeouts.settle);
        timeouts.timeout = (tree.timeout.or(file.timeout)).filter(|timeout| !timeout.is_zero());
        let patterns = Patterns {
            only: tree.only,
            allow: tree.allow,
            spare: tree.spare,
        };
        let known = (!self.no_known && file.known.unwrap_or(true)).then_some(KnownRules {
            settle: timeouts.settle,
            is_all_tests: self.in_test.is_some(),
        });
        let rule_set = RuleSet {
            leak_rules: LeakRules::new(patterns, known),
            rules: file.rules,
            spares_started: tree.spare_started,
            shared: self.shared,
            reclaim: self.reclaim.or(file.reclaim),
            in_test: self.in_test,
        };
        (timeouts, rule_set)
    }
}
