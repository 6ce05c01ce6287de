//! The real keeper and stop policy, on a simulated kernel.

mod books;
mod connections;
mod foreign;
mod orders;
mod peers;
mod runner;
mod scenario;
pub mod schedules;
mod scope_handler;
mod scopes;
mod usage;
mod workers;

use std::time::Duration;

use serde_json::{Value, json};

use super::simulator::{Happening, Kernel, Nature, Simulated};
use super::{Connections, Keeper, KeeperConfig, KeeperEvent};
use crate::model::{
    Class, Classification, Classifier, ConnectionId, Credentials, Identity, LAUNCHER, Lookup,
    Outcome, Proof, Question, StopSteps, Timeouts, Wakeup,
};
use crate::protocol::control::{self, Request};
use crate::protocol::launcher::Finished;
use crate::protocol::{encode, encode_request};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn named(argv: &'static str) -> Nature {
    Nature {
        argv,
        ..Nature::default()
    }
}

fn from_launcher(request: &Request) -> Happening {
    let line = [encode_request(1, request), b"\n".into()].concat();
    Happening::Wakeup(Wakeup::Received(LAUNCHER, line))
}

fn stop_request(steps: StopSteps, farewell: &[u8]) -> Happening {
    let (steps, farewell) = (Some(steps), farewell.into());
    from_launcher(&Request::Stop(control::Stop {
        steps,
        farewell,
        ..Default::default()
    }))
}

fn from_peer(connection: ConnectionId, mut request: Value) -> Happening {
    request["v"] = 1.into();
    Happening::Wakeup(Wakeup::Received(
        connection,
        [encode(&request), b"\n".into()].concat(),
    ))
}

fn connects(connection: ConnectionId, pid: Option<u32>, is_same_user: bool) -> Happening {
    Happening::Wakeup(Wakeup::Accepted(
        connection,
        Credentials { pid, is_same_user },
    ))
}

fn hangs_up(connection: ConnectionId) -> Happening {
    Happening::Wakeup(Wakeup::Ended(connection))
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

/// A keeper as `nostray run` has it.
fn command(timeouts: Timeouts) -> KeeperConfig {
    KeeperConfig {
        timeouts,
        offers_scopes: true,
        describes_members: true,
        announces_waits: true,
        reports_suspension: true,
        ..KeeperConfig::default()
    }
}

fn library() -> KeeperConfig {
    KeeperConfig {
        holds_tree: true,
        describes_members: true,
        ..KeeperConfig::default()
    }
}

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
            is_shared: false,
            class,
            settle: (class == Class::Suspect).then_some(ms(10_000)),
            rule: Some(7),
        }
    }
}

fn new_keeper(system: &mut Simulated, config: KeeperConfig) -> Keeper<'_> {
    let tracker = Box::new(system.clone());
    Keeper::new(
        tracker,
        Connections::new(system, &[LAUNCHER]),
        &ByName,
        config,
    )
}

/// Lets the keeper take one turn, and words its answers. Returns the end, if that has come.
fn take_turn(keeper: &mut Keeper<'_>) -> Option<Option<Finished>> {
    match keeper.turn()? {
        KeeperEvent::Ended(end) => return Some(end),
        KeeperEvent::ScopeEnded(to, scope) => {
            let answer =
                json!({ "name": scope.name, "is_test": scope.is_test, "outcome": scope.outcome });
            keeper.answer(&to, answer);
        }
        KeeperEvent::Described(to, members) => keeper.answer(&to, json!({ "processes": members })),
        KeeperEvent::PortAsked { to, .. } => keeper.answer(&to, json!({})),
        KeeperEvent::Detached => {}
    }
    None
}

/// `None` if the tree was detached.
fn run_to_end(keeper: Keeper<'_>) -> Option<Finished> {
    run_and_check(keeper, |_| {})
}

/// `check` sees the moment of the verdict, before the keeper waits for its clients to leave.
fn run_and_check(mut keeper: Keeper<'_>, check: impl FnOnce(&Finished)) -> Option<Finished> {
    let end = std::iter::repeat_with(|| take_turn(&mut keeper))
        .flatten()
        .next()?;
    if let Some(end) = &end {
        check(end);
    }
    keeper.finish(
        end.as_ref(),
        |finished| json!({ "tree": finished.outcome.verdict }),
    );
    end
}

fn keep(system: &Simulated, config: KeeperConfig) -> Option<Outcome> {
    run_to_end(new_keeper(&mut system.clone(), config)).map(|finished| finished.outcome)
}
