//! The members as last listed, each with its scope and its ruling.

mod children;
mod classifying;
mod inputs;
mod naming;
mod subshell;

use std::collections::{HashMap, HashSet};

pub use self::inputs::InputHistory;
use super::assignment;
use super::assignment::ScopeAssignment;
use super::scopes::Scopes;
use crate::model::{Class, Classification, Classifier, Entry, Input, View};
use crate::model::{Identity, Listing, ProcessInfo, State, Tracker};
use crate::protocol::scope::ScopeId;

pub struct MemberRecord {
    pub seen: ProcessInfo,
    /// Its place in the roster, which is before this one.
    pub parent: Option<usize>,
    pub claim: Option<ScopeAssignment>,
    /// Only scopes below this number had begun when it was first seen.
    pub scopes_begun: ScopeId,
    pub classification: Classification,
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

impl MemberRecord {
    fn scope(&self) -> Option<ScopeId> {
        self.claim.as_ref().map(|claim| claim.scope.id)
    }
}

#[derive(Default)]
pub struct MemberTable {
    records: Vec<MemberRecord>,
    /// By pid.
    places: HashMap<u32, usize>,
    complete: bool,
    /// The enclosure's birth mark from before the last complete listing.
    listed_at: Option<u64>,
}

impl MemberTable {
    /// Lists and judges the members.
    pub fn refresh(
        &mut self,
        tracker: &mut impl Tracker,
        classifier: &dyn Classifier,
        scopes: &Scopes,
    ) {
        let mark = scopes
            .is_in_use()
            .then(|| tracker.spawn_counter())
            .flatten();
        let mut listing = tracker.list().unwrap_or_default();
        self.add_omitted(&mut listing, tracker);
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
                .map(|place| &mut before.records[place]);
            let (place, is_new) = (self.records.len(), earlier.is_none());
            let record = self.add(seen, earlier, scopes.next_id());
            if record.seen.is_alive() && !record.is_pinned {
                undecided.push((place, is_new));
            }
        }
        if classifier.has_rules() {
            self.read_command_lines(undecided.iter().map(|&(place, _)| place), tracker);
        }
        // A member's claim depends on its parent's ruling, and its ruling on its claim.
        for (place, is_new) in undecided {
            if scopes.is_in_use() {
                self.records[place].claim = assignment::review(
                    &self.records[place],
                    is_new,
                    &self.records,
                    scopes,
                    tracker,
                );
            }
            self.rule(place, tracker, classifier, scopes.is_in_use());
        }
    }

    fn add(
        &mut self,
        seen: ProcessInfo,
        earlier: Option<&mut MemberRecord>,
        scopes_begun: ScopeId,
    ) -> &MemberRecord {
        let place = self.records.len();
        let mut record = MemberRecord {
            parent: self.places.get(&seen.ppid).copied(),
            seen,
            claim: None,
            scopes_begun,
            classification: Classification::default(),
            is_starting: false,
            is_pinned: false,
            argv: None,
            own_test: None,
            ancestors_test: None,
        };
        if let Some(earlier) = earlier {
            // A member that could not be looked at in one listing is still the same member.
            record.seen.id = earlier.seen.id;
            (record.claim, record.scopes_begun) = (earlier.claim.take(), earlier.scopes_begun);
            (record.classification, record.is_pinned) =
                (earlier.classification.clone(), earlier.is_pinned);
            if record.is_pinned && record.classification.class == Class::Spared {
                // It may owe its ruling to a parent that is being judged again.
                let parent = record.parent.map(|parent| &self.records[parent]);
                record.is_pinned = record.seen.image == earlier.seen.image
                    && parent.is_none_or(|parent| {
                        parent.is_pinned || parent.classification.class != Class::Spared
                    });
            }
        }
        self.places.insert(record.seen.id.pid, place);
        self.records.push(record);
        &self.records[place]
    }

    /// A listing may fail, or miss a member. One that was known is asked after by itself, so that
    /// it is neither taken for gone, nor later for a newborn of another scope.
    fn add_omitted(&self, listing: &mut Listing, tracker: &mut impl Tracker) {
        let listed: HashSet<u32> = listing.processes.iter().map(|seen| seen.id.pid).collect();
        let known = self.records.iter().map(|record| &record.seen);
        for known in known.filter(|known| known.is_alive() && !listed.contains(&known.id.pid)) {
            let now = tracker
                .read_process(known.id.pid)
                .unwrap_or_else(|_| Some(known.clone()));
            if let Some(now) = now.filter(|now| now.is_alive() && known.id.may_be(now.id)) {
                listing.processes.push(now);
                listing.complete = false;
            }
        }
    }

    /// The whole tree, or the members of one scope. A janitor is no scope's member.
    pub fn view(&self, scope: Option<ScopeId>) -> View {
        let belongs = |record: &&MemberRecord| {
            scope.is_none()
                || (record.scope() == scope && record.classification.class != Class::Janitor)
        };
        let entry = |MemberRecord {
                         seen,
                         classification,
                         is_starting,
                         ..
                     }: &MemberRecord| Entry {
            id: seen.id,
            alive: seen.is_alive(),
            age: seen.age,
            class: classification.class,
            settle: classification.settle,
            is_starting: *is_starting,
            input: Input::Other,
        };
        View {
            entries: self.records.iter().filter(belongs).map(entry).collect(),
            complete: self.complete,
            has_lost_proof: false,
        }
    }

    pub fn with_pid(&self, pid: u32) -> Option<&MemberRecord> {
        Some(&self.records[*self.places.get(&pid)?]).filter(|record| record.seen.is_alive())
    }

    fn place_of(&self, member: Identity) -> Option<usize> {
        self.places
            .get(&member.pid)
            .copied()
            .filter(|&place| self.records[place].seen.id.may_be(member))
    }

    /// The member has been reaped, so whoever has its pid next is somebody else.
    pub fn note_departure(&mut self, pid: u32) {
        if let Some(place) = self.places.remove(&pid) {
            self.records[place].seen.state = State::Zombie;
        }
    }

    pub fn get(&self, member: Identity) -> Option<&MemberRecord> {
        self.place_of(member).map(|place| &self.records[place])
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
            let record = &mut self.records[place];
            record.is_pinned = record.classification.class != Class::Spared || !record.is_starting;
        }
    }
}
