//! `nostray start`: `contain` in the background, with a name and a log.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use nostray::Process;
use nostray_engine::os::{self, SingleThreaded};
use nostray_engine::runtime::{Exit, ReadyCheck};
use serde_json::json;

use super::contain::{Contain, STOP_ORDER_HELP};
use super::ending::EndingOptions;
use super::limits::LimitOptions;
use super::owners::find_owner;
use super::ready::{self, ReadyOptions, not_ready};
use super::settings::TreeOptions;
use crate::config::env;
use crate::guards::background::{Assignment, Background};
use crate::guards::{Client, Log, Name, Record, StateFolder, Summary, Waits};
use crate::guards::{current_project, new_id, stop_guard};
use crate::output::console::{self, WARNING};
use crate::output::json::to_json;
use crate::status::{self, Failure};

const AFTER_HELP: &str = "\
The command is stopped when its owner ends. That is --owner, else NOSTRAY_OWNER, else the
terminal's shell. `nostray logs`, `ps`, `wait` and `stop` take the name.

Exit status: 0 started, and ready; 122 a stop was not confirmed; 124 not ready in time; 125 bad usage,
a taken name or port, an end before it was ready, or our own failure; 126 not runnable; 127 not found.";

const OWNER_VARIABLE: &str = "NOSTRAY_OWNER";

const NO_OWNER: &str = "there is no terminal whose shell could own the command; give --owner PID, \
    set NOSTRAY_OWNER, or let it run until it is stopped with --owner none";

/// An earlier start of the same name may be waiting out the grace of the guard that it replaces.
const TURN_PATIENCE: Duration = Duration::from_secs(300);

/// A guard notes the start within milliseconds, unless it cannot write its record.
const START_PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, args_override_self = true, mut_args = env::without_variable)]
#[command(mut_arg("stop_order", |option| option.help(STOP_ORDER_HELP)))]
#[command(mut_arg("eof_wait", |option| option.hide(true)))]
pub struct Start {
    /// The name by which other commands find it from the same project
    #[arg(long)]
    name: Name,

    /// If the name is taken, first stop that guard and confirm it gone
    #[arg(long)]
    replace: bool,

    /// Stop the command when this process ends
    #[arg(long, value_name = "PID|none")]
    owner: Option<String>,

    #[command(flatten)]
    ready: ReadyOptions,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    tree: TreeOptions,

    #[command(flatten)]
    ending: EndingOptions,

    #[command(flatten)]
    limits: LimitOptions,

    /// Leave build daemons running, and wait for other known processes, as `run` does
    #[arg(long)]
    known: bool,

    /// This process is the guard in the background
    #[arg(long, hide = true)]
    as_guard: Option<Assignment>,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Start {
    pub fn execute(mut self, process: SingleThreaded) -> Result<Exit, Failure> {
        if let Some(assignment) = self.as_guard.take() {
            return self.into_guard(assignment)?.execute(process);
        }
        let record = self.launch(self.owner()?)?;
        for check in self.ready.checks() {
            self.await_ready(&record, &check)?;
        }
        console::print(&match self.json {
            true => to_json(&json!({ "schema": 1, "guard": Summary::from(&record) })),
            false => format!("started '{}' (pid {})\n", self.name, record.guard.pid()),
        })?;
        Ok(Exit::Code(0))
    }

    fn into_guard(self, assignment: Assignment) -> Result<Contain, Failure> {
        let mut guard = Contain::default();
        (guard.tree, guard.known) = (self.tree, self.known);
        let options = &mut guard.options;
        options.owners.owner = Vec::from_iter(assignment.owner.map(|pid| pid.to_string()));
        options.name = Some(self.name);
        options.started = Some((assignment.id, Process::of(assignment.logger)?));
        (options.ending, options.command) = (self.ending, self.command);
        options.limits = self.limits;
        // Nothing could find or stop a command that ran in the background without a guard.
        options.require_guard = true;
        Ok(guard)
    }

    fn owner(&self) -> Result<Option<Process>, Failure> {
        let variable = env::read(OWNER_VARIABLE).map(|value| value.display().to_string());
        let (source, given) = match (&self.owner, &variable) {
            (Some(given), _) => ("--owner ", given),
            (None, Some(given)) => ("NOSTRAY_OWNER=", given),
            (None, None) => {
                // Under `ssh -t host nostray start`, this process leads the session itself.
                let leader = os::terminal_leader().filter(|&pid| pid != std::process::id());
                let leader = leader.and_then(|pid| Process::of(pid).ok());
                return leader.map(Some).ok_or_else(|| Failure::new(NO_OWNER));
            }
        };
        let cause = match given.parse::<u32>() {
            _ if given == "none" => return Ok(None),
            Err(_) if given != "parent" => "it is neither a process id nor 'none'",
            _ => match find_owner(given) {
                Ok(owner) => return Ok(Some(owner)),
                Err(_) => "that process is not running, or cannot be seen",
            },
        };
        Err(Failure::new(format!("{source}{given}: {cause}")))
    }

    /// Returns once the command has started.
    fn launch(&self, owner: Option<Process>) -> Result<Record, Failure> {
        let (folder, project) = (StateFolder::create()?, current_project()?);
        let id = new_id();
        folder.check_writable(&id)?;
        // Starts of one name take turns, so that none comes between another's stop and its start.
        let mut key = DefaultHasher::new();
        (self.name.to_string(), &project).hash(&mut key);
        let _turn = folder.lock(&format!("start-{:x}", key.finish()), TURN_PATIENCE)?;
        if let Some(holder) = self.name.holder(&folder.records()?, &project) {
            self.make_way(&holder.reloaded())?;
        }
        for check in self.ready.checks() {
            let failed = |error| Failure::new(format!("cannot start '{}': {error}", self.name));
            check.require_free_port().map_err(failed)?;
        }
        let mut background = Background::spawn(&id, &self.name, owner)
            .map_err(|error| Failure::new(format!("cannot start a guard: {error}")))?;
        let began = Instant::now();
        loop {
            // The exit is looked for first, so that the record of a guard that has exited is final.
            let exit = background.guard.try_wait()?;
            if let Some(record) = folder.load(&id).filter(|record| record.root.is_some()) {
                folder.sweep();
                return Ok(record);
            } else if let Some(exit) = exit {
                let log = Log::of(&folder, &id);
                show_tail(&log, background.logger);
                log.remove();
                let code = exit.code().filter(|&code| code != 0);
                return Err(Failure {
                    code: code.unwrap_or(status::OWN_FAILURE),
                    message: format!("'{}' did not start", self.name),
                });
            }
            if began.elapsed() > START_PATIENCE {
                // Its keeper, if it has one, then stops the command.
                background.guard.kill()?;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// A command that does not get ready is stopped. Its log stays for `nostray logs`.
    fn await_ready(&self, record: &Record, check: &ReadyCheck) -> Result<(), Failure> {
        let Err(cause) = check.wait(|| Client::look_at_port(record, check)) else {
            return Ok(());
        };
        let has_ended = cause.kind() == ErrorKind::UnexpectedEof;
        let members = (!has_ended).then(|| Client::processes(record).unwrap_or_default());
        let ports = members.into_iter().flatten().flat_map(|it| it.ports);
        let mut failure = not_ready(&format!("'{}'", self.name), check, &cause, ports.collect());
        if !stop_guard(record, Waits::default())?.verdict().is_gone() {
            failure.code = status::UNCONFIRMED;
            failure.message += "; its processes are not confirmed gone";
        } else if let Some(code) = record.reloaded().report().and_then(|it| it.status.code)
            && has_ended
        {
            failure.message += &format!(" (exit status: {code})");
        }
        if let Some(logger) = record.logger {
            show_tail(&Log::of(&StateFolder::find()?, &record.id), logger);
        }
        Err(failure)
    }

    /// `earlier` is the last guard that had the name.
    fn make_way(&self, earlier: &Record) -> Result<(), Failure> {
        if earlier.require_running().is_err() {
            if earlier.end.is_none() && !earlier.leftovers().is_empty() {
                console::say(WARNING, &earlier.how_it_ended());
            }
            Ok(())
        } else if !self.replace {
            Err(Failure::new(self.name.taken_by(earlier)))
        } else if stop_guard(earlier, Waits::default())?.verdict().is_gone() {
            Ok(())
        } else {
            Err(Failure {
                code: status::UNCONFIRMED,
                message: format!(
                    "the processes of {} are not confirmed gone, so nothing was started",
                    earlier.title()
                ),
            })
        }
    }
}

/// Shows the last lines of the log of a guard that has ended.
fn show_tail(log: &Log, logger: Process) {
    logger.wait_gone(Log::LAST_WRITES);
    ready::show_tail(log.reader());
}
