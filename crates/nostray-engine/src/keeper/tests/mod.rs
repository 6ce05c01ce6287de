//! The real keeper and stop policy, on a simulated kernel.

mod books;
mod foreign;
mod orders;
mod runner;
mod scenario;
mod schedules;
mod scope_handler;
mod scopes;
mod workers;

use std::time::Duration;

use serde_json::{Value, json};

use super::simulator::{Happening, Kernel, Nature, Simulated};
use super::{Keeper, Overseer, Purpose, ScopeEnd};
use crate::model::{Class, Classification, Classifier, Lookup, Outcome, Question, Timeouts};
use crate::model::{Identity, Incoming, Proof};
use crate::protocol::{Exit, Order, encode};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn named(argv: &'static str) -> Nature {
    Nature {
        argv,
        ..Nature::default()
    }
}

fn order(order: &Order) -> Happening {
    Happening::Incoming(Incoming::Order(encode(order)))
}

/// A kernel where nothing happens but what a test does, and its root.
fn quiet_kernel(root: Nature) -> (Simulated, Identity) {
    let mut kernel = Kernel::new(0, Proof::Kernel);
    let root = kernel.start_root(root);
    (Simulated::new(kernel), root)
}

/// A shell whose script names the daemon that is spared.
const MENTIONS_SPARED: &str = "sh -c spared";

/// Takes the first word of a command line for its class, but spares by any word, as `--spare` does.
struct ByName;

const COMMAND: Purpose<'static> = Purpose::Command {
    overseer: &ByName,
    announce: true,
    describe: true,
    full_report: false,
};

impl Classifier for ByName {
    fn has_rules(&self) -> bool {
        true
    }

    fn rule(&self, argv: &[String], ask: Lookup<'_>) -> Classification {
        let class = match argv.first().map(String::as_str) {
            _ if argv.iter().any(|word| word == "spared") => Class::Spared,
            Some("allowed") => Class::Allowed,
            Some("janitor") => Class::Janitor,
            Some("daemon") if ask(Question::Test).is_none() => Class::Spared,
            Some("finisher") => Class::Suspect,
            _ => return Classification::default(),
        };
        Classification {
            class,
            settle: (class == Class::Suspect).then_some(ms(10_000)),
            rule: Some(7),
        }
    }
}

impl Overseer for ByName {
    fn scope_ended(&self, scope: &ScopeEnd<'_>) -> Value {
        json!({ "name": scope.name, "is_test": scope.is_test, "outcome": scope.outcome })
    }

    fn conclude(&self, _: &Outcome, _: &[String]) -> Exit {
        Exit::Code(0)
    }
}

fn keep(system: &Simulated, timeouts: Timeouts, purpose: Purpose<'_>) -> Option<Outcome> {
    Keeper::new(
        system.clone(),
        &mut system.clone(),
        &ByName,
        timeouts,
        purpose,
    )
    .run()
    .map(|(outcome, _)| outcome)
}
