//! `nostray run`

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use nostray::Process;
use nostray::engine::{self, Conclusion, Job, RunError};

use crate::config::ConfigOptions;
use crate::guard::Guard;
use crate::policy::Reaction;
use crate::report::Destination;
use crate::review::ReviewOptions;
use crate::settings::GuardOptions;
use crate::status::Failure;

const AFTER_HELP: &str = "\
A duration D is seconds (1.5) or has a unit (500ms, 30s, 2m, 1h, 1d). Patterns repeat.

Exit status: the command's own if it failed; else 122 unconfirmed, 123 leaked.
124 timed out, 125 bad usage or our own failure, 126 not runnable, 127 not found.";

/// Those that set an option.
const VARIABLES: [&str; 12] = [
    "NOSTRAY_BASELINE",
    "NOSTRAY_CONFIG",
    "NOSTRAY_CONFIRM_WITHIN",
    "NOSTRAY_GRACE",
    "NOSTRAY_NO_GITHUB",
    "NOSTRAY_NO_KNOWN",
    "NOSTRAY_ON_LEAK",
    "NOSTRAY_SETTLE",
    "NOSTRAY_TIMEOUT",
    "NOSTRAY_TRUST_CONFIG",
    "NOSTRAY_UPDATE_BASELINE",
    "NOSTRAY_ZOMBIES",
];

#[derive(clap::Args, Debug, Default)]
#[command(after_help = AFTER_HELP, args_override_self = true)]
pub struct Run {
    #[command(flatten)]
    guard: GuardOptions,

    /// Also stop the tree when this process ends
    #[arg(long, value_name = "PID|parent")]
    owner: Option<String>,

    /// Write the report to this file, or to a new file in this directory
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,

    /// Refuse to run the command if no guard can be set up
    #[arg(long)]
    require_guard: bool,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    review: ReviewOptions,

    #[command(flatten)]
    config: ConfigOptions,
}

impl Run {
    /// The run that these arguments ask for, if it has no options. Building the parser would take
    /// a tenth of such a run's time.
    pub fn without_options(arguments: &[OsString]) -> Option<Self> {
        let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
        let command = match arguments.strip_prefix(&["run".into()])? {
            [separator, command @ ..] if separator == "--" => command,
            command => Some(command).filter(|command| !command.first().is_some_and(is_option))?,
        };
        (!command.is_empty()).then(|| Self {
            command: command.to_vec(),
            ..Self::default()
        })
    }

    /// Whether the environment sets an option.
    pub fn has_variables() -> bool {
        VARIABLES
            .iter()
            .any(|name| std::env::var_os(name).is_some())
    }

    // Apart from the other subcommands, so that a short run pages in less.
    #[inline(never)]
    pub fn execute(self) -> Result<Conclusion, Failure> {
        let config = self.config.load()?;
        let review = self.review.resolve(&config)?;
        let require_guard = self.require_guard || config.require_guard.unwrap_or(false);
        let (windows, rulebook) = self.guard.resolve(config);
        let owner = self.owner.as_deref().map(find_owner).transpose()?;
        let json = self
            .json
            .map(|path| Destination::prepare(path, "report", "json"));
        let json = json.transpose()?;
        review.check_apart(json.as_ref())?;
        let (program, args) = self
            .command
            .split_first()
            .ok_or_else(|| Failure::new("no command"))?;
        let job = Job {
            program: program.clone(),
            args: args.to_vec(),
            windows,
            owner,
            require_guard,
            announce: std::io::stderr().is_terminal(),
            describe: review.policy.on_leak != Reaction::Ignore
                || json.is_some()
                || review.baseline.is_some(),
            full_report: json.is_some(),
            keep_open: Vec::new(),
        };
        let is_named = json.is_some() || review.names_command();
        let words = self.command.iter().filter(|_| is_named);
        let command = words
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let guard = Arc::new(Guard {
            command,
            timeout: windows.timeout,
            rulebook,
            review,
            json,
            seen_in_scopes: Default::default(),
        });
        engine::run(job, guard.clone()).map_err(|error| {
            let (failure, cause) = match error {
                RunError::Command(error) => (Failure::to_run(program, &error), error.to_string()),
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

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::commands::Command;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn the_short_cut_reads_as_the_parser_does() {
        if Run::has_variables() {
            return eprintln!("skipped: the parser would read the NOSTRAY_ variables");
        }
        for line in [
            "run a",
            "run -- a --json x",
            "run a -- -b",
            "run -- -- -a",
            "run help",
        ] {
            let parsed = crate::Cli::parse_from(words(&format!("nostray {line}"))).command;
            let Command::Run(parsed) = parsed else {
                panic!("{line}")
            };
            assert_eq!(
                format!("{:?}", Run::without_options(&words(line))),
                format!("{:?}", Some(parsed))
            );
        }
    }

    #[test]
    fn the_short_cut_knows_every_variable() {
        let mut cli = crate::Cli::command();
        cli.build();
        let options = cli.find_subcommand("run").unwrap().get_arguments();
        let mut variables = Vec::from_iter(options.filter_map(clap::Arg::get_env));
        variables.sort();
        assert_eq!(variables, VARIABLES);
    }

    #[test]
    fn anything_else_goes_to_the_parser() {
        for line in ["run", "run --", "run -h", "run --settle 1 a", "ps 1"] {
            assert!(Run::without_options(&words(line)).is_none(), "{line}");
        }
    }
}
