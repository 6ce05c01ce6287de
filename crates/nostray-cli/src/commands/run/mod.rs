//! `nostray run`, and what `nostray contain` shares with it.

mod contain;
mod ending;
mod guard;
mod hangs;
mod limits;
mod owners;
mod projects;
mod ready;
pub mod settings;
mod start;
mod with;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use nostray_engine::keeper::KeeperConfig;
use nostray_engine::model::{RootSpec, SOCKET_VARIABLE, StartError};
use nostray_engine::os::SingleThreaded;
use nostray_engine::runtime::Exit;
use nostray_engine::runtime::foreground::{self, Job};

pub use self::contain::Contain;
use self::ending::EndingOptions;
use self::guard::Guard;
use self::hangs::{DumpOption, Examiner, TestTimeout};
use self::limits::LimitOptions;
use self::owners::OwnerOptions;
use self::settings::GuardOptions;
pub use self::start::Start;
use self::with::ServerOptions;
use crate::config::{Config, ConfigOptions};
use crate::files::{Destination, Format, InUse, destination};
use crate::guards::{Name, Registration};
use crate::report::reporter::ReporterOptions;
use crate::rules::severity::Reaction;
use crate::status::Failure;

const AFTER_HELP: &str = "\
A duration D is seconds (1.5) or has a unit (500ms, 30s, 2m, 1h, 1d). Patterns and owners repeat.

Exit status: the command's own if it failed; else 122 unconfirmed, 123 leaked.
124 timed out or over a limit, 125 bad usage or our own failure, 126 not runnable, 127 not found.";

#[derive(clap::Args, Debug, Default)]
#[command(after_help = AFTER_HELP, args_override_self = true)]
pub struct Run {
    #[command(flatten)]
    guard: GuardOptions,

    #[command(flatten)]
    test_timeout: TestTimeout,

    #[command(flatten)]
    servers: ServerOptions,

    #[command(flatten)]
    options: RunOptions,

    #[command(flatten)]
    reporter: ReporterOptions,

    #[command(flatten)]
    config: ConfigOptions,
}

#[derive(clap::Args, Debug, Default)]
struct RunOptions {
    #[command(flatten)]
    owners: OwnerOptions,

    #[command(flatten)]
    ending: EndingOptions,

    #[command(flatten)]
    limits: LimitOptions,

    /// The name by which `nostray ps`, `stop` and `wait` find this guard from the same project
    #[arg(long)]
    name: Option<Name>,

    /// The id and the logger that `nostray start` chose for this guard.
    #[arg(skip)]
    started: Option<(String, nostray::Process)>,

    #[command(flatten)]
    dump: DumpOption,

    /// Write the report to this file, to a new file in this directory, or with - to stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,

    /// Refuse to run the command if no guard can be set up
    #[arg(long)]
    require_guard: bool,

    /// On Windows, put the arguments into the command line without quoting them
    #[arg(long, hide = true)]
    raw_args: bool,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self, process: SingleThreaded) -> Result<Exit, Failure> {
        if self.servers.is_supervisor {
            return with::supervisor::supervise(&self.options.command);
        }
        let invocation = Invocation {
            verb: Verb::Run,
            servers: self.servers,
            guard: self.guard,
            options: self.options,
            reporter: self.reporter,
        };
        invocation.execute(process, || {
            Ok(self.test_timeout.override_in(self.config.load()?))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Run,
    Contain,
}

/// The command line of either verb.
struct Invocation {
    verb: Verb,
    servers: ServerOptions,
    guard: GuardOptions,
    options: RunOptions,
    reporter: ReporterOptions,
}

impl Invocation {
    /// `load_config` gives the settings that apply where no flag is given.
    fn execute(
        self,
        process: SingleThreaded,
        load_config: impl FnOnce() -> Result<Config, Failure>,
    ) -> Result<Exit, Failure> {
        let in_use = InUse::by(&self.options.command);
        let reports = [
            (self.options.json.clone(), Format::Json),
            (self.reporter.result.junit.clone(), Format::Junit),
        ];
        let (job, guard) = destination::prepare_reports(&reports, in_use, |in_use| {
            self.prepare(load_config()?, in_use)
        })?;
        let (program, guard) = (job.root.program.clone(), Arc::new(guard));
        foreground::run(process, job, guard.clone()).or_else(|error| {
            let has_told_host = guard.has_host && matches!(error, StartError::Command(_));
            let refused = |cause: String| (Failure::new(&cause), cause);
            let (failure, cause) = match error {
                StartError::Command(error) => {
                    (Failure::to_run(&program, &error), error.to_string())
                }
                StartError::Guard(cause) if guard.has_host => {
                    refused(format!("no guard can be set up: {cause}"))
                }
                StartError::Guard(cause) => refused(format!(
                    "no guard can be set up, and --require-guard is given: {cause}"
                )),
                StartError::Control(cause) => refused(cause.to_string()),
            };
            guard.did_not_start(failure.code, cause);
            match has_told_host {
                true => Ok(Exit::Code(failure.code)),
                false => Err(failure),
            }
        })
    }

    fn prepare(self, config: Config, mut in_use: InUse) -> Result<(Job, Guard), Failure> {
        let Self { verb, options, .. } = self;
        let reporter = self.reporter.resolve(&config, &mut in_use)?;
        let require_guard = options.require_guard || config.require_guard.unwrap_or(false);
        let test_timeout = config.test_timeout;
        let limits = options.limits.resolve(&config);
        let mut examiner = Examiner::new(&options.dump, &config);
        let ending = options.ending.or_from(&config);
        let (timeouts, rule_set) = self.guard.resolve(config);
        let json = options
            .json
            .map(|path| Destination::prepare(path, Format::Json, &mut in_use));
        let json = json.transpose()?;
        let (program, args) = options
            .command
            .split_first()
            .ok_or_else(|| Failure::new("no command"))?;
        let offers_scopes = verb == Verb::Run;
        let mut root = RootSpec {
            program: program.clone(),
            args: args.to_vec(),
            raw_args: (0..args.len()).filter(|_| options.raw_args).collect(),
            scopes: offers_scopes,
            require_guard,
            ..RootSpec::default()
        };
        if !offers_scopes {
            // A plugin inside would otherwise obey the settings of an enclosing `nostray run`.
            root.env.push((SOCKET_VARIABLE.into(), None));
        }
        let holds_tree = options.owners.hold;
        options.owners.add_to(&mut root)?;
        let registration = Registration::new(options.name, options.started, &mut root);
        let has_host = root.control.is_some();
        let is_quiet = verb == Verb::Contain
            && reporter.policy.on_leak == Reaction::Ignore
            && reporter.policy.zombies == Reaction::Ignore;
        let mut job = Job {
            root,
            stop_on: Vec::new(),
            keeper: KeeperConfig {
                timeouts,
                holds_tree,
                offers_scopes,
                announces_waits: !is_quiet && std::io::stderr().is_terminal(),
                describes_members: reporter.policy.on_leak != Reaction::Ignore
                    || has_host
                    || json.is_some()
                    || reporter.baseline.is_some(),
                test_timeout,
                limits,
                always_reports_losses: json.is_some(),
                ..KeeperConfig::default()
            },
            writes_report: json.is_some(),
            writes_stream: json
                .iter()
                .chain(&reporter.junit)
                .any(Destination::is_stream),
        };
        ending.apply_to(&mut job);
        self.servers.apply_to(&mut job)?;
        examiner.apply_to(&mut job);
        let command: Vec<String> = options
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let no_scope_warning = offers_scopes.then(|| projects::warning(&command));
        let guard = Guard {
            command,
            timeout: timeouts.timeout,
            test_timeout,
            examiner,
            rule_set,
            reporter,
            json,
            is_quiet,
            has_host,
            registration,
            seen_in_scopes: Default::default(),
            no_scope_warning: no_scope_warning.flatten(),
        };
        Ok((job, guard))
    }
}
