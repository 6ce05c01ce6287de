//! What the parts of one keeper share, and how a member is described from it.

use super::Connections;
use super::member_table::MemberTable;
use super::scopes::Scopes;
use crate::model::{Class, Classifier, Fate, Identity, Judgement, Member, Process, Tracker};

pub struct KeeperState<'a> {
    pub tracker: Box<dyn Tracker + 'a>,
    pub connections: Connections<'a>,
    pub classifier: &'a dyn Classifier,
    pub member_table: MemberTable,
    pub scopes: Scopes,
}

impl KeeperState<'_> {
    pub fn refresh(&mut self) {
        self.member_table
            .refresh(&mut *self.tracker, self.classifier, &self.scopes);
    }

    /// Applies what a plugin has just said about the members, without a new listing.
    pub fn update_standings(&mut self) {
        (self.member_table).update_standings(&mut *self.tracker, &self.scopes);
    }

    /// The running members as a report would list them if the tree were stopped now.
    pub fn describe_members(&mut self) -> Vec<Member> {
        self.refresh();
        let judgement = |class| match class {
            Class::Suspect => Judgement::Stopped,
            Class::Allowed | Class::Janitor => Judgement::Allowed,
            Class::Spared => Judgement::Spared,
        };
        let view = self.member_table.view(None, &*self.tracker);
        let members = Vec::from_iter(view.alive().map(|entry| (entry.id, judgement(entry.class))));
        self.describe(&members, |_| true)
    }

    /// Members that are not `is_detailed` get only what is known without asking the system.
    pub fn describe(
        &mut self,
        members: &[(Identity, Judgement)],
        is_detailed: impl Fn(Judgement) -> bool,
    ) -> Vec<Member> {
        let (tracker, member_table) = (&mut *self.tracker, &mut self.member_table);
        let detailed = members.iter().filter(|(_, verdict)| is_detailed(*verdict));
        let mut all_details =
            member_table.prefetch(&Vec::from_iter(detailed.map(|&(id, _)| id)), tracker);
        let describe = |&(id, verdict): &(Identity, Judgement)| {
            let details = all_details.remove(&id);
            let ends = || details.iter().flat_map(|details| &details.pipes);
            let outputs = tracker.pipes().outputs().iter();
            let held =
                outputs.filter(|(_, pipe)| ends().any(|end| end.writes && end.pipe == *pipe));
            let holds = held.map(|&(stream, _)| stream).collect();
            let (description, attribution) = member_table.describe(id, details, tracker)?;
            Some(Member {
                process: Process(id),
                description,
                verdict,
                fate: Fate::Running,
                holds,
                attribution,
            })
        };
        members.iter().filter_map(describe).collect()
    }
}
