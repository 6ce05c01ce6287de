//! The members as last listed, each with its scope and its class.

mod children;
mod classifying;
mod inputs;
mod naming;
mod origins;
mod standing;
mod subshell;

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

pub use self::inputs::InputHistory;
use self::origins::{Lineage, Provenance};
use self::standing::Standing;
use super::assignment;
use super::assignment::ScopeAssignment;
use super::scopes::Scopes;
use crate::model::{Class, Classification, Classifier, Entry, Input, View};
use crate::model::{Identity, Listing, ProcessInfo, Proof, State, Tracker};
use crate::protocol::scope::ScopeId;

pub struct MemberRecord {
    pub info: ProcessInfo,
    /// The index of its parent's record, which always comes before its own.
    pub parent: Option<usize>,
    pub assignment: Option<ScopeAssignment>,
    /// Only scopes below this number had begun when it was first listed.
    pub scopes_begun: ScopeId,
    pub classification: Classification,
    standing: Standing,
    provenance: Provenance,
    /// See [`Entry::is_starting`].
    is_starting: bool,
    /// Its class and scope no longer change. This is set once it is in a report or frozen, since a
    /// dying process loses the command line that its class rests on.
    is_pinned: bool,
    argv: Option<Vec<String>>,
    /// The test in its own environment, once that has been read.
    own_test: Option<Option<String>>,
    /// The origin in its own environment, once that has been read.
    origin_variable: Option<String>,
    lineage: Option<Lineage>,
    /// The test of its nearest named ancestor, once that has been looked for.
    ancestors_test: Option<Option<String>>,
}

impl MemberRecord {
    fn scope(&self) -> Option<ScopeId> {
        self.assignment
            .as_ref()
            .map(|assignment| assignment.scope.id)
    }

    pub fn is_suspect_in(&self, scope: ScopeId) -> bool {
        self.is_in(scope) && self.classification.class == Class::Suspect
    }

    /// Whether the end of this scope checks it. A janitor serves later tests too, so none does.
    fn is_in(&self, scope: ScopeId) -> bool {
        self.scope() == Some(scope)
            && self.classification.class != Class::Janitor
            && self.standing.is_checked()
    }
}

#[derive(Default)]
pub struct MemberTable {
    records: Vec<MemberRecord>,
    /// The index of each pid's record.
    indices: HashMap<u32, usize>,
    complete: bool,
    /// The tracker's spawn counter from before the last complete listing.
    listed_at: Option<u64>,
    /// The wall-clock time at which the members had their ages.
    listed_on: Option<SystemTime>,
}

impl MemberTable {
    /// Lists the members, and gives each a scope and a class.
    pub fn refresh(
        &mut self,
        tracker: &mut dyn Tracker,
        classifier: &dyn Classifier,
        scopes: &Scopes,
    ) {
        let spawn_count = scopes
            .is_in_use()
            .then(|| tracker.spawn_counter())
            .flatten();
        let mut listing = tracker.list().unwrap_or_default();
        self.add_omitted(&mut listing, tracker);
        let complete = listing.complete;
        let empty = Self {
            complete,
            listed_at: spawn_count.filter(|_| complete),
            listed_on: Some(SystemTime::now()),
            ..Self::default()
        };
        let mut before = std::mem::replace(self, empty);
        let mut undecided = Vec::new();
        for info in listing.processes {
            let lost_parent = before.parent_lost_by(&info);
            let earlier = before
                .index_of(info.id)
                .map(|index| &mut before.records[index]);
            let (index, is_new) = (self.records.len(), earlier.is_none());
            let record = self.add(info, earlier, scopes.next_id());
            if record.info.is_alive() && !record.is_pinned {
                undecided.push((index, is_new));
            }
            let provenance = &mut self.records[index].provenance;
            provenance.lost_parent = provenance.lost_parent.take().or(lost_parent);
        }
        if classifier.has_rules() {
            self.read_command_lines(undecided.iter().map(|&(index, _)| index), tracker);
        }
        // A member's scope depends on its parent's class, and its class on its scope. So both are
        // settled for one member before the next.
        for (index, is_new) in undecided {
            if scopes.is_in_use() && self.records[index].standing != Standing::Successor {
                self.records[index].assignment = assignment::assign(
                    &self.records[index],
                    is_new,
                    &self.records,
                    scopes,
                    tracker,
                );
            }
            self.classify(index, tracker, classifier, scopes.is_in_use());
        }
        if scopes.is_in_use() {
            self.update_standings(tracker, scopes);
            self.inherit_calls(scopes);
        }
    }

    fn add(
        &mut self,
        info: ProcessInfo,
        earlier: Option<&mut MemberRecord>,
        scopes_begun: ScopeId,
    ) -> &MemberRecord {
        let index = self.records.len();
        let mut record = MemberRecord {
            parent: self.indices.get(&info.ppid).copied(),
            info,
            assignment: None,
            scopes_begun,
            classification: Classification::default(),
            standing: Standing::default(),
            provenance: Provenance::default(),
            is_starting: false,
            is_pinned: false,
            argv: None,
            own_test: None,
            origin_variable: None,
            lineage: None,
            ancestors_test: None,
        };
        if let Some(earlier) = earlier {
            // A member that could not be looked at in one listing is still the same member.
            record.info.id = earlier.info.id;
            record.standing = earlier.standing;
            record.provenance = std::mem::take(&mut earlier.provenance);
            (record.assignment, record.scopes_begun) =
                (earlier.assignment.take(), earlier.scopes_begun);
            (record.classification, record.is_pinned) =
                (earlier.classification.clone(), earlier.is_pinned);
            if record.is_pinned && record.classification.class == Class::Spared {
                // It may be spared only because of its parent, which is being classified again.
                let parent = record.parent.map(|parent| &self.records[parent]);
                record.is_pinned = record.info.image == earlier.info.image
                    && parent.is_none_or(|parent| {
                        parent.is_pinned || parent.classification.class != Class::Spared
                    });
            }
        }
        self.indices.insert(record.info.id.pid, index);
        self.records.push(record);
        &self.records[index]
    }

    /// A listing may fail, or miss a member. A known member that is missing is therefore read by
    /// its pid. Otherwise it would count as gone now, and later as a new member of another scope.
    fn add_omitted(&self, listing: &mut Listing, tracker: &mut dyn Tracker) {
        let listed: HashSet<u32> = listing.processes.iter().map(|info| info.id.pid).collect();
        let known = self.records.iter().map(|record| &record.info);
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

    /// The whole tree, or the members of one scope.
    pub fn view(&self, scope: Option<ScopeId>, tracker: &dyn Tracker) -> View {
        let belongs = |record: &&MemberRecord| scope.is_none_or(|scope| record.is_in(scope));
        let entry = |record: &MemberRecord| Entry {
            id: record.info.id,
            parent: record.parent.map(|parent| self.records[parent].info.id),
            alive: record.info.is_alive(),
            age: record.info.age,
            class: record.classification.class,
            settle: record.classification.settle,
            is_starting: record.is_starting,
            input: Input::Other,
            freezing: tracker.freezing(record.info.id),
        };
        View {
            entries: self.records.iter().filter(belongs).map(entry).collect(),
            complete: self.complete,
            has_lost_proof: tracker.proof() != Proof::Kernel,
            may_have_lost_members: tracker.may_have_lost_members(),
        }
    }

    pub fn has_live_member_in(&self, scope: ScopeId) -> bool {
        (self.records.iter()).any(|record| record.is_in(scope) && record.info.is_alive())
    }

    pub fn with_pid(&self, pid: u32) -> Option<&MemberRecord> {
        Some(&self.records[*self.indices.get(&pid)?]).filter(|record| record.info.is_alive())
    }

    /// The parent whose sharing and origin a member takes on. A worker's or a janitor's children are
    /// started for one test after another, so they take on neither.
    fn inherits_from(&self, index: usize, scopes: &Scopes) -> Option<&MemberRecord> {
        let parent = &self.records[self.records[index].parent?];
        let serves_tests =
            scopes.is_worker(Some(parent)) || parent.classification.class == Class::Janitor;
        (!serves_tests).then_some(parent)
    }

    fn index_of(&self, member: Identity) -> Option<usize> {
        self.indices
            .get(&member.pid)
            .copied()
            .filter(|&index| self.records[index].info.id.may_be(member))
    }

    /// The member has been reaped, so whoever has its pid next is somebody else.
    pub fn note_departure(&mut self, pid: u32) {
        if let Some(index) = self.indices.remove(&pid) {
            self.records[index].info.state = State::Zombie;
        }
    }

    pub fn get(&self, member: Identity) -> Option<&MemberRecord> {
        self.index_of(member).map(|index| &self.records[index])
    }

    pub fn listed_at(&self) -> Option<u64> {
        self.listed_at
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Keeps the class and the scope of these members as they are. A spared member runs on, so it
    /// keeps them only until its next exec, and not at all if that exec is expected.
    pub fn pin(&mut self, members: &[Identity]) {
        for &member in members {
            let Some(index) = self.index_of(member) else {
                continue;
            };
            let record = &mut self.records[index];
            record.is_pinned = record.classification.class != Class::Spared || !record.is_starting;
        }
    }
}
