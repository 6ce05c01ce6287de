//! Measures a tree that has limits on its idleness, memory or processes. The decisions are in
//! `stop::usage`.

use std::time::Duration;

use super::event_loop::Keeper;
use crate::model::{
    BigUser, Details, EndedBy, Identity, LimitMethod, Loss, ProcessInfo, Proof, Tracker,
    UsageLimits,
};
use crate::stop::Event;
use crate::stop::usage::{self, Look, UsageWatch};

pub fn watch(limits: UsageLimits, tracker: &dyn Tracker, now: Duration) -> UsageWatch {
    let hides_members = |loss: &Loss| matches!(loss, Loss::Proc | Loss::ProcessList);
    let is_blind = || tracker.proof() == Proof::None || tracker.lost().iter().any(hides_members);
    let method = match tracker.enforcer() {
        Some(enforcer) => enforcer.method(),
        None if limits.is_any_set() && is_blind() => LimitMethod::None,
        None => LimitMethod::Polling,
    };
    UsageWatch::new(limits, method, now)
}

impl Keeper<'_> {
    pub(super) fn usage_deadline(&self) -> Option<Duration> {
        self.usage.deadline(self.tree.is_run_open())
    }

    pub(super) fn check_usage(&mut self) {
        let now = self.state.connections.now();
        if self.tree.outcome.is_none() && self.usage_deadline().is_some_and(|at| at <= now) {
            let look = self.look(now);
            match self.usage.note(look, self.state.connections.now()) {
                Some(limit) => self.reach(limit),
                None => self.check_refusal(),
            }
        }
    }

    /// A root that the kernel has killed for its size must not seem to have failed by itself, so
    /// this is also called before the root's exit is passed on.
    pub(super) fn check_refusal(&mut self) {
        let enforcer = (self.state.tracker.enforcer()).filter(|_| self.tree.is_run_open());
        if let Some(limit) = enforcer.and_then(|it| it.refusal()) {
            self.usage.note_refusal(limit);
            self.reach(limit);
        }
    }

    fn reach(&mut self, limit: EndedBy) {
        if limit != EndedBy::Idle && self.tree.is_run_open() {
            self.usage.usage.biggest = self.biggest_users(limit);
        }
        self.feed(Event::Limit(limit));
    }

    fn look(&mut self, began: Duration) -> Look {
        let (limits, start) = (self.config.limits, self.cost_so_far());
        let listing = self.state.tracker.list().unwrap_or_default();
        let members = Vec::from_iter(listing.processes.iter().filter(|it| it.is_alive()));
        let work = (limits.idle.is_some() && listing.complete).then(|| {
            let done = self.state.tracker.system().work_done(&members);
            (members.iter().zip(done))
                .map(|(member, work)| Some((member.id, work?)))
                .collect()
        });
        let resident = members.iter().map(|it| it.resident_bytes).sum();
        let listed = self.cost_so_far();
        let memory = self.usage.wants_exact_memory(resident, began).then(|| {
            let counted = self.state.tracker.enforcer().and_then(|it| it.memory());
            let sum = || self.memory_of(&members).iter().map(|(_, it)| it).sum();
            let bytes = counted.unwrap_or_else(sum);
            (bytes, self.cost_so_far().saturating_sub(listed))
        });
        Look {
            began,
            cost: listed.saturating_sub(start),
            processes: members.len() as u64,
            work: work.flatten(),
            resident,
            memory,
        }
    }

    /// Processor time is preferred to the clock, by which a look seems dear on a busy machine.
    fn cost_so_far(&self) -> Duration {
        (self.state.tracker.system().own_cpu_time()).unwrap_or(self.state.connections.now())
    }

    fn memory_of(&self, members: &[&ProcessInfo]) -> Vec<(Identity, u64)> {
        let members = usage::with_own_memory(members);
        let sizes = self.state.tracker.system().memory_used(&members);
        members.iter().map(|it| it.id).zip(sizes).collect()
    }

    fn biggest_users(&mut self, limit: EndedBy) -> Vec<BigUser> {
        self.state.refresh();
        let table = &self.state.member_table;
        let view = table.view(None, &*self.state.tracker);
        let members = Vec::from_iter(view.alive().filter_map(|it| Some(&table.get(it.id)?.info)));
        let amounts = match limit {
            EndedBy::Memory => self.memory_of(&members),
            _ => usage::count_by_name(&members),
        };
        (self.usage).note_peak(limit, amounts.iter().map(|(_, amount)| amount).sum());
        let state = &mut self.state;
        let describe = |(id, amount)| {
            let details = Some(Details::default());
            let (description, _) =
                (state.member_table).describe(id, details, &mut *state.tracker)?;
            Some(BigUser {
                description,
                amount,
            })
        };
        (usage::biggest(amounts).into_iter().filter_map(describe)).collect()
    }
}
