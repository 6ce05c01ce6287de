//! Combines what the stops of the scopes found with what the stop of the whole run found.

use std::collections::{HashMap, HashSet};

use crate::model::{Description, Fate, Judgement, Member, Outcome};

#[derive(Default)]
pub struct ScopeFindings {
    members: Vec<Member>,
    left_running: Vec<u32>,
    forgiven: usize,
    forgiven_members: Vec<Description>,
}

impl ScopeFindings {
    pub fn add(&mut self, scope: Outcome) {
        let running = scope.leaks().filter(|leak| leak.fate == Fate::Running);
        self.left_running.extend(running.map(|it| it.process.pid()));
        self.forgiven += scope.forgiven;
        self.forgiven_members.extend(scope.forgiven_members);
        self.members.extend(scope.processes);
    }

    /// For a scope that was still being stopped when the run ended. Its members may have died of
    /// the run's signals, so none of them counts as having exited unaided.
    pub fn add_unfinished(&mut self, scope: Outcome) {
        self.members.extend(scope.processes);
    }

    /// A process that both stops found is listed once, as its scope described it, but with the
    /// fate that the run saw last.
    pub fn merge_into(mut self, run: &mut Outcome) {
        let in_run = HashMap::<_, _>::from_iter(run.processes.iter().map(|it| (it.process, it)));
        let is_spared = |member: &Member| member.verdict == Judgement::Spared;
        // A member that a scope spared may have become another program since, so the run decides.
        self.members.retain(|member| {
            !is_spared(member) || in_run.get(&member.process).is_none_or(|it| is_spared(it))
        });
        let in_scopes = HashSet::<_>::from_iter(self.members.iter().map(|it| it.process));
        self.members.retain_mut(|member| {
            member.fate = match in_run.get(&member.process) {
                Some(again) => again.fate,
                None if member.fate == Fate::Running && run.verdict.is_gone() => Fate::Terminated,
                None => member.fate,
            };
            !is_spared(member) || member.fate == Fate::Running
        });
        // A leak that was left running, and has exited in the run's settle, is still a leak.
        let left = HashSet::<_>::from_iter(self.left_running);
        let listed = run.forgiven_members.len();
        run.forgiven_members.retain(|it| !left.contains(&it.pid));
        run.forgiven -= listed - run.forgiven_members.len();
        run.processes.retain(|it| !in_scopes.contains(&it.process));
        run.processes.splice(0..0, self.members);
        run.forgiven += self.forgiven;
        run.forgiven_members.splice(0..0, self.forgiven_members);
    }
}
