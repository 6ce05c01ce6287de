//! `nostray blame`: which test leaks or hangs, in a project that knows nothing of nostray.
//!
//! The runner is told to start each test binary through us (`wrapper`), so that the binary gets a
//! guard of its own, and we learn exactly how a leaking one was started. Its tests are then
//! started the same way, one at a time (`search`).

mod cargo;
mod go;
mod guard;
mod report;
mod runner;
mod search;
mod session;
mod wrapper;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;
use std::{io, thread};

use nostray_engine::runtime::Exit;

use crate::config::{ConfigOptions, env};
use crate::output::console::{self, PLAIN, Stream, count};
use crate::output::mask;
use crate::status::{self, Failure};
use cargo::Cargo;
use go::Go;
use guard::Guard;
use runner::Runner;
use search::Search;
use session::{Binary, Session};

const AFTER_HELP: &str = "Exit status: 124 if a test binary timed out; else 123 if anything leaked; else the command's own.";

#[derive(clap::Args)]
// Each `nostray run` that blame starts reads the variables for itself.
#[command(after_help = AFTER_HELP, mut_args = env::without_variable)]
pub struct Blame {
    /// How many tests to rerun at once [default: the number of CPUs]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    guard: Guard,

    /// Run COMMAND as one test binary, on behalf of the runner
    #[arg(long, hide = true)]
    wrap: bool,

    /// `cargo test …` or `go test …`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Blame {
    pub fn execute(mut self) -> Result<Exit, Failure> {
        let exit = if self.wrap {
            wrapper::run(&self.command).map(Exit::Like)
        } else {
            self.guard
                .configure(ConfigOptions::from_environment().load()?)?;
            self.investigate()
        };
        exit.map_err(|error| Failure::new(error.to_string()))
    }

    fn investigate(&self) -> io::Result<Exit> {
        let runner = recognise(&self.command)?;
        let session = Session::create(&self.guard)?;
        let mut command = self.guard.around_runner()?;
        session.export_to(&mut command);
        runner.run_wrapped(&mut command)?;
        let status = command.status().map_err(context("start a guard"))?;

        let mut suspects = session.binaries()?;
        if suspects.is_empty() && status.success() {
            return Err(io::Error::other(runner.why_nothing_ran()));
        }
        let checked = suspects.len();
        suspects.retain(Binary::is_suspect);
        let jobs = self.jobs.or(thread::available_parallelism().ok());
        let search = Search {
            runner: &*runner,
            guard: &self.guard,
            session: &session,
            jobs: jobs.map_or(1, NonZeroUsize::get),
        };
        let results = search.among(&suspects)?;
        if results.is_empty() {
            if checked > 0 {
                let binaries = count(checked, "test binary", "test binaries");
                console::say(PLAIN, &format!("no leak in {binaries}"));
            }
            return Ok(Exit::Like(status));
        }
        report::of(&results, &*runner, &self.guard).show();
        Ok(Exit::Code(
            match results.iter().any(|it| it.timed_out.is_some()) {
                true => status::TIMED_OUT,
                false => status::LEAKED,
            },
        ))
    }
}

fn recognise(command: &[OsString]) -> io::Result<Box<dyn Runner>> {
    let words = Vec::from_iter(command.iter().map(|word| word.display().to_string()));
    let shown = || mask::for_stream(Stream::Stderr, &words);
    if let Some(place) = command.iter().position(|word| word.to_str().is_none()) {
        let word = &shown()[place];
        return Err(io::Error::other(format!("{word:?} is not valid Unicode")));
    }
    let program = Path::new(&words[0])
        .file_stem()
        .and_then(|stem| stem.to_str());
    // Versioned toolchains are called go1.22.3 and so on.
    let runner: Option<Box<dyn Runner>> = match program {
        Some("cargo") => Cargo::parse(&words).map(|cargo| Box::new(cargo) as _),
        Some(name) if name == "go" || name.starts_with("go1") => {
            Go::parse(&words)?.map(|go| Box::new(go) as _)
        }
        _ => None,
    };
    runner.ok_or_else(|| {
        io::Error::other(format!(
            "blame understands `cargo test` and `go test`, not {:?}; \
             under `nostray run`, nextest and pytest name the leaking test by themselves",
            shown().join(" ")
        ))
    })
}

fn context(doing: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {doing}: {error}"))
}
