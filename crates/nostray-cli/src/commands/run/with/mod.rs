//! `nostray run --with`: the options, and how they change what the guard starts.
//!
//! The guard's root becomes a [supervisor]: this program again, which starts the servers and then
//! the command. So the run's owners, limits and stop cover the servers too. The supervisor stops them
//! before it exits, and whatever is left then is the command's leak.

mod server;
pub mod supervisor;

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, FromArgMatches};
use nostray_engine::runtime::ReadyCheck;
use nostray_engine::runtime::foreground::Job;
use serde::{Deserialize, Serialize};

use super::ready::ReadyOptions;
use crate::status::Failure;

/// It takes the [`Plan`] to the supervisor. In its arguments, a server's command would match the
/// patterns of `--spare` and `--allow`.
const PLAN_VARIABLE: &str = "NOSTRAY_SERVERS";

#[derive(Args)]
struct Flags {
    /// First start this shell command as a server, and stop it at the end; a --ready after it is its own
    #[arg(long, value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    with: Vec<String>,

    #[command(flatten)]
    ready: ReadyOptions,

    /// This process is the supervisor
    #[arg(long, hide = true)]
    as_supervisor: bool,
}

#[derive(Debug, Default)]
pub struct ServerOptions {
    servers: Vec<ServerSpec>,
    pub is_supervisor: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct ServerSpec {
    command: String,
    checks: Vec<ReadyCheck>,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    servers: Vec<ServerSpec>,
    grace: Duration,
    confirm_within: Duration,
}

impl ServerOptions {
    pub fn apply_to(self, job: &mut Job) -> Result<(), Failure> {
        if self.servers.is_empty() {
            return Ok(());
        }
        let plan = Plan {
            servers: self.servers,
            grace: job.keeper.timeouts.grace,
            confirm_within: job.keeper.timeouts.confirm_within,
        };
        let root = &mut job.root;
        let plan = serde_json::json!(plan).to_string();
        root.env.push((PLAN_VARIABLE.into(), Some(plan.into())));
        let program = std::mem::replace(&mut root.program, std::env::current_exe()?.into());
        let before = ["run".into(), "--as-supervisor".into(), "--".into(), program];
        root.args.splice(..0, before);
        Ok(())
    }
}

// These two are written by hand, because the derived ones lose the order of different options.
impl FromArgMatches for ServerOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = Flags::from_arg_matches(matches)?;
        let places = |option| matches.indices_of(option).into_iter().flatten();
        let mut servers = Vec::from_iter(flags.with.into_iter().map(|command| ServerSpec {
            command,
            checks: Vec::new(),
        }));
        for (check, place) in flags.ready.checks().into_iter().zip(places("ready")) {
            let earlier = places("with").filter(|&with| with < place).count();
            let server = servers[..earlier].last_mut().ok_or_else(|| {
                let cause = "--ready must come after the --with that it is for\n";
                clap::Error::raw(ErrorKind::MissingRequiredArgument, cause)
            })?;
            server.checks.push(check);
        }
        Ok(Self {
            servers,
            is_supervisor: flags.as_supervisor,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}

impl Args for ServerOptions {
    fn augment_args(command: clap::Command) -> clap::Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Flags::augment_args_for_update(command)
    }
}
