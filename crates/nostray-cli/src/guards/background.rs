//! The two processes that `nostray start` leaves: a guard, and a logger that takes its output.
//!
//! Both are the `nostray` program with a hidden option. The logger is not under the guard, so that
//! it still takes what the command and the guard write during a stop. It exits after the last writer.

use std::io;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;

use nostray::Process;

use super::name::Name;
use crate::os;

const GUARD: [&str; 2] = ["start", "--as-guard="];
const LOGGER: [&str; 2] = ["logs", "--write="];

/// Whether this is the command line of such a guard or logger.
pub fn is_started(argv: &[String]) -> bool {
    let matches = |[subcommand, option]: [&str; 2]| matches!(argv, [_, first, second, ..] if first == subcommand && second.starts_with(option));
    matches(GUARD) || matches(LOGGER)
}

/// What `nostray start` has settled for its guard: the value of `--as-guard`.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub id: String,
    pub logger: u32,
    pub owner: Option<u32>,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let mut fields = text.split(',');
            Some(Self {
                id: parse_id(fields.next()?).ok()?,
                logger: fields.next()?.parse().ok()?,
                owner: fields.next().map(str::parse).transpose().ok()?,
            })
        };
        parse().ok_or(INTERNAL)
    }
}

const INTERNAL: &str = "only `nostray start` gives this option";

/// An id becomes part of a file's name.
pub fn parse_id(text: &str) -> Result<String, &'static str> {
    let is_id = text.chars().all(|it| it.is_ascii_hexdigit() || it == '-');
    is_id.then(|| text.into()).ok_or(INTERNAL)
}

pub struct Background {
    pub guard: Child,
    pub logger: Process,
}

impl Background {
    /// The guard gets this process's own arguments, and so the options that the user gave.
    pub fn spawn(id: &str, name: &Name, owner: Option<Process>) -> io::Result<Self> {
        os::stop_passing_on_descriptors();
        let program = std::env::current_exe()?;
        let command = |[subcommand, option]: [&str; 2], value: &str| {
            let mut command = Command::new(&program);
            command.arg(subcommand).arg(format!("{option}{value}"));
            os::without_terminal(&mut command);
            command
        };
        let (reader, writer) = io::pipe()?;
        let logger = (command(LOGGER, id).arg(name.to_string()))
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let owner = owner.map(|owner| format!(",{}", owner.pid()));
        let assignment = format!("{id},{}{}", logger.id(), owner.unwrap_or_default());
        let logger = Process::of(logger.id())?;
        let guard = (command(GUARD, &assignment).args(std::env::args_os().skip(2)))
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        Ok(Self { guard, logger })
    }
}
