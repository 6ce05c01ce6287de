//! One stop policy at work, on the whole tree or on one scope: its actions are carried out here.

use std::collections::VecDeque;
use std::time::Duration;

use super::member_table::{InputHistory, MemberTable};
use super::scopes::Scopes;
use crate::model::{
    Check, Class, Classifier, Fate, Judgement, Member, Obstacle, Outcome, Plan, View, Wait,
};
use crate::model::{Description, Process};
use crate::model::{Details, Identity, KeeperIo, Proof, Signal, State, Tracker};
use crate::protocol::scope::ScopeId;
use crate::protocol::{Notice, Waiting, encode};
use crate::stop::{Action, Event, StopMachine, Summary};

/// How many of the members that linger in the settle are described, in case they are forgiven.
const MOST_FORGIVEN_NAMES: usize = 50;

/// What all cases of one keeper work on.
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
    policy: StopMachine,
    scope: Option<ScopeId>,
    pub farewell: Vec<u8>,
    /// False where nobody will read more of a member than its pid and its fate.
    pub describes: bool,
    members: Vec<Member>,
    zombies: Vec<Description>,
    /// Suspects as they were during the settle, since nothing can be read of one that has exited.
    lingering: Vec<(Identity, Description)>,
    inputs: InputHistory,
    /// The outcome of a stop that gave up, until it is passed on.
    pub gave_up: Option<Outcome>,
    pub outcome: Option<Outcome>,
}

impl StopDriver {
    pub fn new(plan: Plan, scope: Option<ScopeId>, now: Duration) -> Self {
        Self {
            policy: StopMachine::new(plan, now),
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
        self.policy.deadline()
    }

    pub fn is_unclaimed(&self) -> bool {
        self.policy.is_unclaimed()
    }

    pub fn tick_if_due<E: Tracker, S: KeeperIo>(&mut self, state: &mut KeeperState<'_, E, S>) {
        if self
            .deadline()
            .is_some_and(|deadline| deadline <= state.io.now())
        {
            self.feed(Event::Tick, state);
        }
    }

    /// Gives the policy an event, and then all that follows from its actions.
    pub fn feed<E: Tracker, S: KeeperIo>(
        &mut self,
        event: Event,
        state: &mut KeeperState<'_, E, S>,
    ) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for action in self.policy.step(event, state.io.now()) {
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
                let mut view = state.member_table.view(self.scope);
                view.has_lost_proof = state.tracker.proof() != Proof::Kernel;
                (state.member_table).mark_inputs(&mut view, &mut self.inputs, &mut state.tracker);
                if self.describes && self.policy.is_unclaimed() {
                    self.note_lingering(&view, state);
                }
                return Some(Event::Listed(view));
            }
            Action::Signal(members, signals) => {
                let is_heard = state.tracker.signal_each(&members, &signals);
                return Some(if is_heard {
                    Event::Signalled
                } else {
                    Event::Unheard
                });
            }
            Action::Freeze(members) => {
                // If a later listing spared it, or gave it to another scope, it would stay frozen.
                members
                    .iter()
                    .for_each(|&member| state.member_table.pin(member));
                state.tracker.signal_each(&members, &[Signal::Stop]);
            }
            Action::Record(members) => self.record(&members, state),
            Action::Pin(members) => members
                .iter()
                .for_each(|&member| state.member_table.pin(member)),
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
            Action::GiveUp(summary) => self.gave_up = Some(self.sum_up(&summary, state)),
            Action::Finish(summary) => self.outcome = Some(self.sum_up(&summary, state)),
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
            member_table.read_up(&Vec::from_iter(described.map(|&(id, _)| id)), tracker);
        for &(id, verdict) in members {
            member_table.pin(id);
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
            let place = self.lingering.iter().position(|(id, _)| *id == entry.id);
            // A young process is described again, since it may have run an exec meanwhile.
            let is_wanted = match place {
                Some(place) => self.lingering[place].1.age < Duration::from_millis(50),
                None => self.lingering.len() < MOST_FORGIVEN_NAMES,
            };
            let details = Some(Details::default());
            if is_wanted
                && let Some((now, _)) =
                    state
                        .member_table
                        .describe(entry.id, details, &mut state.tracker)
            {
                match place {
                    Some(_) if now.argv.is_empty() => {}
                    Some(place) => self.lingering[place].1 = now,
                    None => self.lingering.push((entry.id, now)),
                }
            }
        }
    }

    fn sum_up<E: Tracker, S>(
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
                    match state.member_table.get(id).map(|it| it.seen.state) {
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
