//! `nostray doctor --full`: tries each promise on real processes.

mod cases;
mod fixture;
mod trial;

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use serde::Serialize;

use self::cases::{CASES, Case};
pub use self::fixture::Fixture;
use self::trial::Trial;
use crate::files::temp_dir::TempDir;
use crate::output::console::escape_for_logs;
use crate::output::table::align;

/// Together with the doctor's own short test, these keep the command within a minute.
const LONGEST_TRIAL: Duration = Duration::from_secs(12);
const LONGEST_IN_ALL: Duration = Duration::from_secs(50);

#[derive(Serialize)]
pub struct Findings {
    arch: &'static str,
    kernel: Option<String>,
    trials: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    claim: &'static str,
    result: Answer,
    cause: Option<String>,
    /// The standard error of the programs in a trial that failed.
    output: Vec<String>,
    duration_ms: u128,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Passed,
    Failed,
    /// Earlier trials had used up the time.
    Untried,
}

impl Findings {
    /// `program` is this program, which plays every part, so that no other is needed.
    pub fn gather(program: &Path) -> io::Result<Self> {
        let deadline = Instant::now() + LONGEST_IN_ALL;
        let folder = TempDir::create("nostray-doctor-")?;
        let trials = (CASES.iter()).map(|case| attempt(case, program, folder.path(), deadline));
        Ok(Self {
            arch: std::env::consts::ARCH,
            kernel: kernel_version(),
            trials: trials.collect::<io::Result<_>>()?,
        })
    }

    pub fn have_all_passed(&self) -> bool {
        self.trials.iter().all(|it| it.result == Answer::Passed)
    }

    pub fn to_text(&self) -> String {
        let row = |it: &Finding| {
            let result = match it.result {
                Answer::Passed => "ok",
                Answer::Failed => "FAILED",
                Answer::Untried => "untried",
            };
            let details = it.cause.iter().chain(&it.output);
            let details = details.map(|line| format!("\n    {}", escape_for_logs(line)));
            let text = it.claim.to_owned() + &String::from_iter(details);
            ([result.to_owned(), it.name.to_owned()], text)
        };
        let passed = self.trials.iter().filter(|it| it.result == Answer::Passed);
        format!(
            "machine:                      {}, {}\n\n{}\n{} of {} trials passed\n",
            self.arch,
            self.kernel.as_deref().unwrap_or("unknown kernel"),
            align(&Vec::from_iter(self.trials.iter().map(row))),
            passed.count(),
            self.trials.len(),
        )
    }
}

/// A trial has a thread of its own, since what it tests may block. Ending the trial makes its
/// processes exit by themselves, so a thread that is left behind leaves nothing running.
fn attempt(case: &Case, program: &Path, parent: &Path, deadline: Instant) -> io::Result<Finding> {
    let began = Instant::now();
    let finding = |result, cause, output| Finding {
        name: case.name,
        claim: case.claim,
        result,
        cause,
        output,
        duration_ms: began.elapsed().as_millis(),
    };
    if began + LONGEST_TRIAL > deadline {
        return Ok(finding(Answer::Untried, None, Vec::new()));
    }
    let (trial, lock) = Trial::begin(program, parent.join(case.name))?;
    let trial = Arc::new(trial);
    let (sender, receiver) = mpsc::channel();
    let (run, shared) = (case.run, Arc::clone(&trial));
    thread::Builder::new().spawn(move || sender.send(run(&shared)))?;
    let result = receiver.recv_timeout(LONGEST_TRIAL);
    let found = match result.unwrap_or_else(|_| Err(io::Error::other("it did not end in time"))) {
        Ok(()) => finding(Answer::Passed, None, Vec::new()),
        Err(cause) => finding(Answer::Failed, Some(cause.to_string()), trial.complaints()),
    };
    trial.end(lock);
    Ok(found)
}

/// It leaves out the machine's name, since the report is meant to be published.
fn kernel_version() -> Option<String> {
    let (program, arguments) = match std::env::consts::FAMILY {
        "windows" => ("cmd", &["/d", "/c", "ver"][..]),
        _ => ("uname", &["-srv"][..]),
    };
    let mut command = Command::new(program);
    let output = command.args(arguments).stdin(Stdio::null()).output().ok()?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    Some(version).filter(|version| !version.is_empty())
}
