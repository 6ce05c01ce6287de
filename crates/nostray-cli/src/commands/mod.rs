//! One file for each subcommand.

mod blame;
mod completions;
mod doctor;
mod man;
mod report;
mod run;

use nostray::engine::Conclusion;

use crate::status::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a command; then name, stop and confirm gone whatever it left running
    Run(Box<run::Run>),
    /// Find the tests that leak under `cargo test` or `go test`, by rerunning them one by one
    Blame(Box<blame::Blame>),
    /// Merge the JSON reports of many runs into one summary and exit status
    Report(Box<report::Report>),
    /// Show what this machine supports, by trying a real detached child
    Doctor(doctor::Doctor),
    /// Print a completion script for a shell
    Completions(completions::Completions),
    /// Write the man pages to a directory
    Man(man::Man),
}

impl Command {
    pub fn execute(self) -> Result<Conclusion, Failure> {
        match self {
            Self::Run(run) => run.execute(),
            Self::Blame(blame) => blame.execute(),
            Self::Report(report) => report.execute(),
            Self::Doctor(doctor) => doctor.execute(),
            Self::Completions(completions) => completions.execute(),
            Self::Man(man) => man.execute(),
        }
    }
}
