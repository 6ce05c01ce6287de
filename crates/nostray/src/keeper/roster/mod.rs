//! The members as last listed, each with its scope and its ruling.

mod children;
mod inputs;
mod judging;
mod naming;
mod subshell;

use std::collections::{HashMap, HashSet};

pub use self::inputs::InputHistory;
use super::claims::{self, Claim};
use super::scopes::Scopes;
use crate::policy::{Class, Entry, Input, Judge, Ruling, View};
use crate::protocol::scope::ScopeId;
use crate::sys::{Enclosure, Identity, Listing, Sighting, State};

pub struct Dossier {
    pub seen: Sighting,
    /// Its place in the roster, which is before this one.
    pub parent: Option<usize>,
    pub claim: Option<Claim>,
    /// Only scopes below this number had begun when it was first seen.
    pub scopes_begun: ScopeId,
    pub ruling: Ruling,
    /// See [`Entry::is_starting`].
    is_starting: bool,
    /// Set once it is in a report, or frozen. A dying process loses its command line, but not its ruling.
    is_pinned: bool,
    argv: Option<Vec<String>>,
    /// The test in its own environment, once that has been read.
    own_test: Option<Option<String>>,
    /// The test of its nearest named ancestor, once that has been looked for.
    ancestors_test: Option<Option<String>>,
}

impl Dossier {
    fn scope(&self) -> Option<ScopeId> {
        self.claim.as_ref().map(|claim| claim.scope.id)
    }
}

#[derive(Default)]
pub struct Roster {
    dossiers: Vec<Dossier>,
    /// By pid.
    places: HashMap<u32, usize>,
    complete: bool,
    /// The enclosure's birth mark from before the last complete listing.
    listed_at: Option<u64>,
}

impl Roster {
    /// Lists and judges the members.
    pub fn refresh(&mut self, enclosure: &mut impl Enclosure, judge: &dyn Judge, scopes: &Scopes) {
        let mark = scopes.is_in_use().then(|| enclosure.birth_mark()).flatten();
        let mut listing = enclosure.list().unwrap_or_default();
        self.add_omitted(&mut listing, enclosure);
        let complete = listing.complete;
        let empty = Self {
            complete,
            listed_at: mark.filter(|_| complete),
            ..Self::default()
        };
        let mut before = std::mem::replace(self, empty);
        let mut undecided = Vec::new();
        for seen in listing.processes {
            let earlier = before
                .place_of(seen.id)
                .map(|place| &mut before.dossiers[place]);
            let (place, is_new) = (self.dossiers.len(), earlier.is_none());
            let dossier = self.add(seen, earlier, scopes.next_id());
            if dossier.seen.is_alive() && !dossier.is_pinned {
                undecided.push((place, is_new));
            }
        }
        if judge.has_rules() {
            self.read_command_lines(undecided.iter().map(|&(place, _)| place), enclosure);
        }
        // A member's claim depends on its parent's ruling, and its ruling on its claim.
        for (place, is_new) in undecided {
            if scopes.is_in_use() {
                self.dossiers[place].claim = claims::review(
                    &self.dossiers[place],
                    is_new,
                    &self.dossiers,
                    scopes,
                    enclosure,
                );
            }
            self.rule(place, enclosure, judge, scopes.is_in_use());
        }
    }

    fn add(
        &mut self,
        seen: Sighting,
        earlier: Option<&mut Dossier>,
        scopes_begun: ScopeId,
    ) -> &Dossier {
        let place = self.dossiers.len();
        let mut dossier = Dossier {
            parent: self.places.get(&seen.ppid).copied(),
            seen,
            claim: None,
            scopes_begun,
            ruling: Ruling::default(),
            is_starting: false,
            is_pinned: false,
            argv: None,
            own_test: None,
            ancestors_test: None,
        };
        if let Some(earlier) = earlier {
            // A member that could not be looked at in one listing is still the same member.
            dossier.seen.id = earlier.seen.id;
            (dossier.claim, dossier.scopes_begun) = (earlier.claim.take(), earlier.scopes_begun);
            (dossier.ruling, dossier.is_pinned) = (earlier.ruling.clone(), earlier.is_pinned);
            if dossier.is_pinned && dossier.ruling.class == Class::Spared {
                // It may owe its ruling to a parent that is being judged again.
                let parent = dossier.parent.map(|parent| &self.dossiers[parent]);
                dossier.is_pinned = dossier.seen.image == earlier.seen.image
                    && parent.is_none_or(|parent| {
                        parent.is_pinned || parent.ruling.class != Class::Spared
                    });
            }
        }
        self.places.insert(dossier.seen.id.pid, place);
        self.dossiers.push(dossier);
        &self.dossiers[place]
    }

    /// A listing may fail, or miss a member. One that was known is asked after by itself, so that
    /// it is neither taken for gone, nor later for a newborn of another scope.
    fn add_omitted(&self, listing: &mut Listing, enclosure: &mut impl Enclosure) {
        let listed: HashSet<u32> = listing.processes.iter().map(|seen| seen.id.pid).collect();
        let known = self.dossiers.iter().map(|dossier| &dossier.seen);
        for known in known.filter(|known| known.is_alive() && !listed.contains(&known.id.pid)) {
            let now = enclosure
                .sight(known.id.pid)
                .unwrap_or_else(|_| Some(known.clone()));
            if let Some(now) = now.filter(|now| now.is_alive() && known.id.may_be(now.id)) {
                listing.processes.push(now);
                listing.complete = false;
            }
        }
    }

    /// The whole tree, or the members of one scope. A janitor is no scope's member.
    pub fn view(&self, scope: Option<ScopeId>) -> View {
        let belongs = |dossier: &&Dossier| {
            scope.is_none() || (dossier.scope() == scope && dossier.ruling.class != Class::Janitor)
        };
        let entry = |Dossier {
                         seen,
                         ruling,
                         is_starting,
                         ..
                     }: &Dossier| Entry {
            id: seen.id,
            alive: seen.is_alive(),
            age: seen.age,
            class: ruling.class,
            settle: ruling.settle,
            is_starting: *is_starting,
            input: Input::Other,
        };
        View {
            entries: self.dossiers.iter().filter(belongs).map(entry).collect(),
            complete: self.complete,
            has_lost_proof: false,
        }
    }

    pub fn with_pid(&self, pid: u32) -> Option<&Dossier> {
        Some(&self.dossiers[*self.places.get(&pid)?]).filter(|dossier| dossier.seen.is_alive())
    }

    fn place_of(&self, member: Identity) -> Option<usize> {
        self.places
            .get(&member.pid)
            .copied()
            .filter(|&place| self.dossiers[place].seen.id.may_be(member))
    }

    /// The member has been reaped, so whoever has its pid next is somebody else.
    pub fn note_departure(&mut self, pid: u32) {
        if let Some(place) = self.places.remove(&pid) {
            self.dossiers[place].seen.state = State::Zombie;
        }
    }

    pub fn get(&self, member: Identity) -> Option<&Dossier> {
        self.place_of(member).map(|place| &self.dossiers[place])
    }

    pub fn listed_at(&self) -> Option<u64> {
        self.listed_at
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Keeps a member's ruling and its scope as they are. A spared member runs on, so it keeps them
    /// only until its next exec, and not at all if that is expected.
    pub fn pin(&mut self, member: Identity) {
        if let Some(place) = self.place_of(member) {
            let dossier = &mut self.dossiers[place];
            dossier.is_pinned = dossier.ruling.class != Class::Spared || !dossier.is_starting;
        }
    }
}
