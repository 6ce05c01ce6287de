//! The children that fail a strict scope because its test has not waited for their exit.

use super::scopes::ScopeInfo;
use super::state::KeeperState;
use crate::model::{Attribution, Check, Description, Details, Fate, Identity, Judgement, Member};
use crate::model::{Class, NamedBy, Process, ProcessInfo, Question};

/// Describes them as leaks that have ended. They are described before the scope's stop, because
/// one that exits before the stop's first signal would not be recorded.
pub fn describe(
    pids: &[u32],
    worker: Identity,
    scope: &ScopeInfo,
    state: &mut KeeperState<'_>,
) -> Vec<Member> {
    let mut members = Vec::new();
    for &pid in pids {
        let listed = state.member_table.with_pid(pid);
        let mut member = match listed {
            Some(record) if !record.is_suspect_in(scope.id) => continue,
            Some(record) => {
                let leak = [(record.info.id, Judgement::Leak)];
                state.describe(&leak, |_| true).pop()
            }
            None => exited(pid, worker, scope, state),
        };
        if let Some(member) = &mut member {
            (member.fate, member.attribution.check) = (Fate::Terminated, Check::Scope);
        }
        members.extend(member);
    }
    members
}

/// A child that has exited has no command line any more. Its name is known if it is a zombie, and
/// the texts that allow or share a process are then looked for in that.
fn exited(
    pid: u32,
    worker: Identity,
    scope: &ScopeInfo,
    state: &mut KeeperState<'_>,
) -> Option<Member> {
    let zombie = state.tracker.read_process(pid).ok().flatten();
    let info = zombie.filter(|info| info.ppid == worker.pid);
    let info = info.unwrap_or_else(|| ProcessInfo::hidden(Identity::hidden(pid), worker.pid));
    let shared = scope.shared.borrow();
    let is_exempt = (scope.allow.iter().chain(&*shared)).any(|text| info.name.contains(text));
    let rule = (state.classifier).rule(std::slice::from_ref(&info.name), &mut |question| {
        matches!(question, Question::Test).then(|| scope.name.clone())
    });
    (!is_exempt && rule.class == Class::Suspect && !rule.is_shared).then(|| Member {
        process: Process(info.id),
        description: Description::new(
            &info,
            Vec::new(),
            Some(scope.name.clone()),
            Details::default(),
        ),
        verdict: Judgement::Leak,
        fate: Fate::Terminated,
        holds: Vec::new(),
        attribution: Attribution {
            named_by: Some(NamedBy::Worker),
            origin: scope.calls.borrow().origin_of_child(pid),
            ..Attribution::default()
        },
    })
}
