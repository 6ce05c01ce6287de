//! Puts a wait, and the cause of a hang, into words.

use std::collections::HashMap;

use nostray_engine::inspect::hang::{Cause, Examined, WaitingFor as State};
use nostray_engine::text::{command_line, program_name};

use super::WaitingFor;
use crate::output::console::{count, cut};
use crate::report::formats::text::some_of;

const COMMAND_WIDTH: usize = 100;

/// A wait for more processes than this names only the first of them.
const MOST_NAMED: usize = 2;

pub struct Wording<'a>(HashMap<u32, &'a Examined>);

/// The processes that the sentence names, besides the cause's own.
pub fn others_in(cause: &Cause) -> impl Iterator<Item = u32> {
    let named = cause.state.pids().iter().take(MOST_NAMED);
    cause.waiter.into_iter().chain(named.copied())
}

/// A command line whose program has lost its folder.
pub fn short_command(argv: &[String], name: &str) -> String {
    let mut argv = argv.to_vec();
    // A process that has rewritten its title has one argument, which may have any slash in it.
    if let Some(program) = argv
        .first_mut()
        .filter(|it| it.ends_with(".exe") || !it.contains(' '))
    {
        *program = program_name(program).into();
    }
    cut(&command_line(&argv, name), COMMAND_WIDTH)
}

pub fn ports_phrase(ports: &[u16]) -> Option<String> {
    let noun = if ports.len() == 1 { "port" } else { "ports" };
    let numbers = some_of(ports.iter().map(u16::to_string));
    (!ports.is_empty()).then(|| format!("{noun} {numbers}"))
}

impl<'a> Wording<'a> {
    pub fn new(processes: &'a [Examined]) -> Self {
        Self(HashMap::from_iter(
            processes.iter().map(|it| (it.row.process.pid(), it)),
        ))
    }

    pub fn waiting_for(&self, state: &State) -> WaitingFor {
        let (kind, text) = self.kind_and_text(state);
        WaitingFor {
            kind: kind.into(),
            text,
            pids: state.pids().to_vec(),
            file: match state {
                State::Lock { file, .. } => file.as_ref().map(|it| it.display().to_string()),
                _ => None,
            },
        }
    }

    /// The text can follow the word "is".
    fn kind_and_text(&self, state: &State) -> (&'static str, String) {
        let others = self.list(state.pids());
        let verb = |one, many| if state.pids().len() == 1 { one } else { many };
        let clause = |text: String| {
            if others.is_empty() {
                String::new()
            } else {
                text
            }
        };
        let plain = |kind, text: &str| (kind, text.to_owned());
        match state {
            State::Reaping => plain("zombie", "a zombie"),
            State::Continuation => plain("stopped", "stopped"),
            State::Cpu { .. } if state.has_whole_core() => plain("cpu", "using a whole core"),
            State::Cpu { percent } => (
                "cpu",
                format!("trying to use a whole core, and getting {percent}% of one"),
            ),
            State::Work { percent } => ("working", format!("working, on {percent}% of a core")),
            State::Lock { file, .. } => {
                let file = file
                    .as_ref()
                    .map_or("a file".into(), |it| it.to_string_lossy());
                let holder = clause(format!(", which {others} holds"));
                ("lock", format!("waiting for a lock on {file}{holder}"))
            }
            State::FullPipe { .. } => {
                let reader = clause(format!(" that {others} {} not read", verb("does", "do")));
                ("full_pipe", format!("blocked on a full pipe{reader}"))
            }
            State::Child { pids } if pids.is_empty() => plain("child", "waiting for a child"),
            State::Child { .. } => ("child", format!("waiting for {others}")),
            State::Terminal => plain("terminal", "waiting for input from the terminal"),
            State::Input {
                is_uncertain,
                descriptor,
                ..
            } => {
                let holds = format!("{others} {} open", verb("holds", "hold"));
                let text = match (is_uncertain, descriptor) {
                    (true, _) => format!("waiting, perhaps for a pipe that {holds}"),
                    (_, 0) => format!("reading its stdin{}", clause(format!(", which {holds}"))),
                    _ => format!("reading a pipe{}", clause(format!(" that {holds}"))),
                };
                (if *is_uncertain { "sleeping" } else { "pipe" }, text)
            }
            State::Kernel => plain(
                "kernel",
                "blocked in the kernel, where no signal reaches it",
            ),
            State::Socket => plain("socket", "waiting on a socket"),
            State::Timer => plain("timer", "sleeping on a timer"),
            State::Events => plain("events", "waiting for events"),
            State::Signal => plain("signal", "waiting for a signal"),
            State::Thread => plain("thread", "waiting on a mutex or a condition"),
            State::Something => plain("sleeping", "sleeping"),
            State::Unknown => plain("unknown", "still running"),
        }
    }

    pub fn sentence(&self, cause: &Cause) -> String {
        let about = &self.0[&cause.pid].row.description;
        let subject = format!(
            "{} (pid {})",
            short_command(&about.argv, &about.name),
            cause.pid
        );
        let waiter = cause.waiter.map(|pid| self.label(pid)).unwrap_or_default();
        let state = match &cause.state {
            State::Input { is_uncertain, .. } if cause.is_holder => {
                let kind = match self.0[&cause.pid] {
                    holder if holder.is_outside => "a process outside the tree",
                    holder if holder.row.is_adopted => "an orphan",
                    _ => "a descendant of an orphan",
                };
                let reads = if *is_uncertain {
                    "has open for reading"
                } else {
                    "reads"
                };
                return format!("{kind}, {subject}, holds the pipe that {waiter} {reads}");
            }
            State::Input {
                descriptor: 0,
                writers,
                ..
            } if !writers.is_empty() => {
                let verb = if writers.len() == 1 { "has" } else { "have" };
                format!(
                    "reading its stdin, which {} {verb} not closed",
                    self.list(writers)
                )
            }
            state => self.kind_and_text(state).1,
        };
        let ports = ports_phrase(&about.ports).map(|ports| format!(" listens on {ports} and"));
        let waits = cause.waiter.map(|pid| {
            let is_named = cause
                .state
                .pids()
                .iter()
                .take(MOST_NAMED)
                .any(|&it| it == pid);
            let waiter = if is_named { self.name(pid) } else { waiter };
            format!(", and {waiter} waits for {}", self.name(cause.pid))
        });
        let (ports, waits) = (ports.unwrap_or_default(), waits.unwrap_or_default());
        format!("{subject}{ports} is {state}{waits}")
    }

    /// The program's name. The system's name for a process may be that of its main thread.
    fn name(&self, pid: u32) -> String {
        let Some(about) = self.0.get(&pid).map(|it| &it.row.description) else {
            return "a process".into();
        };
        let program = about
            .argv
            .first()
            .filter(|it| !it.is_empty() && !it.contains(' '));
        cut(program.map_or(&about.name, |it| program_name(it)), 40)
    }

    fn label(&self, pid: u32) -> String {
        let is_outside = self.0.get(&pid).is_none_or(|it| it.is_outside);
        let place = if is_outside { ", outside the tree" } else { "" };
        format!("{} (pid {pid}{place})", self.name(pid))
    }

    fn list(&self, pids: &[u32]) -> String {
        match pids {
            [first, rest @ ..] if pids.len() > MOST_NAMED => {
                let others = count(rest.len(), "other", "others");
                format!("{} and {others}", self.label(*first))
            }
            _ => Vec::from_iter(pids.iter().map(|&pid| self.label(pid))).join(" and "),
        }
    }
}
