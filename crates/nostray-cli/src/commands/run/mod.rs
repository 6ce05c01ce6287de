//! `nostray run`

mod guard;
pub mod settings;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use nostray::Process;
use nostray_engine::keeper::KeeperConfig;
use nostray_engine::model::{RootSpec, StartError, identity_of};
use nostray_engine::os::SingleThreaded;
use nostray_engine::runtime::Exit;
use nostray_engine::runtime::foreground::{self, Job};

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
    pub fn execute(self, process: SingleThreaded) -> Result<Exit, Failure> {
        let in_use = InUse::by(&self.command);
        let reports = [
            (self.json.clone(), Format::Json),
            (self.reporter.junit.clone(), Format::Junit),
        ];
        let (job, guard) =
            destination::prepare_reports(&reports, in_use, |in_use| self.prepare(in_use))?;
        let (program, guard) = (job.root.program.clone(), Arc::new(guard));
        foreground::run(process, job, guard.clone()).map_err(|error| {
            let refused = |cause: String| (Failure::new(&cause), cause);
            let (failure, cause) = match error {
                StartError::Command(error) => {
                    (Failure::to_run(&program, &error), error.to_string())
                }
                StartError::Guard(cause) => refused(format!(
                    "no guard can be set up, and --require-guard is given: {cause}"
                )),
                StartError::Control(cause) => refused(cause.to_string()),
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
            root: RootSpec {
                program: program.clone(),
                args: args.to_vec(),
                scopes: true,
                other_owners: Vec::from_iter(owner.map(identity_of)),
                require_guard,
                ..RootSpec::default()
            },
            keeper: KeeperConfig {
                timeouts,
                offers_scopes: true,
                announces_waits: std::io::stderr().is_terminal(),
                describes_members: reporter.policy.on_leak != Reaction::Ignore
                    || json.is_some()
                    || reporter.baseline.is_some(),
                always_reports_losses: json.is_some(),
                ..KeeperConfig::default()
            },
            writes_report: json.is_some(),
            writes_stream: json
                .iter()
                .chain(&reporter.junit)
                .any(Destination::is_stream),
        };
        let command = self
            .command
            .iter()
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
