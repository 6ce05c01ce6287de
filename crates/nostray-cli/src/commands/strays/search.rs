//! Finds this user's leftovers among the processes that the system shows.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nostray::Process;
use nostray_engine::inspect::{TreeSnapshot, snapshot};
use nostray_engine::model::process_of;
use nostray_engine::os;

use super::evidence::{History, Kind};
use super::in_use::{Owners, has_service_or_application, is_meant_to_stay};
use crate::guards::{State, StateFolder, Summary};
use crate::os::folder_name;

/// A leftover with its descendants, which are stopped with it.
pub struct Stray {
    pub top: Process,
    /// It begins with `top`.
    pub family: TreeSnapshot,
    pub kind: Kind,
    pub reason: String,
    pub guard: Option<Summary>,
}

pub struct Filter {
    /// As [`folder_name`] gives it.
    pub under: Option<PathBuf>,
    pub older_than: Option<Duration>,
}

impl Filter {
    pub fn is_given(&self) -> bool {
        self.under.is_some() || self.older_than.is_some()
    }

    fn passes(&self, stray: &Stray) -> bool {
        let top = &stray.family.rows[0].description;
        // A daemon moves to the root folder, so the folder of its run counts too.
        let of_run = stray.guard.as_ref().and_then(|guard| guard.cwd.as_ref());
        let mut folders = top.cwd.as_deref().into_iter().chain(of_run.map(Path::new));
        let is_under = |under| folders.any(|it| Path::new(&folder_name(it)).starts_with(under));
        self.under.as_ref().is_none_or(is_under) && self.older_than.is_none_or(|it| top.age >= it)
    }
}

/// The oldest first.
pub fn find(filter: &Filter) -> io::Result<Vec<Stray>> {
    // The processes are listed first. A guard that starts one of them has then begun already, and
    // is found among the records or the ancestors.
    let mut processes = os::own_processes()
        .map_err(|error| io::Error::other(format!("cannot list the processes: {error}")))?;
    processes.sort_by_key(|seen| (seen.id.start, seen.id.pid));
    let mut records = StateFolder::find()?.records()?;
    for record in records.iter_mut().filter(|it| it.state() == State::Lost) {
        *record = record.reloaded();
    }
    let (history, owners) = (History::new(&records), Owners::new(&records)?);

    let (mut strays, mut descendants) = (Vec::new(), HashSet::new());
    for seen in &processes {
        let top = process_of(seen.id);
        let evidence = (!descendants.contains(&top)).then(|| history.evidence_on(seen));
        let Some(evidence) = evidence.flatten().filter(|_| !owners.are_above(top)) else {
            continue;
        };
        let family = snapshot(top, &[]).unwrap_or_default();
        let rows = &family.rows[..];
        let (has_exited, is_owned) = (rows.is_empty(), rows.iter().any(|it| owners.include(it)));
        // A stray may be below such an orphan, as a detached command is below its guard.
        if has_exited || evidence.kind == Kind::Suspected && (is_owned || is_meant_to_stay(rows)) {
            continue;
        }
        descendants.extend(rows.iter().skip(1).map(|row| row.process));
        if !is_owned && !has_service_or_application(rows) {
            strays.push(Stray {
                top,
                family,
                kind: evidence.kind,
                reason: evidence.in_words(),
                guard: evidence.guard.map(Summary::from),
            });
        }
    }
    // Two processes that started in one tick of the clock may have been met child first.
    strays.retain(|stray| !descendants.contains(&stray.top) && filter.passes(stray));
    Ok(strays)
}
