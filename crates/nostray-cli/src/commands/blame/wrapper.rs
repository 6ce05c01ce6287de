//! What the runner starts in place of each test binary.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::{env, fs, io};

use super::context;
use super::session::{self, Binary, Session};

/// The words that follow the path of `nostray` in the runner's configuration.
pub const ARGUMENTS: &str = "blame --wrap --";

/// Runs the binary under a guard and returns its status. A leak is only recorded, so the runner
/// sees no failure.
pub fn run(command_line: &[OsString]) -> io::Result<ExitStatus> {
    let (session, settings) = Session::join()?;
    let (path, arguments) = command_line.split_first().expect("clap requires a command");
    let run_directory = session.run_directory()?;
    let report = run_directory.join("report.json");

    let mut command = settings.guard.around_tests(&report, None)?;
    command.args(command_line);
    disarm_suite_guard(&mut command);
    // Remove our variables, so that a runner that a test starts does not use the wrapper.
    let (ours, variables): (Vec<_>, Vec<_>) = env::vars_os()
        .filter(|variable| !settings.is_inherited(variable))
        .partition(|(name, value)| {
            name == session::VARIABLE || value.to_string_lossy().ends_with(ARGUMENTS)
        });
    for (name, _) in ours {
        command.env_remove(name);
    }
    let status = command.status().map_err(context("start a guard"))?;

    let (leaks, timed_out) = settings.guard.findings_in(&report)?;
    let mut binary = Binary {
        path: path.clone(),
        kept: path.clone(),
        arguments: arguments.to_vec(),
        directory: env::current_dir()?.into(),
        variables: Vec::new(),
        leaks,
        timed_out,
    };
    if binary.is_suspect() {
        binary.variables = variables;
        binary.kept =
            keep(Path::new(path), &run_directory).map_err(context("keep a test binary"))?;
    }
    binary.record(&run_directory)?;
    Ok(status)
}

/// Switches off `guard_suite!()`, which would stop a leak before our guard could see it.
pub fn disarm_suite_guard(command: &mut Command) {
    if crate::config::env::read("NOSTRAY_GUARDS").is_none_or(|guards| guards != "none") {
        command.env("NOSTRAY_GUARDS", "tests");
    }
}

/// Returns a path at which the binary can be rerun. Go deletes a test binary once it has run, so
/// that is linked or copied. Cargo's stay where they are, because tests find other binaries
/// relative to their own path.
fn keep(binary: &Path, run_directory: &Path) -> io::Result<OsString> {
    let name = binary.file_name().unwrap_or_default();
    if !name
        .to_string_lossy()
        .trim_end_matches(".exe")
        .ends_with(".test")
    {
        return Ok(binary.into());
    }
    let kept = run_directory.join(name);
    fs::hard_link(binary, &kept).or_else(|_| fs::copy(binary, &kept).map(drop))?;
    Ok(kept.into())
}
