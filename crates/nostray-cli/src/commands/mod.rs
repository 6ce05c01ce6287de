//! One file for each subcommand.

mod blame;
mod completions;
mod doctor;
mod logs;
mod man;
mod probe;
mod ps;
mod report;
mod run;
mod stop;
mod strays;
mod trials;
mod wait;
mod why;

use nostray_engine::os::SingleThreaded;
use nostray_engine::runtime::Exit;
pub use probe::REPORT as PROBE_REPORT;

use crate::status::Failure;

// Deferred, so that a start builds the options of one subcommand only.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command; then name, stop and confirm gone whatever it left running
    Run(Box<run::Run>),
    /// Run a command so that none of its processes outlives it or its owner, and say nothing
    Contain(Box<run::Contain>),
    /// Start a command in the background, under a guard with a name
    Start(Box<run::Start>),
    /// Find the tests that leak or hang under `cargo test` or `go test`, by rerunning them one by one
    Blame(Box<blame::Blame>),
    /// Merge the JSON reports of many runs into one summary and exit status
    Report(Box<report::Report>),
    /// Find out whether a program cleans up after itself when its terminal closes
    Probe(Box<probe::Probe>),
    /// List the commands that nostray guards, or show the processes under a name, a pid or a :PORT
    Ps(ps::Ps),
    /// Say why a command hangs: what each of its processes is waiting for
    Why(why::Why),
    /// End a guard, a process or the listener on a port, with its descendants
    Stop(stop::Stop),
    /// List the processes that earlier runs left behind, and stop them
    Strays(strays::Strays),
    /// Wait until a guard or a process has ended
    Wait(wait::Wait),
    /// Print the output of a command that `nostray start` began
    Logs(logs::Logs),
    /// Show what this machine supports, by trying a real detached child
    Doctor(doctor::Doctor),
    /// Print a completion script for a shell
    Completions(completions::Completions),
    /// Write the man pages to a directory
    Man(man::Man),
}

impl Command {
    pub fn execute(self, process: SingleThreaded) -> Result<Exit, Failure> {
        match self {
            Self::Run(run) => run.execute(process),
            Self::Contain(contain) => contain.execute(process),
            Self::Start(start) => start.execute(process),
            Self::Blame(blame) => blame.execute(),
            Self::Report(report) => report.execute(),
            Self::Probe(probe) => probe.execute(),
            Self::Ps(ps) => ps.execute(),
            Self::Why(why) => why.execute(),
            Self::Stop(stop) => stop.execute(),
            Self::Strays(strays) => strays.execute(),
            Self::Wait(wait) => wait.execute(),
            Self::Logs(logs) => logs.execute(),
            Self::Doctor(doctor) => doctor.execute(),
            Self::Completions(completions) => completions.execute(),
            Self::Man(man) => man.execute(),
        }
    }
}
