//! `nostray stop --orphans`

use nostray::{Judgement, Process};
use nostray_engine::inspect::ancestors;

use crate::guards::background::is_started;
use crate::guards::{Client, Resolved};
use crate::status::Failure;

/// The processes of the target's guard that have lost their parent.
///
/// Left out are those that the guard spares, the guards that `nostray start` began, which have an
/// owner in place of a parent, and the one that this very command runs under.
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
    let members = Client::members(guard)
        .map_err(|error| Failure::new(format!("cannot ask {}: {error}", guard.title())))?;
    let this = Process::current()?;
    let ours = [vec![this], ancestors(this)].concat();
    let orphans = members.into_iter().filter(|(process, entry)| {
        let is_wanted = entry.verdict == Judgement::Spared || is_started(&entry.argv);
        entry.orphan && !is_wanted && !ours.contains(process)
    });
    Ok(orphans.map(|(process, _)| process).collect())
}
