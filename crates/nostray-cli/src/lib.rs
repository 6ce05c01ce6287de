//! The `nostray` command. This library exists for the command's own tests, and has no stable API.

mod baseline;
mod commands;
mod config;
mod console;
mod guard;
mod input;
mod json;
mod mask;
mod os;
mod output;
mod picture;
mod policy;
mod quote;
mod report;
mod review;
mod rulebook;
mod scratch;
mod settings;
mod status;
mod usage;
mod variable;
mod whole;

use clap::Parser;
use nostray_engine::protocol::Exit;
use nostray_engine::runtime::foreground;

use crate::commands::Command;

/// No process outlives its owner.
#[derive(Parser)]
#[command(name = "nostray", bin_name = "nostray", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[doc(hidden)]
pub fn main() -> ! {
    let exit = match Cli::try_parse() {
        Ok(cli) => cli.command.execute().unwrap_or_else(|failure| {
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
    foreground::exit(exit)
}
