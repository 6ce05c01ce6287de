//! What `ps`, `stop`, `wait` and `why` are aimed at: a name, a pid, or a port.

use std::io;
use std::str::FromStr;

use nostray::Process;
use nostray_engine::inspect::ancestors;

use super::folder::StateFolder;
use super::name::{Name, current_project};
use super::port::PortUse;
use super::record::{Record, State};
use crate::status::Failure;

#[derive(Clone, Debug)]
pub enum Target {
    Name(Name),
    Pid(u32),
    Port(u16),
}

pub enum Resolved {
    /// One that was found by its name may have ended.
    Guard(Box<Record>),
    /// It is no guard, though it may be under one.
    Process(Process),
    /// At least one listener can be seen.
    Port(PortUse),
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(port) = text.strip_prefix(':') {
            let port = port.parse().ok().filter(|&port| port != 0);
            (port.map(Self::Port)).ok_or_else(|| "a port is a number from 1 to 65535".into())
        } else if let Ok(pid) = text.parse() {
            Ok(Self::Pid(pid))
        } else {
            let refused = |cause| format!("it is no pid, :PORT or name: {cause}");
            text.parse().map(Self::Name).map_err(refused)
        }
    }
}

impl Target {
    pub fn resolve(&self) -> Result<Resolved, Failure> {
        Ok(match self {
            Self::Name(name) => Resolved::Guard(name.resolve()?.into()),
            Self::Pid(pid) => {
                let process = Process::of(*pid)?;
                let mut guards = running_guards().into_iter();
                match guards.find(|record| record.is_own_process(process)) {
                    Some(record) => Resolved::Guard(record.into()),
                    None => Resolved::Process(process),
                }
            }
            Self::Port(port) => Resolved::Port(PortUse::find(*port, &running_guards())?),
        })
    }
}

impl Resolved {
    /// The guard that the target stands for. A port stands for the named guard of its listeners. It
    /// does not stand for an unnamed one or the caller's own, which may be a whole session.
    pub fn whole_guard(&self) -> Option<&Record> {
        match self {
            Self::Guard(record) => Some(record),
            Self::Process(_) => None,
            Self::Port(port) => port
                .guard()
                .filter(|it| it.name.is_some() && !it.is_around_us()),
        }
    }

    /// The processes at the top of what was found. A guard that has ended has none.
    pub fn tops(&self) -> Vec<Process> {
        match self {
            Self::Guard(record) if record.state() != State::Running => Vec::new(),
            Self::Guard(record) => vec![record.top()],
            Self::Process(process) => vec![*process],
            Self::Port(port) => port.listeners.iter().map(|it| it.process).collect(),
        }
    }
}

impl Name {
    /// The guard that has this name in the current project, or else the last one that had it.
    pub fn resolve(&self) -> Result<Record, Failure> {
        let (records, project) = (StateFolder::find()?.records()?, current_project()?);
        let holder = self.holder(&records, &project).cloned();
        let holder = holder.ok_or_else(|| Failure::new(self.unknown(&records, &project)))?;
        Ok(holder.reloaded())
    }
}

impl Record {
    /// A guard may note its end and exit after its record was read, and would then seem lost.
    pub fn reloaded(&self) -> Self {
        let folder = StateFolder::find().ok();
        let now = folder.and_then(|folder| folder.load(&self.id));
        now.unwrap_or_else(|| self.clone())
    }

    /// Whether the calling process is below this guard's keeper.
    pub fn is_around_us(&self) -> bool {
        let above = Process::current().map(ancestors).unwrap_or_default();
        self.state() == State::Running && self.keeper.is_some_and(|it| above.contains(&it))
    }

    /// For a command that needs the guard to be running.
    pub fn require_running(&self) -> io::Result<()> {
        match self.state() {
            State::Running => Ok(()),
            _ => Err(io::Error::other(self.how_it_ended())),
        }
    }

    pub fn how_it_ended(&self) -> String {
        let title = self.title();
        match (self.report(), &self.end) {
            (Some(report), _) => format!("{title} has ended: its command {}", report.status),
            (None, Some(_)) => format!("{title} has detached its processes, which may still run"),
            (None, None) if !self.is_of_this_boot() => {
                format!("{title} ended when the machine restarted")
            }
            (None, None) => match self.leftovers().first() {
                Some(root) => format!(
                    "{title} was killed, and its command still runs as pid {}",
                    root.pid()
                ),
                None => {
                    format!("{title} has gone without a report, so its processes may still run")
                }
            },
        }
    }
}

/// A pid or a port has a meaning even where the records cannot be read.
fn running_guards() -> Vec<Record> {
    let running = StateFolder::find().and_then(|folder| folder.running());
    running.unwrap_or_default()
}
