//! The `nostray` command. This library exists for the command's own tests, and has no stable API.

mod commands;
mod console;
mod guard;
mod known;
mod report;
mod rulebook;
mod settings;
mod status;

use clap::Parser;
use nostray::engine::{self, Conclusion};

/// No process outlives its owner.
#[derive(Parser)]
#[command(name = "nostray", bin_name = "nostray", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

#[doc(hidden)]
pub fn main() -> ! {
    let conclusion = match Cli::try_parse() {
        Ok(cli) => cli.command.execute().unwrap_or_else(|failure| {
            console::say(console::ERROR, &failure.message);
            Conclusion::Code(failure.code)
        }),
        Err(usage) => {
            let _ = usage.print();
            Conclusion::Code(if usage.use_stderr() {
                status::OWN_FAILURE
            } else {
                0
            })
        }
    };
    engine::exit(conclusion)
}
