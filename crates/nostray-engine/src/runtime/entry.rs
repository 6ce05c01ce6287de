//! A keeper's life, from the start of the root to its last answer.

use serde_json::Value;

use super::take_over;
use crate::inspect::look_at_port;
use crate::keeper::{Connections, Incoming, Keeper, KeeperConfig, KeeperEvent, ScopeEnd};
use crate::known::LeakRules;
use crate::model::{
    CONTROL_HOST, Classifier, Identity, LAUNCHER, Member, PortState, Process, Readiness, RootSpec,
    StartError,
};
use crate::os::{self, NativeKeeperIo};
use crate::protocol::decode;
use crate::protocol::launcher::{Event, Finished, Launch, Started};

os::keeper_entry!(pub ENTRY = serve_library);

/// Words the answers that go to plugins and to control clients.
pub trait Presenter {
    fn scope_ended(&self, scope: &ScopeEnd) -> Value;

    fn processes(&self, members: &[Member]) -> Value;

    fn report(&self, finished: &Finished) -> Value;

    fn note(&self, milestone: Milestone<'_>);
}

/// A step in a run's life, for the record by which other commands find the guard.
pub enum Milestone<'a> {
    /// In the keeper, before it serves anybody.
    Started(&'a Started),
    /// The command's own process has heard of the start. What it does now delays no part of the
    /// run, but the keeper may already have noted the end.
    Announced(&'a Started),
    /// No peer has heard of the end yet.
    Ended(&'a Finished),
    /// These members will never be stopped.
    Detached(&'a [Member]),
    /// The command has written its reports, and is about to exit.
    Concluded(&'a Finished),
}

/// Starts the root, and keeps its tree to the end. Returns the end, unless the launcher has
/// acknowledged it. Without a presenter, the launcher must be the only peer.
pub(super) fn keep(
    mut io: NativeKeeperIo,
    root: RootSpec,
    config: KeeperConfig,
    classifier: &dyn Classifier,
    presenter: Option<&dyn Presenter>,
) -> Option<Finished> {
    let root = RootSpec {
        limits: config.limits,
        ..root
    };
    let host = root.control.as_ref().map(|address| {
        let cause =
            |error| std::io::Error::other(format!("cannot connect to '{address}': {error}"));
        io.connect_to_host(address)
            .map_err(|error| StartError::Control(cause(error)))
    });
    let owners = &[LAUNCHER, CONTROL_HOST][..1 + usize::from(host.is_some())];
    let address = presenter.and_then(|_| io.listen().map(String::from));
    let started = host.transpose().and_then(|_| os::start_root(root, &mut io));
    let mut connections = Connections::new(&mut io, owners);
    let tracker = match started {
        Ok(api) => crate::tracker::of(api),
        Err(error) => {
            connections.send(CONTROL_HOST, &error_event(&error));
            connections.send(LAUNCHER, &Event::failed(error));
            connections.flush_owners();
            return None;
        }
    };
    // Nobody has reaped the root yet, so its pid is still its own.
    let pid = tracker.root_pid().unwrap_or_default();
    let root = Process::of(pid).unwrap_or(Process(Identity::hidden(pid)));
    let started = Started {
        root,
        keeper: Process::current().ok(),
        address,
    };
    connections.send(LAUNCHER, &Event::Started(started.clone()));
    presenter.inspect(|it| it.note(Milestone::Started(&started)));

    let mut keeper = Keeper::new(tracker, connections, classifier, config);
    let end = loop {
        match (keeper.next_event(), presenter) {
            (KeeperEvent::Ended(end), _) => break end,
            (KeeperEvent::ScopeEnded(to, scope), Some(presenter)) => {
                keeper.answer(&to, presenter.scope_ended(&scope))
            }
            (KeeperEvent::Described(to, members), Some(presenter)) => {
                keeper.answer(&to, presenter.processes(&members))
            }
            (
                KeeperEvent::PortAsked {
                    to,
                    port,
                    is_forwarded,
                },
                _,
            ) => {
                // The search reads the descriptors of other processes, each within a time limit.
                let found = look_at_port(port, is_forwarded, || keeper.listing());
                let readiness = found.unwrap_or_else(|error| Readiness {
                    state: PortState::Waiting,
                    message: format!("port {port} cannot be looked at: {error}"),
                });
                keeper.answer(&to, serde_json::json!({ "readiness": readiness }))
            }
            (KeeperEvent::Detached, Some(presenter)) => {
                presenter.note(Milestone::Detached(&keeper.running_members()))
            }
            (_, None) => {}
        }
    };
    if let (Some(presenter), Some(finished)) = (presenter, &end) {
        presenter.note(Milestone::Ended(finished));
    }
    let report = |finished: &Finished| presenter.map(|it| it.report(finished)).unwrap_or_default();
    let is_acknowledged = keeper.finish(end.as_ref(), report);
    end.filter(|_| !is_acknowledged)
}

/// The control protocol's `error` event.
fn error_event(error: &StartError) -> Value {
    let (errno, cause) = match error {
        StartError::Command(cause) => (cause.raw_os_error(), cause),
        StartError::Guard(cause) | StartError::Control(cause) => (None, cause),
    };
    let code = match cause.kind() {
        std::io::ErrorKind::NotFound => Some("ENOENT"),
        std::io::ErrorKind::PermissionDenied => Some("EACCES"),
        _ => None,
    };
    let code = code.filter(|_| matches!(error, StartError::Command(_)));
    serde_json::json!({ "event": "error", "errno": errno, "code": code, "message": cause.to_string() })
}

/// A keeper that the library has launched learns what to do from its first line.
fn serve_library(mut io: NativeKeeperIo) {
    let mut connections = Connections::new(&mut io, &[LAUNCHER]);
    // The launcher sends nothing more until it has heard from us, so anything else is its end.
    let first = std::iter::repeat_with(|| connections.wait(None)).find(|batch| !batch.is_empty());
    let Some([Incoming::Request(_, line)]) = first.as_deref() else {
        return;
    };
    let Ok(launch) = decode::<Launch>(line) else {
        return;
    };
    if let Some(takeover) = &launch.takeover {
        os::leave_session();
        os::limit_blocking_reads();
        connections.send(
            LAUNCHER,
            &Event::Finished(Box::new(take_over(takeover).into())),
        );
        return connections.flush_owners();
    }
    let classifier: &dyn Classifier = match launch.runs_tests {
        true => &LeakRules::for_tests(&launch.patterns, launch.timeouts.settle),
        false => &launch.patterns,
    };
    let config = KeeperConfig {
        timeouts: launch.timeouts,
        limits: launch.limits,
        holds_tree: true,
        describes_members: true,
        ..KeeperConfig::default()
    };
    keep(io, launch.root, config, classifier, None);
}
