//! `nostray run`

mod guard;
pub mod settings;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use nostray::Process;
use nostray_engine::protocol::Exit;
use nostray_engine::runtime::foreground;
use nostray_engine::runtime::foreground::{Job, RunError};

use self::guard::Guard;
use self::settings::GuardOptions;
use crate::config::ConfigOptions;
use crate::files::{Destination, Format, InUse, destination};
use crate::report::reporter::ReporterOptions;
use crate::rules::severity::Reaction;
use crate::status::Failure;

const AFTER_HELP: &str = "\
A duration D is seconds (1.5) or has a unit (500ms, 30s, 2m, 1h, 1d). Patterns repeat.

Exit status: the command's own if it failed; else 122 unconfirmed, 123 leaked.
124 timed out, 125 bad usage or our own failure, 126 not runnable, 127 not found.";

#[derive(clap::Args, Debug, Default)]
#[command(after_help = AFTER_HELP, args_override_self = true)]
pub struct Run {
    #[command(flatten)]
    guard: GuardOptions,

    /// Also stop the tree when this process ends
    #[arg(long, value_name = "PID|parent")]
    owner: Option<String>,

    /// Write the report to this file, to a new file in this directory, or with - to stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,

    /// Refuse to run the command if no guard can be set up
    #[arg(long)]
    require_guard: bool,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    reporter: ReporterOptions,

    #[command(flatten)]
    config: ConfigOptions,
}

impl Run {
    pub fn execute(self) -> Result<Exit, Failure> {
        let in_use = InUse::by(&self.command);
        let reports = [
            (self.json.clone(), Format::Json),
            (self.reporter.junit.clone(), Format::Junit),
        ];
        let (job, guard) =
            destination::prepare_reports(&reports, in_use, |in_use| self.prepare(in_use))?;
        let (program, guard) = (job.program.clone(), Arc::new(guard));
        foreground::run(job, guard.clone()).map_err(|error| {
            let (failure, cause) = match error {
                RunError::Command(error) => (Failure::to_run(&program, &error), error.to_string()),
                RunError::Guard(cause) => {
                    let cause =
                        format!("no guard can be set up, and --require-guard is given: {cause}");
                    (Failure::new(&cause), cause)
                }
            };
            guard.did_not_start(failure.code, cause);
            failure
        })
    }

    fn prepare(self, mut in_use: InUse) -> Result<(Job, Guard), Failure> {
        let config = self.config.load()?;
        let reporter = self.reporter.resolve(&config, &mut in_use)?;
        let require_guard = self.require_guard || config.require_guard.unwrap_or(false);
        let (timeouts, rule_set) = self.guard.resolve(config);
        let owner = self.owner.as_deref().map(find_owner).transpose()?;
        let json = self
            .json
            .map(|path| Destination::prepare(path, Format::Json, &mut in_use));
        let json = json.transpose()?;
        let (program, args) = self
            .command
            .split_first()
            .ok_or_else(|| Failure::new("no command"))?;
        let job = Job {
            program: program.clone(),
            args: args.to_vec(),
            timeouts,
            owner,
            require_guard,
            announce: std::io::stderr().is_terminal(),
            describe: reporter.policy.on_leak != Reaction::Ignore
                || json.is_some()
                || reporter.baseline.is_some(),
            full_report: json.is_some(),
            keep_open: json
                .iter()
                .chain(&reporter.junit)
                .filter_map(Destination::descriptor)
                .collect(),
        };
        let is_named = json.is_some() || reporter.names_command();
        let words = self.command.iter().filter(|_| is_named);
        let command = words
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let guard = Guard {
            command,
            timeout: timeouts.timeout,
            rule_set,
            reporter,
            json,
            seen_in_scopes: Default::default(),
        };
        Ok((job, guard))
    }
}

fn find_owner(name: &str) -> Result<Process, Failure> {
    let refused = |cause: &dyn std::fmt::Display| Failure::new(format!("--owner {name}: {cause}"));
    let owner = match name.parse() {
        Ok(pid) => Process::of(pid),
        Err(_) if name == "parent" => Process::parent(),
        Err(_) => return Err(refused(&"it is neither a process id nor 'parent'")),
    };
    let owner = owner.map_err(|error| refused(&error))?;
    if owner.is_running() {
        Ok(owner)
    } else {
        Err(refused(&format!("process {} is not running", owner.pid())))
    }
}
