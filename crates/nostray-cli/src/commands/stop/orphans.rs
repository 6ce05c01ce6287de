//! `nostray stop --orphans`

use nostray::{Judgement, Process};
use nostray_engine::inspect::ancestors;

use crate::guards::background::is_started;
use crate::guards::{Client, Record, Resolved, StateFolder};
use crate::output::console::{self, WARNING};
use crate::report::ProcessEntry;
use crate::status::Failure;

/// The processes of the target's guard that have lost their parent.
///
/// Left out are those that the guard spares, the guards that `nostray start` began, which have an
/// owner in place of a parent, and the one that this very command runs under. So is an orphan above
/// a spared process, because a stop from outside takes every descendant.
pub fn of(target: &Resolved) -> Result<Vec<Process>, Failure> {
    let guard = match target {
        Resolved::Guard(guard) => Some(&**guard),
        Resolved::Port(port) => port.guard(),
        Resolved::Process(_) => None,
    };
    let guard = guard.ok_or_else(|| {
        Failure::new(
            "--orphans needs a guard, and the target is none; `nostray ps` lists the guards",
        )
    })?;
    guard.require_running()?;
    let members = members_of(guard)?;
    let this = Process::current()?;
    let mut kept = [vec![this], ancestors(this)].concat();
    // Only on Linux does the orphan of an inner guard stay below that guard.
    for inner in StateFolder::find()?.running()? {
        if inner.logger.is_some() && members.iter().any(|(member, _)| *member == inner.guard) {
            kept.extend(members_of(&inner)?.into_iter().map(|(member, _)| member));
        }
    }
    let is_ours =
        |it: &Process| guard.is_own_process(*it) || members.iter().any(|(member, _)| member == it);
    // On Linux the keeper adopts an orphan, and says so. On macOS process 1 does, and on Windows nobody.
    let has_parent = |process| {
        ancestors(process)
            .first()
            .is_some_and(|it| it.is_running() && is_ours(it))
    };
    let orphans = members.iter().filter(|(process, entry)| {
        let is_wanted = entry.verdict == Judgement::Spared || is_started(&entry.argv);
        !is_wanted && !kept.contains(process) && (entry.orphan || !has_parent(*process))
    });
    let spared = (members.iter()).filter(|(_, entry)| entry.verdict == Judgement::Spared);
    let above_spared = Vec::from_iter(spared.flat_map(|(process, _)| ancestors(*process)));
    let (left, to_stop): (Vec<_>, Vec<_>) =
        (orphans.map(|(process, _)| *process)).partition(|it| above_spared.contains(it));
    for pid in left.iter().map(Process::pid) {
        let warning = format!(
            "the orphan {pid} is left, since a spared process is below it; \
             `nostray stop {pid}` ends both"
        );
        console::say(WARNING, &warning);
    }
    Ok(to_stop)
}

fn members_of(guard: &Record) -> Result<Vec<(Process, ProcessEntry)>, Failure> {
    Client::members(guard)
        .map_err(|error| Failure::new(format!("cannot ask {}: {error}", guard.title())))
}
