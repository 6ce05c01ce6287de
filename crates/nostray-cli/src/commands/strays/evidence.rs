//! Why a process is taken for a leftover.

use std::collections::HashMap;

use nostray::{Judgement, Process};
use nostray_engine::model::{ProcessInfo, identity_of, process_of};
use nostray_engine::os;
use nostray_engine::text::command_line;
use serde::Serialize;

use crate::guards::{GUARD_VARIABLE, Record, State};
use crate::output::console::cut;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Spared,
    Detached,
    /// Its guard tried to stop it, and could not.
    Survived,
    KilledGuard,
    Suspected,
}

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub kind: Kind,
    /// The guard that left it. A suspected process has none.
    pub guard: Option<&'a Record>,
}

impl Evidence<'_> {
    pub fn in_words(&self) -> String {
        let run = self.guard.map_or_else(String::new, |guard| {
            let command = cut(&command_line(&guard.command, ""), 60);
            match &guard.name {
                Some(_) => format!("{} ({command})", guard.title()),
                None => format!("an earlier run ({command})"),
            }
        });
        match self.kind {
            Kind::Spared => format!("spared by {run}"),
            Kind::Detached => format!("detached by {run}"),
            Kind::Survived => format!("survived the stop of {run}"),
            Kind::KilledGuard => format!("left by {run}, which was killed"),
            Kind::Suspected => "only suspected: the process that started it has gone".into(),
        }
    }
}

/// What the guards that no longer run have written down.
pub struct History<'a> {
    /// A key is a whole identity, so a later process with the same pid is not found.
    left: HashMap<Process, Evidence<'a>>,
    killed: HashMap<&'a str, &'a Record>,
}

impl<'a> History<'a> {
    pub fn new(records: &'a [Record]) -> Self {
        let (mut left, mut killed) = (HashMap::new(), HashMap::new());
        for record in records.iter().filter(|record| record.is_of_this_boot()) {
            let (state, report) = (record.state(), record.report());
            let entries = report.iter().flat_map(|report| &report.processes);
            let spared = entries.filter(|entry| entry.verdict == Judgement::Spared);
            let spared = Vec::from_iter(spared.map(|entry| entry.pid));
            let is_detached = record.end.as_ref().is_some_and(|end| end.report.is_none());
            for process in record.leftovers() {
                let kind = match state {
                    State::Running => continue,
                    State::Lost => Kind::KilledGuard,
                    State::Ended if is_detached => Kind::Detached,
                    State::Ended if spared.contains(&process.pid()) => Kind::Spared,
                    State::Ended => Kind::Survived,
                };
                let guard = Some(record);
                left.insert(process, Evidence { kind, guard });
            }
            if state == State::Lost {
                killed.insert(&*record.id, record);
            }
        }
        Self { left, killed }
    }

    pub fn evidence_on(&self, seen: &ProcessInfo) -> Option<Evidence<'a>> {
        let found = |kind, guard| Evidence { kind, guard };
        let recorded = self.left.get(&process_of(seen.id)).copied();
        recorded
            .or_else(|| Some(found(Kind::KilledGuard, Some(self.killed_guard_of(seen)?))))
            .or_else(|| os::looks_abandoned(seen).then(|| found(Kind::Suspected, None)))
    }

    fn killed_guard_of(&self, seen: &ProcessInfo) -> Option<&'a Record> {
        if self.killed.is_empty() {
            return None;
        }
        let id = os::variable_reader(seen)(GUARD_VARIABLE)?;
        let guard = self.killed.get(&*id).copied();
        guard.filter(|it| identity_of(it.guard).start <= seen.id.start)
    }
}
