//! The `nostray` command. This library exists for the command's own tests, and has no stable API.

mod commands;
mod config;
mod files;
mod guards;
mod os;
mod output;
mod report;
mod rules;
mod stacks;
mod status;

use clap::Parser;
use nostray_engine::runtime::Exit;

use crate::commands::Command;
#[cfg(fuzzing)]
pub use crate::guards::property::state_file;
use crate::output::{console, usage};

/// No process outlives its owner.
#[derive(Parser)]
#[command(name = "nostray", bin_name = "nostray", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The subcommands and their options, from which `docs/reference.md` is written.
#[doc(hidden)]
pub fn definitions() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

#[doc(hidden)]
pub fn main() -> ! {
    let process = os::at_start();
    let exit = match Cli::try_parse() {
        Ok(cli) => cli.command.execute(process).unwrap_or_else(|failure| {
            console::say(console::ERROR, &failure.message);
            Exit::Code(failure.code)
        }),
        Err(error) if error.use_stderr() => {
            usage::refuse(&error);
            Exit::Code(status::OWN_FAILURE)
        }
        Err(help) => {
            let _ = help.print();
            Exit::Code(0)
        }
    };
    exit.now()
}
