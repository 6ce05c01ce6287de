//! A guard's upkeep of its own record. A record that cannot be written never fails a run.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use nostray::{Fate, Member, Process};
use nostray_engine::model::{RootSpec, process_of, shorten};
use nostray_engine::os::{lock, principal};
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
    owners: Vec<Process>,
    /// Taken before the command starts, so that a guard inside this one always counts as younger.
    began: Duration,
    /// A named guard has it from the start, and an unnamed one from its first use.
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
            owners: root.other_owners.iter().copied().map(process_of).collect(),
            began: now(),
            entry: Mutex::default(),
        }
    }

    /// Fails if the name is taken, or if `nostray start` would leave a guard that cannot be found.
    pub fn claim_name(&self, command: &[String]) -> io::Result<()> {
        let Some(name) = &self.name else {
            return Ok(());
        };
        let entry = self.new_entry(command);
        match entry.and_then(|entry| claim(name, &entry.0, &entry.1).map(|()| entry)) {
            Ok(entry) => *lock(&self.entry) = Some(entry),
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            Err(error) if self.logger.is_some() => return Err(error),
            Err(error) => console::say(
                WARNING,
                &format!("running without the name '{name}': {error}"),
            ),
        }
        Ok(())
    }

    fn new_entry(&self, command: &[String]) -> io::Result<(StateFolder, Record)> {
        let folder = std::env::current_dir().ok();
        let record = Record {
            id: self.id.clone(),
            pid_space: pid_space().clone(),
            name: self.name.as_ref().map(Name::to_string),
            project: self.name.as_ref().map(|_| current_project()).transpose()?,
            command: shorten(masked(command), LONGEST_COMMAND),
            folder: folder.map(|folder| folder.display().to_string()),
            began: self.began,
            owners: self.owners.clone(),
            guard: principal().map_or_else(Process::current, |id| Ok(process_of(id)))?,
            keeper: None,
            address: None,
            root: None,
            logger: self.logger,
            end: None,
        };
        Ok((StateFolder::create()?, record))
    }

    /// The usual run has no name and leaves nothing. Its keeper does nothing here, and the command's
    /// own process writes and removes one file at times when it would only be waiting.
    pub fn note(
        &self,
        milestone: Milestone<'_>,
        command: &[String],
        report_of: impl FnOnce(&Finished) -> Value,
    ) {
        let is_named = self.name.is_some();
        let is_worth_keeping = |it: &Finished| is_named || !left(&it.outcome.processes).is_empty();
        match milestone {
            Milestone::Started(started) if is_named => {
                self.with_entry(command, |folder, record| {
                    record.note_start(started);
                    folder.save(record)
                })
            }
            Milestone::Announced(started) if !is_named => {
                self.with_entry(command, |folder, record| {
                    record.note_start(started);
                    folder.add(record)
                })
            }
            Milestone::Ended(finished) if is_worth_keeping(finished) => self.end(
                command,
                Some(report_of(finished)),
                &finished.outcome.processes,
            ),
            Milestone::Detached(members) => self.end(command, None, members),
            Milestone::Concluded(finished) => self.with_entry(command, |folder, record| {
                if !is_worth_keeping(finished) {
                    folder.remove_record(&self.id);
                }
                if is_named || record.began.subsec_micros() % RUNS_PER_SWEEP == 0 {
                    folder.sweep();
                }
                Ok(())
            }),
            Milestone::Started(_) | Milestone::Announced(_) | Milestone::Ended(_) => {}
        }
    }

    fn end(&self, command: &[String], report: Option<Value>, members: &[Member]) {
        self.with_entry(command, |folder, record| {
            // The file has what the other of the guard's two processes has noted.
            let mut record = folder.load(&self.id).unwrap_or_else(|| record.clone());
            let left = left(members);
            record.end = Some(End { report, left });
            folder.save(&record)
        })
    }

    fn with_entry(
        &self,
        command: &[String],
        work: impl FnOnce(&StateFolder, &mut Record) -> io::Result<()>,
    ) {
        let mut entry = lock(&self.entry);
        // A name that could not be claimed must not get into a record.
        if entry.is_none() && self.name.is_none() {
            *entry = self.new_entry(command).ok();
        }
        if let Some((folder, record)) = &mut *entry {
            let _ = work(folder, record);
        }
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
