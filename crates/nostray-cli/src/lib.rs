//! The `nostray` command. This library exists for the command's own tests, and has no stable API.

mod baseline;
mod commands;
mod config;
mod console;
mod guard;
mod input;
mod json;
mod mask;
mod picture;
mod policy;
mod quote;
mod report;
mod review;
mod rulebook;
mod settings;
mod status;
mod sys;
mod variable;
mod whole;

use clap::Parser;
use nostray::engine::{self, Conclusion};

use crate::commands::Command;
use crate::commands::run::Run;

/// No process outlives its owner.
#[derive(Parser)]
#[command(name = "nostray", bin_name = "nostray", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn parse() -> Result<Command, clap::Error> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    match Run::without_options(&arguments).filter(|_| !Run::has_variables()) {
        Some(run) => Ok(Command::Run(run.into())),
        None => parse_options(),
    }
}

/// Out of line, so that a run without options need not page it in.
#[inline(never)]
fn parse_options() -> Result<Command, clap::Error> {
    Cli::try_parse().map(|cli| cli.command)
}

#[doc(hidden)]
pub fn main() -> ! {
    let conclusion = match parse() {
        Ok(command) => command.execute().unwrap_or_else(|failure| {
            console::say(console::ERROR, &failure.message);
            Conclusion::Code(failure.code)
        }),
        Err(usage) if usage.use_stderr() => {
            console::show_foreign(&usage.render().to_string());
            Conclusion::Code(status::OWN_FAILURE)
        }
        Err(help) => {
            let _ = help.print();
            Conclusion::Code(0)
        }
    };
    engine::exit(conclusion)
}
