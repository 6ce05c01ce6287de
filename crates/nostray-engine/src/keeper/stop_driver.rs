//! Carries out the actions of one stop machine, on the whole tree or on one scope.

use std::collections::VecDeque;
use std::time::Duration;

use super::member_table::{InputHistory, MemberTable};
use super::scopes::Scopes;
use crate::model::{
    Check, Class, Classifier, Fate, Judgement, Member, NEWBORN, Obstacle, Outcome, Plan, View, Wait,
};
use crate::model::{Description, Process};
use crate::model::{Details, Identity, KeeperIo, Signal, State, Tracker};
use crate::protocol::scope::ScopeId;
use crate::protocol::{Notice, Waiting, encode};
use crate::stop::{Action, Event, StopMachine, Summary};

/// How many of the members that linger in the settle are described, in case they are forgiven.
const MOST_FORGIVEN_NAMES: usize = 50;

/// What the stop of the whole tree shares with the stops of its scopes.
pub struct KeeperState<'a, E, S> {
    pub tracker: E,
    pub io: &'a mut S,
    pub classifier: &'a dyn Classifier,
    pub member_table: MemberTable,
    pub scopes: Scopes,
}

impl<E: Tracker, S> KeeperState<'_, E, S> {
    pub fn refresh(&mut self) {
        self.member_table
            .refresh(&mut self.tracker, self.classifier, &self.scopes);
    }
}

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

    pub fn tick_if_due<E: Tracker, S: KeeperIo>(&mut self, state: &mut KeeperState<'_, E, S>) {
        if self
            .deadline()
            .is_some_and(|deadline| deadline <= state.io.now())
        {
            self.feed(Event::Tick, state);
        }
    }

    /// Gives the machine an event, and then the events that answer its actions.
    pub fn feed<E: Tracker, S: KeeperIo>(
        &mut self,
        event: Event,
        state: &mut KeeperState<'_, E, S>,
    ) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for action in self.machine.step(event, state.io.now()) {
                events.extend(self.perform(action, state));
            }
        }
    }

    fn perform<E: Tracker, S: KeeperIo>(
        &mut self,
        action: Action,
        state: &mut KeeperState<'_, E, S>,
    ) -> Option<Event> {
        match action {
            Action::List if state.tracker.is_empty() => return Some(Event::Empty),
            Action::List => {
                state.refresh();
                let mut view = state.member_table.view(self.scope, &state.tracker);
                (state.member_table).mark_inputs(&mut view, &mut self.inputs, &mut state.tracker);
                if self.describes && !self.machine.has_stop_begun() {
                    self.note_lingering(&view, state);
                }
                return Some(Event::Listed(view));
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
                    .filter_map(|id| state.member_table.describe(id, None, &mut state.tracker));
                self.zombies
                    .extend(described.map(|(description, _)| description));
            }
            Action::WriteFarewell => state.io.write_input(std::mem::take(&mut self.farewell)),
            Action::CloseInput => state.io.close_input(),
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

    fn record<E: Tracker, S>(
        &mut self,
        members: &[(Identity, Judgement)],
        state: &mut KeeperState<'_, E, S>,
    ) {
        let KeeperState {
            tracker,
            member_table,
            ..
        } = state;
        // A spared member is mentioned even where leaks are not.
        let is_described = |verdict| self.describes || verdict == Judgement::Spared;
        let described = members.iter().filter(|(_, verdict)| is_described(*verdict));
        let mut all_details =
            member_table.prefetch(&Vec::from_iter(described.map(|&(id, _)| id)), tracker);
        for &(id, verdict) in members {
            member_table.pin(&[id]);
            let details = all_details.remove(&id);
            let ends = || details.iter().flat_map(|details| &details.pipes);
            let outputs = tracker.output_pipes().iter();
            let held =
                outputs.filter(|(_, pipe)| ends().any(|end| end.writes && end.pipe == *pipe));
            let holds = held.map(|&(stream, _)| stream).collect();
            if let Some((description, mut attribution)) =
                member_table.describe(id, details, tracker)
            {
                attribution.check = self.scope.map_or(Check::Run, |_| Check::Scope);
                self.members.push(Member {
                    process: Process(id),
                    description,
                    verdict,
                    fate: Fate::Running,
                    holds,
                    attribution,
                });
            }
        }
    }

    fn note_lingering<E: Tracker, S>(&mut self, view: &View, state: &mut KeeperState<'_, E, S>) {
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
                        .describe(entry.id, details, &mut state.tracker)
            {
                match index {
                    Some(_) if now.argv.is_empty() => {}
                    Some(index) => self.lingering[index].1 = now,
                    None => self.lingering.push((entry.id, now)),
                }
            }
        }
    }

    fn outcome_of<E: Tracker, S>(
        &mut self,
        summary: &Summary,
        state: &mut KeeperState<'_, E, S>,
    ) -> Outcome {
        let mut processes = std::mem::take(&mut self.members);
        for member in &mut processes {
            let id = member.process.0;
            member.fate = summary.fate(id);
            if member.fate == Fate::Running && member.verdict != Judgement::Spared {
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

fn announce<E: Tracker, S: KeeperIo>(
    wait: Wait,
    left: Duration,
    members: &[Identity],
    state: &mut KeeperState<'_, E, S>,
) {
    let first = members.first().and_then(|&id| {
        state
            .member_table
            .describe(id, Some(Details::default()), &mut state.tracker)
    });
    let first = first.map(|(description, _)| (description.pid, description.argv));
    state.io.notify(&encode(&Notice::Waiting(Waiting {
        wait,
        left,
        count: members.len(),
        first,
    })));
}
