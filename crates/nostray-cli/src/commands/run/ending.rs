//! The options that say when a run ends, and in which steps its processes are stopped.

use std::time::Duration;

use clap::Args;
use nostray::{Signal, parse_duration};
use nostray_engine::model::StopSteps;
use nostray_engine::os;
use nostray_engine::runtime::foreground::Job;

use crate::config::{Config, Order, parse_signal};

/// How long an MCP client waits between closing a server's input and sending it SIGTERM.
const EOF_WAIT_FOR_STDIN: Duration = Duration::from_secs(2);

#[derive(Args, Debug, Default)]
pub struct EndingOptions {
    /// Once the owner has gone, let the command exit by itself for this long [default: 2s with
    /// --owner stdin, else 0]
    #[arg(long, value_name = "D", value_parser = parse_duration, allow_hyphen_values = true)]
    eof_wait: Option<Duration>,

    /// Stop all processes when nostray gets one of these signals, instead of passing it on
    #[arg(long, value_name = "SIGNAL,...", value_delimiter = ',', value_parser = parse_catchable)]
    stop_on: Vec<Signal>,

    /// The signal that asks a process to exit, as a name or a number; KILL skips the grace [default: TERM]
    #[arg(long, value_name = "SIGNAL", value_parser = parse_sendable)]
    signal: Option<Signal>,

    /// Signal all processes at once, or each when its parent has gone [default: together]
    #[arg(long, value_name = "ORDER")]
    stop_order: Option<Order>,

    /// Go on after the command's exit, until its last process has exited
    #[arg(long)]
    until_empty: bool,
}

impl EndingOptions {
    /// The file's settings apply where no flag is given.
    pub fn or_from(self, file: &Config) -> Self {
        Self {
            eof_wait: self.eof_wait.or(file.eof_wait),
            signal: self.signal.or(file.signal),
            stop_order: self.stop_order.or(file.stop_order),
            ..self
        }
    }

    pub fn apply_to(self, job: &mut Job) {
        let default_wait = job.root.is_owned_by_stdin.then_some(EOF_WAIT_FOR_STDIN);
        let polite = self.signal.unwrap_or(Signal::Terminate);
        job.stop_on = self.stop_on;
        job.keeper.eof_wait = (self.eof_wait.or(default_wait)).filter(|wait| !wait.is_zero());
        job.keeper.until_empty = self.until_empty;
        job.keeper.steps = Some(StopSteps {
            polite: (polite != Signal::Kill).then_some(polite),
            order: self.stop_order.map(Into::into).unwrap_or_default(),
            ..StopSteps::unasked(&job.keeper.timeouts)
        });
    }
}

fn parse_catchable(name: &str) -> Result<Signal, String> {
    let signal = parse_signal(name)?;
    match os::can_catch(signal) {
        true => Ok(signal),
        false => Err("nostray cannot catch that signal".into()),
    }
}

fn parse_sendable(name: &str) -> Result<Signal, String> {
    let signal = parse_signal(name)?;
    match os::can_send(signal) {
        true => Ok(signal),
        false => {
            Err("this system cannot send that signal; use TERM, INT, HUP, QUIT or KILL".into())
        }
    }
}
