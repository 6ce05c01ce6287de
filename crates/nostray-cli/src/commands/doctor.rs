//! `nostray doctor`

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nostray::{Fate, Loss, Verdict};
use nostray_engine::model::LimitMethod;
use nostray_engine::runtime::Exit;
use serde::Serialize;

use super::trials::{Findings, Fixture};
use crate::output::console;
use crate::output::json::to_json;
use crate::report::Report;
use crate::status::{self, Failure};

#[derive(clap::Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Try each promise on real processes, within a minute, for a bug report
    #[arg(long)]
    full: bool,

    #[arg(long, hide = true)]
    role: Option<Role>,

    #[command(flatten)]
    fixture: Fixture,
}

/// The doctor's test runs this same program as its parent and child, so that it needs no other
/// program.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Role {
    Parent,
    Child,
    /// Has a shell leave children in the background.
    Jobs,
}

/// Each of these jobs races with the guard, so one would prove little.
const JOBS: usize = 5;
const SHELL: &str = "/bin/sh";

#[derive(Serialize)]
struct Diagnosis {
    schema: u32,
    version: &'static str,
    system: &'static str,
    verdict: Verdict,
    found: bool,
    named: bool,
    stopped: bool,
    /// Null where there is no Unix shell.
    background_jobs: Option<BackgroundJobs>,
    lost: Vec<Loss>,
    limits: LimitMethod,
    #[serde(flatten)]
    full: Option<Findings>,
}

#[derive(Serialize)]
struct BackgroundJobs {
    started: usize,
    found: usize,
}

impl Doctor {
    pub fn execute(self) -> Result<Exit, Failure> {
        let program = std::env::current_exe()
            .ok()
            .or_else(|| std::env::args_os().next().map(PathBuf::from))
            .unwrap_or_default();
        let code = match self.role {
            Some(Role::Parent) => leave_child(&program).map(|()| 0),
            Some(Role::Jobs) => leave_jobs(&program).map(|()| 0),
            Some(Role::Child) => console::print("\n")
                .and_then(|()| io::stdin().read(&mut [0]))
                .map(|_| 0),
            None => (self.fixture.play(&program)).unwrap_or_else(|| self.examine(&program)),
        };
        code.map(Exit::Code)
            .map_err(|error| Failure::new(format!("the trial failed: {error}")))
    }

    fn examine(&self, program: &Path) -> io::Result<i32> {
        let mut diagnosis = diagnose(program)?;
        diagnosis.full = self.full.then(|| Findings::gather(program)).transpose()?;
        diagnosis.print(self.json)
    }
}

/// Leaves an orphan with no environment and none of the command's output streams.
fn leave_child(program: &Path) -> io::Result<()> {
    let mut command = Command::new(program);
    command.args(["doctor", "--role", "child"]).env_clear();
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    child
        .stdout
        .map_or(Ok(()), |mut ready| ready.read_exact(&mut [0]))
}

/// Does what `subprocess.run("sleep 30 &", shell=True)` does: the shell exits at once, and its job
/// shows neither the environment nor the descriptors that the command was given.
fn leave_jobs(program: &Path) -> io::Result<()> {
    crate::os::stop_passing_on_descriptors();
    for _ in 0..JOBS {
        let mut shell = Command::new(SHELL)
            .args(["-c", r#"exec 3<&0; "$0" doctor --role child <&3 &"#])
            .arg(program)
            .env_clear()
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        shell.wait()?;
        (shell.stdout).map_or(Ok(()), |mut ready| ready.read_exact(&mut [0]))?;
    }
    Ok(())
}

/// Runs this program in a role, under a guard.
fn run_trial(program: &Path, role: &str) -> io::Result<Report> {
    let folder = crate::files::temp_dir::TempDir::create("nostray-doctor-")?;
    let path = folder.path().join("report.json");
    let mut guard = Command::new(program);
    guard.args([
        "run",
        "--settle=0",
        "--grace=2s",
        "--confirm-within=5s",
        "--timeout=0",
        "--idle-timeout=0",
        "--max-memory=0",
        "--max-processes=0",
        "--on-leak=ignore",
        "--zombies=ignore",
        "--no-config",
        "--no-baseline",
        "--no-github",
        "--json",
    ]);
    guard
        .arg(&path)
        .arg("--")
        .arg(program)
        .args(["doctor", "--role", role]);
    // If the guard misses the child, the child exits when this input is closed. On Windows it holds
    // the error output open until then.
    let (input, held_open) = io::pipe()?;
    guard
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut running = guard.spawn()?;
    running.wait()?;
    drop(held_open);
    let ran = running.wait_with_output()?;
    let report = std::fs::read(&path)
        .ok()
        .and_then(|text| serde_json::from_slice::<Report>(&text).ok());
    let report = report.filter(|report| report.status.code.is_none_or(|code| code == 0));
    report.ok_or_else(|| io::Error::other(String::from_utf8_lossy(&ran.stderr).trim().to_owned()))
}

fn diagnose(program: &Path) -> io::Result<Diagnosis> {
    let report = run_trial(program, "parent")?;
    let has_shell = crate::os::HAS_POSIX_SHELLS && Path::new(SHELL).exists();
    let jobs = has_shell.then(|| run_trial(program, "jobs")).transpose()?;
    let child = report.processes.first();
    Ok(Diagnosis {
        schema: 1,
        version: env!("CARGO_PKG_VERSION"),
        system: std::env::consts::OS,
        verdict: report.tree,
        found: child.is_some(),
        named: child.is_some_and(|child| child.argv.ends_with(&["child".into()])),
        stopped: child.is_some_and(|child| child.fate != Fate::Running),
        background_jobs: jobs.map(|report| BackgroundJobs {
            started: JOBS,
            found: report.processes.len(),
        }),
        lost: report.lost,
        limits: nostray_engine::os::limit_method(),
        full: None,
    })
}

impl Diagnosis {
    fn to_text(&self) -> String {
        let answer = |holds| if holds { "yes" } else { "no" };
        let limits = match self.limits {
            LimitMethod::Cgroup => "a cgroup",
            LimitMethod::Job => "a job object",
            LimitMethod::Polling => "polling",
            LimitMethod::None => "nothing: processes are hidden",
        };
        let jobs = (self.background_jobs.as_ref()).map(|BackgroundJobs { started, found }| {
            format!("background jobs were found:   {found} of {started}\n")
        });
        let lines = [
            format!("nostray {} on {}\n", self.version, self.system),
            format!("a detached child was found:   {}\n", answer(self.found)),
            format!("it was named:                 {}\n", answer(self.named)),
            format!("it was stopped:               {}\n", answer(self.stopped)),
            jobs.unwrap_or_default(),
            format!("verdict:                      {}\n", self.verdict),
            format!("limits use:                   {limits}\n"),
        ];
        let losses = self.lost.iter().map(|loss| format!("fallback: {loss}\n"));
        let full = self.full.as_ref().map(Findings::to_text);
        lines.into_iter().chain(losses).chain(full).collect()
    }

    /// Returns the exit status.
    fn print(&self, json: bool) -> io::Result<i32> {
        console::print(&if json { to_json(self) } else { self.to_text() })?;
        let has_passed = self.full.as_ref().is_none_or(Findings::have_all_passed);
        Ok(if has_passed && self.stopped && self.verdict.is_gone() {
            0
        } else {
            status::UNCONFIRMED
        })
    }
}
