//! The keeper's one dispatch: who may ask for what, and what each control request does.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};

use super::KeeperEvent;
use super::connections::{Incoming, ReplyTo, Role};
use super::event_loop::{Keeper, Phase};
use crate::model::{
    CaughtSignal, ConnectionId, Credentials, EndedBy, LAUNCHER, Process, Readiness, Signal,
    StatusExt,
};
use crate::protocol::control::{self, SignalName};
use crate::protocol::launcher::{self, Failure};
use crate::protocol::{Request, parse_request, refusal};
use crate::stop::Event;

const MEMBERS_ONLY: &str = "only members of the guarded tree may use scopes";
const SAME_USER_ONLY: &str = "only the user who started the guard may control it";

/// `None` if the answer comes later.
type Answer = io::Result<Option<Value>>;

impl Keeper<'_> {
    pub(super) fn dispatch(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Connected(id, credentials) => self.admit(id, credentials),
            Incoming::Request(id, line) => self.handle(id, &line),
            Incoming::OwnerGone | Incoming::Disconnected(_, Role::Owner) => {
                self.feed(Event::OwnerGone)
            }
            Incoming::Disconnected(id, _) => self.scope_handler.disconnect(id, &mut self.state),
            Incoming::InputWritten => self.feed(Event::FarewellWritten),
        }
    }

    fn admit(&mut self, id: ConnectionId, Credentials { pid, is_same_user }: Credentials) {
        let worker = pid.filter(|_| self.config.offers_scopes);
        if !matches!(self.phase, Phase::Holding) {
            self.state.connections.dismiss(id, "the run has ended");
        } else if worker.is_some_and(|pid| self.scope_handler.connect(id, pid, &mut self.state)) {
            self.state
                .connections
                .set_role(id, Role::Member { is_same_user });
        } else if !is_same_user {
            self.state
                .connections
                .dismiss(id, &format!("{MEMBERS_ONLY}, and {SAME_USER_ONLY}"));
        }
    }

    fn handle(&mut self, connection: ConnectionId, line: &[u8]) {
        let Some(role) = self.state.connections.role(connection) else {
            return;
        };
        let (id, request) = parse_request(line);
        let to = ReplyTo { connection, id };
        let answer = match (request, role) {
            (Ok(Request::Scope(_)), Role::SameUser) => {
                return self.state.connections.dismiss(connection, MEMBERS_ONLY);
            }
            (Ok(Request::Scope(_)), _) if !matches!(self.phase, Phase::Holding) => {
                refuse("the run has ended")
            }
            (Ok(Request::Scope(request)), _) => self
                .scope_handler
                .serve(&to, request, &mut self.state)
                .map_err(io::Error::other),
            (
                Ok(Request::Control(_)),
                Role::Member {
                    is_same_user: false,
                },
            ) => refuse(SAME_USER_ONLY),
            (Ok(Request::Control(request)), _) => self.control(&to, role, request),
            (Err(cause), _) => refuse(&cause),
        };
        match answer {
            Ok(None) => {}
            Ok(Some(answer)) => self.answer(&to, answer),
            Err(error) if connection == LAUNCHER => {
                self.answer(&to, json!({ "failure": Failure::from(error) }))
            }
            Err(error) => self.answer(&to, refusal(&error.to_string())),
        }
    }

    fn control(&mut self, to: &ReplyTo, role: Role, request: control::Request) -> Answer {
        use control::Request::*;
        let is_launcher = to.connection == LAUNCHER;
        match request {
            Status => return Ok(Some(self.status())),
            Processes => return self.processes(to),
            Signal { signal } => {
                let signal = self.signal_named(&signal)?;
                self.state.tracker.signal_root(signal)?;
            }
            Stop(stop) if is_launcher || stop.steps.is_none() => return self.stop(to, stop),
            Wait => {
                if role == Role::Owner {
                    self.feed(Event::Awaited);
                }
                self.answer_at_the_end(to.clone());
                return Ok(None);
            }
            Ready { port, forwarded } => return self.ready(to, port.get(), forwarded),
            Detach if role == Role::Owner => self.detach()?,
            Forward(caught) if is_launcher => self.forward(caught),
            StopOn(caught) if is_launcher && matches!(self.phase, Phase::Detached) => {
                self.forward(caught)
            }
            // A stop that is under way is hurried, as it is by a signal that is passed on.
            StopOn(caught) if is_launcher && self.tree.has_stop_begun() => {
                self.feed(Event::Interrupted(caught.signal))
            }
            StopOn(_) if is_launcher => self.feed(Event::Stop(EndedBy::Stop, self.config.steps())),
            Found { findings } if is_launcher => self.on_findings(findings),
            Examined if is_launcher => self.feed(Event::Examined),
            Acknowledge if is_launcher => self.is_acknowledged = true,
            _ => return refuse("only the tree's owner may ask for that"),
        }
        Ok(Some(json!({})))
    }

    /// Answers a `wait` or a `stop`: now if the tree has ended, and otherwise when it does.
    pub(super) fn answer_at_the_end(&mut self, to: ReplyTo) {
        let answer = match &self.phase {
            Phase::Holding => return self.waiting.push(to),
            // The launcher has had the end as an event.
            _ if to.connection == LAUNCHER => json!({}),
            Phase::Detached => refusal("the tree was detached"),
            Phase::Finished(report) => json!({ "report": report }),
        };
        self.answer(&to, answer);
    }

    fn status(&self) -> Value {
        let state = match self.phase {
            Phase::Detached => "detached",
            Phase::Finished(_) => "finished",
            Phase::Holding if self.tree.has_stop_begun() => "stopping",
            Phase::Holding if self.status.is_some() => "exited",
            Phase::Holding => "running",
        };
        json!({ "state": state, "pid": self.root_pid, "status": self.exit_status() })
    }

    /// The root's exit code and fatal signal, which are null while it runs.
    pub(super) fn exit_status(&self) -> Value {
        let (code, signal) = self
            .status
            .map(StatusExt::code_and_signal)
            .unwrap_or_default();
        json!({ "code": code, "signal": signal })
    }

    fn processes(&mut self, to: &ReplyTo) -> Answer {
        // The library describes a member itself, and only when its user asks.
        if to.connection == LAUNCHER {
            let listing = self.state.tracker.list()?.processes;
            let alive = listing.iter().filter(|member| member.is_alive());
            return Ok(Some(
                json!({ "members": Vec::from_iter(alive.map(|member| Process(member.id))) }),
            ));
        }
        match &self.phase {
            Phase::Holding => {
                let members = self.state.describe_members();
                self.events
                    .push_back(KeeperEvent::Described(to.clone(), members));
                Ok(None)
            }
            Phase::Detached => refuse("the tree was detached"),
            Phase::Finished(report) => {
                let listed = report["processes"].as_array().into_iter().flatten();
                let left = Vec::from_iter(listed.filter(|process| process["fate"] == "running"));
                Ok(Some(json!({ "processes": left })))
            }
        }
    }

    fn ready(&mut self, to: &ReplyTo, port: u16, is_forwarded: bool) -> Answer {
        let has_failed = self.status.is_some_and(|status| !status.success());
        match self.phase {
            Phase::Detached => refuse("the tree was detached"),
            Phase::Holding if !has_failed && !self.tree.has_stop_begun() => {
                let to = to.clone();
                self.events.push_back(KeeperEvent::PortAsked {
                    to,
                    port,
                    is_forwarded,
                });
                Ok(None)
            }
            _ => Ok(Some(json!({ "readiness": Readiness::ended(port) }))),
        }
    }

    fn stop(&mut self, to: &ReplyTo, stop: control::Stop) -> Answer {
        let mut steps = stop.steps.unwrap_or(self.config.steps());
        let duration = |milliseconds: Option<u64>| milliseconds.map(Duration::from_millis);
        if let Some(name) = &stop.signal {
            steps.polite = Some(self.signal_named(name)?).filter(|&signal| signal != Signal::Kill);
        }
        let eof_wait = duration(stop.eof_wait_ms).filter(|wait| !wait.is_zero());
        steps.end_of_input = eof_wait.or(steps.end_of_input);
        steps.grace = duration(stop.grace_ms).unwrap_or(steps.grace);
        steps.confirm_within = duration(stop.confirm_within_ms).unwrap_or(steps.confirm_within);
        if !self.tree.has_stop_begun() {
            self.tree.farewell = stop.farewell;
        }
        // A peer reads the report, even if the launcher had no use for one.
        self.tree.describes |= to.connection != LAUNCHER;
        self.feed(Event::Stop(EndedBy::Stop, steps));
        match self.phase {
            Phase::Holding if !steps.kill => self.trying.push(to.clone()),
            _ => self.answer_at_the_end(to.clone()),
        }
        Ok(None)
    }

    fn detach(&mut self) -> io::Result<()> {
        if matches!(self.phase, Phase::Holding)
            && !self.tree.has_stop_begun()
            && self.state.tracker.release().is_ok()
        {
            self.phase = Phase::Detached;
            self.events.push_back(KeeperEvent::Detached);
            if self.config.awaits_acknowledgement {
                (self.state.connections).send(LAUNCHER, &launcher::Event::StandingIn);
            }
        }
        // The owner has let go, so a stop that had begun must now finish even if it lacked the kill.
        self.feed(Event::Stop(EndedBy::Stop, self.config.steps()));
        match self.phase {
            Phase::Detached => Ok(()),
            _ => Err(io::Error::other(
                "the tree was stopped before it could be detached",
            )),
        }
    }

    fn forward(&mut self, caught: CaughtSignal) {
        let tracker = &mut self.state.tracker;
        if !(caught.from_terminal && tracker.root_shares_terminal_signals()) {
            // A root of another user cannot be signalled, and could not have been without a guard.
            let _ = tracker.signal_root(caught.signal);
        }
        if !caught.was_ignored {
            self.feed(Event::Interrupted(caught.signal));
        }
    }

    fn signal_named(&self, name: &SignalName) -> io::Result<Signal> {
        let signal = self.state.tracker.system().signal_named(&name.to_string());
        signal.ok_or_else(|| {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("there is no signal {name}"),
            )
        })
    }
}

fn refuse(cause: &str) -> Answer {
    Err(io::Error::other(cause))
}
