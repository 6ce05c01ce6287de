//! Carries out the actions of one stop machine, on the whole tree or on one scope.

use std::collections::VecDeque;
use std::time::Duration;

use super::member_table::InputHistory;
use super::state::KeeperState;
use crate::model::Description;
use crate::model::LAUNCHER;
use crate::model::{
    Check, Class, Fate, Judgement, Member, NEWBORN, Obstacle, Outcome, Plan, View, Wait,
};
use crate::model::{Details, Identity, Process, Signal, State};
use crate::protocol::launcher::{self, Waiting};
use crate::protocol::scope::ScopeId;
use crate::stop::{Action, Event, StopMachine, Summary};

/// How many of the members that linger in the settle are described, in case they are forgiven.
const MOST_FORGIVEN_NAMES: usize = 50;

pub struct StopDriver {
    machine: StopMachine,
    scope: Option<ScopeId>,
    pub farewell: Vec<u8>,
    /// False where nobody will read more of a member than its pid and its fate.
    pub describes: bool,
    members: Vec<Member>,
    zombies: Vec<Description>,
    /// Descriptions of suspects, made during the settle: nothing can be read once one has exited.
    lingering: Vec<(Identity, Description)>,
    inputs: InputHistory,
    /// The time for an examination that the machine has asked for, until it is passed on.
    pub examination: Option<Duration>,
    /// The outcome of a stop that gave up, until it is passed on.
    pub gave_up: Option<Outcome>,
    pub outcome: Option<Outcome>,
}

impl StopDriver {
    pub fn new(plan: Plan, scope: Option<ScopeId>, now: Duration) -> Self {
        Self {
            machine: StopMachine::new(plan, now),
            scope,
            farewell: Vec::new(),
            describes: true,
            members: Vec::new(),
            zombies: Vec::new(),
            lingering: Vec::new(),
            inputs: InputHistory::default(),
            examination: None,
            gave_up: None,
            outcome: None,
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.machine.deadline()
    }

    pub fn has_stop_begun(&self) -> bool {
        self.machine.has_stop_begun()
    }

    pub fn is_run_open(&self) -> bool {
        self.machine.is_run_open()
    }

    pub fn is_examining(&self) -> bool {
        self.machine.is_examining()
    }

    pub fn tick_if_due(&mut self, state: &mut KeeperState<'_>) {
        if self
            .deadline()
            .is_some_and(|deadline| deadline <= state.connections.now())
        {
            self.feed(Event::Tick, state);
        }
    }

    /// Gives the machine an event, and then the events that answer its actions.
    pub fn feed(&mut self, event: Event, state: &mut KeeperState<'_>) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for action in self.machine.step(event, state.connections.now()) {
                events.extend(self.perform(action, state));
            }
        }
    }

    fn perform(&mut self, action: Action, state: &mut KeeperState<'_>) -> Option<Event> {
        match action {
            Action::List if state.tracker.is_empty() => return Some(Event::Empty),
            Action::List => {
                state.refresh();
                let view = self.view(state);
                if self.describes && !self.machine.has_stop_begun() {
                    self.note_lingering(&view, state);
                }
                return Some(Event::Listed(view));
            }
            Action::Review => {
                for Process(member) in state.classifier.to_leave_running(&self.members) {
                    state.member_table.leave_running(member);
                }
                return Some(Event::Listed(self.view(state)));
            }
            Action::Signal(members, signals) => {
                let is_supported = state.tracker.signal_each(&members, &signals);
                return Some(Event::Signalled { is_supported });
            }
            Action::KillAll(members) => {
                // The machine of a scope sees only that scope's members, not the whole tree.
                if self.scope.is_some() || !state.tracker.kill_all() {
                    state.tracker.signal_each(&members, &[Signal::Kill]);
                }
                if let (None, Some(enforcer)) = (self.scope, state.tracker.enforcer()) {
                    enforcer.kill();
                }
                return Some(Event::Signalled { is_supported: true });
            }
            Action::Freeze(members) => {
                // A member that a later listing spared, or gave to another scope, would stay frozen.
                state.member_table.pin(&members);
                state.tracker.signal_each(&members, &[Signal::Stop]);
            }
            Action::Thaw(members) => {
                state.tracker.signal_each(&members, &[Signal::Continue]);
            }
            Action::Record(members) => self.record(&members, state),
            Action::Pin(members) => state.member_table.pin(&members),
            Action::RecordZombies(zombies) => {
                let described = zombies
                    .into_iter()
                    .filter_map(|id| state.member_table.describe(id, None, &mut *state.tracker));
                self.zombies
                    .extend(described.map(|(description, _)| description));
            }
            Action::Examine(within) => self.examination = Some(within),
            Action::WriteFarewell => state
                .connections
                .io
                .write_input(std::mem::take(&mut self.farewell)),
            Action::CloseInput => state.connections.io.close_input(),
            Action::Announce {
                wait,
                left,
                members,
            } => announce(wait, left, &members, state),
            Action::GiveUp(summary) => self.gave_up = Some(self.outcome_of(&summary, state)),
            Action::Finish(summary) => self.outcome = Some(self.outcome_of(&summary, state)),
        }
        None
    }

    fn view(&mut self, state: &mut KeeperState<'_>) -> View {
        let mut view = state.member_table.view(self.scope, &*state.tracker);
        (state.member_table).mark_inputs(&mut view, &mut self.inputs, &mut *state.tracker);
        view
    }

    fn record(&mut self, members: &[(Identity, Judgement)], state: &mut KeeperState<'_>) {
        // A spared member is mentioned even where leaks are not.
        let describes = self.describes;
        for mut member in
            state.describe(members, |verdict| describes || verdict == Judgement::Spared)
        {
            state.member_table.pin(&[member.process.0]);
            member.attribution.check = self.scope.map_or(Check::Run, |_| Check::Scope);
            self.members.push(member);
        }
        let to_stop = members.iter().filter(|(_, it)| *it != Judgement::Spared);
        (state.tracker).prepare_to_stop(&Vec::from_iter(to_stop.map(|&(id, _)| id)));
    }

    fn note_lingering(&mut self, view: &View, state: &mut KeeperState<'_>) {
        for entry in view.alive().filter(|entry| entry.class == Class::Suspect) {
            let index = self.lingering.iter().position(|(id, _)| *id == entry.id);
            // A young process is described again, since it may have run an exec meanwhile.
            let is_wanted = match index {
                Some(index) => self.lingering[index].1.age < NEWBORN,
                None => self.lingering.len() < MOST_FORGIVEN_NAMES,
            };
            let details = Some(Details::default());
            if is_wanted
                && let Some((now, _)) =
                    state
                        .member_table
                        .describe(entry.id, details, &mut *state.tracker)
            {
                match index {
                    Some(_) if now.argv.is_empty() => {}
                    Some(index) => self.lingering[index].1 = now,
                    None => self.lingering.push((entry.id, now)),
                }
            }
        }
    }

    fn outcome_of(&mut self, summary: &Summary, state: &mut KeeperState<'_>) -> Outcome {
        let mut processes = std::mem::take(&mut self.members);
        for member in &mut processes {
            let id = member.process.0;
            member.fate = summary.fate(id);
            if self.scope.is_some() && state.member_table.is_left_running(id) {
                member.fate = Fate::Running;
            } else if member.fate == Fate::Running && member.verdict != Judgement::Spared {
                member.attribution.obstacle =
                    match state.member_table.get(id).map(|it| it.info.state) {
                        _ if state.tracker.is_protected(id) => Some(Obstacle::NotPermitted),
                        _ if !summary.killed.contains(&id) => None,
                        Some(State::Suspended) => Some(Obstacle::Traced),
                        _ => Some(Obstacle::InKernel),
                    };
            }
        }
        let lingering = std::mem::take(&mut self.lingering).into_iter();
        let forgiven = lingering.filter(|(id, _)| summary.forgiven.listed.contains(id));
        Outcome {
            ending: summary.ending,
            elapsed: summary.elapsed,
            forgiven: summary.forgiven.count(),
            forgiven_members: forgiven.map(|(_, description)| description).collect(),
            interrupt: summary.interrupt,
            unreaped: std::mem::take(&mut self.zombies),
            processes,
            ..crate::model::empty_outcome(summary.verdict, summary.ended_by)
        }
    }
}

fn announce(wait: Wait, left: Duration, members: &[Identity], state: &mut KeeperState<'_>) {
    let first = members.first().and_then(|&id| {
        state
            .member_table
            .describe(id, Some(Details::default()), &mut *state.tracker)
    });
    let first = first.map(|(description, _)| (description.pid, description.argv));
    state.connections.send(
        LAUNCHER,
        &launcher::Event::Waiting(Waiting {
            wait,
            left,
            count: members.len(),
            first,
        }),
    );
}
