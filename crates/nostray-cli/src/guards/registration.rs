//! A guard's upkeep of its own record. A record that cannot be written never fails a run.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use nostray::{Fate, Member, Process};
use nostray_engine::model::{RootSpec, process_of, shorten};
use nostray_engine::os::lock;
use nostray_engine::protocol::launcher::Finished;
use nostray_engine::runtime::Milestone;
use serde_json::Value;

use super::folder::StateFolder;
use super::name::{Name, current_project};
use super::record::{End, GUARD_VARIABLE, Record, State, new_id, now, pid_space};
use crate::output::console::{self, WARNING};
use crate::output::mask::masked;

const LONGEST_COMMAND: usize = 4096;

/// The lock on names is held for a few milliseconds, unless its holder is suspended.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// One in this many unnamed runs clears out old records, for a user who never runs `nostray ps`.
const RUNS_PER_SWEEP: u32 = 199;

/// On Unix the command and its keeper each have a copy, from the fork on.
pub struct Registration {
    id: String,
    name: Option<Name>,
    logger: Option<Process>,
    entry: Mutex<Option<(StateFolder, Record)>>,
}

impl Registration {
    /// `started` has the id and the logger that `nostray start` chose for this guard.
    pub fn new(
        name: Option<Name>,
        started: Option<(String, Process)>,
        root: &mut RootSpec,
    ) -> Self {
        let (id, logger) = started.unzip();
        let id = id.unwrap_or_else(new_id);
        if name.is_some() {
            root.env.push((GUARD_VARIABLE.into(), Some((&id).into())));
        }
        Self {
            id,
            name,
            logger,
            entry: Mutex::default(),
        }
    }

    /// Fails if the name is taken, or if `nostray start` would leave a guard that cannot be found.
    pub fn register(
        &self,
        guard: io::Result<Process>,
        root: &RootSpec,
        command: &[String],
    ) -> io::Result<()> {
        let entry = guard.and_then(|guard| {
            let (folder, record) = (StateFolder::create()?, self.record(guard, root, command)?);
            if let Some(name) = &self.name {
                claim(name, &folder, &record)?;
            }
            Ok((folder, record))
        });
        match (entry, &self.name) {
            (Ok(entry), _) => *lock(&self.entry) = Some(entry),
            (Err(error), _) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            (Err(error), _) if self.logger.is_some() => return Err(error),
            (Err(error), Some(name)) => console::say(
                WARNING,
                &format!("running without the name '{name}': {error}"),
            ),
            (Err(_), None) => {}
        }
        Ok(())
    }

    fn record(&self, guard: Process, root: &RootSpec, command: &[String]) -> io::Result<Record> {
        let folder = std::env::current_dir().ok();
        Ok(Record {
            id: self.id.clone(),
            pid_space: pid_space().clone(),
            name: self.name.as_ref().map(Name::to_string),
            project: self.name.as_ref().map(|_| current_project()).transpose()?,
            command: shorten(masked(command), LONGEST_COMMAND),
            folder: folder.map(|folder| folder.display().to_string()),
            began: now(),
            owners: root.other_owners.iter().copied().map(process_of).collect(),
            guard,
            keeper: None,
            address: None,
            root: None,
            logger: self.logger,
            end: None,
        })
    }

    /// The usual run, which has no name and leaves nothing, writes one file and removes it.
    pub fn note(&self, milestone: Milestone<'_>, report_of: impl FnOnce(&Finished) -> Value) {
        let Some((folder, record)) = &mut *lock(&self.entry) else {
            return;
        };
        let is_named = self.name.is_some();
        let is_worth_keeping = |it: &Finished| is_named || !left(&it.outcome.processes).is_empty();
        match milestone {
            Milestone::Listening { keeper, address } => {
                (record.keeper, record.address) = (keeper, address.map(String::from));
                if !is_named {
                    return drop(folder.add(record));
                }
            }
            Milestone::Started(root) if is_named => record.root = Some(root),
            Milestone::Ended(finished) if is_worth_keeping(finished) => {
                // If the keeper was killed, this is the command's copy, which lacks what it noted.
                *record = folder.load(&self.id).unwrap_or_else(|| record.clone());
                record.end = Some(End {
                    report: Some(report_of(finished)),
                    left: left(&finished.outcome.processes),
                })
            }
            Milestone::Detached(members) => {
                let (report, left) = (None, left(members));
                record.end = Some(End { report, left });
            }
            Milestone::Concluded(finished) => {
                if !is_worth_keeping(finished) {
                    folder.remove_record(&self.id);
                }
                if is_named || record.began.subsec_micros() % RUNS_PER_SWEEP == 0 {
                    folder.sweep();
                }
                return;
            }
            Milestone::Started(_) | Milestone::Ended(_) => return,
        }
        let _ = folder.save(record);
    }

    /// For a command that does not start, or starts without a guard.
    pub fn withdraw(&self) {
        if let Some((folder, _)) = lock(&self.entry).take() {
            folder.remove_record(&self.id);
        }
    }
}

/// Of two guards that want one name, the second finds the first one's record, because each looks
/// and writes under the same lock.
fn claim(name: &Name, folder: &StateFolder, record: &Record) -> io::Result<()> {
    let _lock = folder.lock("names", LOCK_PATIENCE)?;
    let running = folder.running()?;
    match name.holder(&running, record.project.as_deref().unwrap_or_default()) {
        Some(holder) if holder.state() == State::Running => Err(io::Error::new(
            io::ErrorKind::AddrInUse,
            name.taken_by(holder),
        )),
        _ => folder.save(record).map_err(|error| folder.unusable(error)),
    }
}

fn left(members: &[Member]) -> Vec<Process> {
    let running = members.iter().filter(|member| member.fate == Fate::Running);
    running.map(|member| member.process).collect()
}
