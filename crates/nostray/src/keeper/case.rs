//! One stop policy at work, on the whole tree or on one scope: its actions are carried out here.

use std::collections::VecDeque;
use std::time::Duration;

use super::roster::{InputHistory, Roster};
use super::scopes::Scopes;
use crate::policy::{
    Action, Check, Class, Event, Fate, Judge, Judgement, Member, Obstacle, Outcome, Plan, Reclaim,
    Summary, View, Wait,
};
use crate::process::{Description, Process};
use crate::protocol::scope::ScopeId;
use crate::protocol::{Notice, Waiting, encode};
use crate::sys::{Details, Enclosure, Identity, Proof, Signal, State, Switchboard};

/// How many of the members that linger in the settle are described, in case they are forgiven.
const MOST_FORGIVEN_NAMES: usize = 50;

/// What all cases of one keeper work on.
pub struct Site<'a, E, S> {
    pub enclosure: E,
    pub board: &'a mut S,
    pub judge: &'a dyn Judge,
    pub roster: Roster,
    pub scopes: Scopes,
}

impl<E: Enclosure, S> Site<'_, E, S> {
    pub fn refresh(&mut self) {
        self.roster
            .refresh(&mut self.enclosure, self.judge, &self.scopes);
    }
}

pub struct Case {
    policy: Reclaim,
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

impl Case {
    pub fn new(plan: Plan, scope: Option<ScopeId>, now: Duration) -> Self {
        Self {
            policy: Reclaim::new(plan, now),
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

    pub fn tick_if_due<E: Enclosure, S: Switchboard>(&mut self, site: &mut Site<'_, E, S>) {
        if self
            .deadline()
            .is_some_and(|deadline| deadline <= site.board.now())
        {
            self.feed(Event::Tick, site);
        }
    }

    /// Gives the policy an event, and then all that follows from its actions.
    pub fn feed<E: Enclosure, S: Switchboard>(&mut self, event: Event, site: &mut Site<'_, E, S>) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for action in self.policy.step(event, site.board.now()) {
                events.extend(self.perform(action, site));
            }
        }
    }

    fn perform<E: Enclosure, S: Switchboard>(
        &mut self,
        action: Action,
        site: &mut Site<'_, E, S>,
    ) -> Option<Event> {
        match action {
            Action::List if site.enclosure.is_empty() => return Some(Event::Empty),
            Action::List => {
                site.refresh();
                let mut view = site.roster.view(self.scope);
                view.has_lost_proof = site.enclosure.proof() != Proof::Kernel;
                (site.roster).mark_inputs(&mut view, &mut self.inputs, &mut site.enclosure);
                if self.describes && self.policy.is_unclaimed() {
                    self.note_lingering(&view, site);
                }
                return Some(Event::Listed(view));
            }
            Action::Signal(members, signals) => {
                let is_heard = site.enclosure.signal_each(&members, &signals);
                return Some(if is_heard {
                    Event::Signalled
                } else {
                    Event::Unheard
                });
            }
            Action::Freeze(members) => {
                // If a later listing spared it, or gave it to another scope, it would stay frozen.
                members.iter().for_each(|&member| site.roster.pin(member));
                site.enclosure.signal_each(&members, &[Signal::Stop]);
            }
            Action::Record(members) => self.record(&members, site),
            Action::Pin(members) => members.iter().for_each(|&member| site.roster.pin(member)),
            Action::RecordZombies(zombies) => {
                let described = zombies
                    .into_iter()
                    .filter_map(|id| site.roster.describe(id, None, &mut site.enclosure));
                self.zombies
                    .extend(described.map(|(description, _)| description));
            }
            Action::WriteFarewell => site.board.write_input(std::mem::take(&mut self.farewell)),
            Action::CloseInput => site.board.close_input(),
            Action::Announce {
                wait,
                left,
                members,
            } => announce(wait, left, &members, site),
            Action::GiveUp(summary) => self.gave_up = Some(self.sum_up(&summary, site)),
            Action::Finish(summary) => self.outcome = Some(self.sum_up(&summary, site)),
        }
        None
    }

    fn record<E: Enclosure, S>(
        &mut self,
        members: &[(Identity, Judgement)],
        site: &mut Site<'_, E, S>,
    ) {
        let Site {
            enclosure, roster, ..
        } = site;
        // A spared member is mentioned even where leaks are not.
        let is_described = |verdict| self.describes || verdict == Judgement::Spared;
        let described = members.iter().filter(|(_, verdict)| is_described(*verdict));
        let mut all_details =
            roster.read_up(&Vec::from_iter(described.map(|&(id, _)| id)), enclosure);
        for &(id, verdict) in members {
            roster.pin(id);
            let details = all_details.remove(&id);
            let ends = || details.iter().flat_map(|details| &details.pipes);
            let outputs = enclosure.output_pipes().iter();
            let held =
                outputs.filter(|(_, pipe)| ends().any(|end| end.writes && end.pipe == *pipe));
            let holds = held.map(|&(stream, _)| stream).collect();
            if let Some((description, mut finding)) = roster.describe(id, details, enclosure) {
                finding.check = self.scope.map_or(Check::Run, |_| Check::Scope);
                self.members.push(Member {
                    process: Process(id),
                    description,
                    verdict,
                    fate: Fate::Running,
                    holds,
                    finding,
                });
            }
        }
    }

    fn note_lingering<E: Enclosure, S>(&mut self, view: &View, site: &mut Site<'_, E, S>) {
        for entry in view.alive().filter(|entry| entry.class == Class::Suspect) {
            let place = self.lingering.iter().position(|(id, _)| *id == entry.id);
            // A young process is described again, since it may have run an exec meanwhile.
            let is_wanted = match place {
                Some(place) => self.lingering[place].1.age < Duration::from_millis(50),
                None => self.lingering.len() < MOST_FORGIVEN_NAMES,
            };
            let details = Some(Details::default());
            if is_wanted
                && let Some((now, _)) = site.roster.describe(entry.id, details, &mut site.enclosure)
            {
                match place {
                    Some(_) if now.argv.is_empty() => {}
                    Some(place) => self.lingering[place].1 = now,
                    None => self.lingering.push((entry.id, now)),
                }
            }
        }
    }

    fn sum_up<E: Enclosure, S>(&mut self, summary: &Summary, site: &mut Site<'_, E, S>) -> Outcome {
        let mut processes = std::mem::take(&mut self.members);
        for member in &mut processes {
            let id = member.process.0;
            member.fate = summary.fate(id);
            if member.fate == Fate::Running && member.verdict != Judgement::Spared {
                member.finding.obstacle = match site.roster.get(id).map(|it| it.seen.state) {
                    _ if site.enclosure.is_protected(id) => Some(Obstacle::NotPermitted),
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
            ..Outcome::empty(summary.verdict, summary.ended_by)
        }
    }
}

fn announce<E: Enclosure, S: Switchboard>(
    wait: Wait,
    left: Duration,
    members: &[Identity],
    site: &mut Site<'_, E, S>,
) {
    let first = members.first().and_then(|&id| {
        site.roster
            .describe(id, Some(Details::default()), &mut site.enclosure)
    });
    let first = first.map(|(description, _)| (description.pid, description.argv));
    site.board.notify(&encode(&Notice::Waiting(Waiting {
        wait,
        left,
        count: members.len(),
        first,
    })));
}
