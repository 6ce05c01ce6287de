//! The guard around a whole test binary. It takes over before `main`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io, process};

use nostray::{EndedBy, Outcome, Process, Verdict};
use nostray_engine::model::exit_code::OWN_FAILURE;
use nostray_engine::os::{exit_like, is_launched_keeper};

use super::report::Report;
use super::{Enabled, GUARDED_BINARY, Options, is_guarded, say, warn_unguarded};
use crate::os;

/// Runs this test binary under a keeper. Write it once, anywhere in the binary's source.
///
/// A leak fails a passing suite with status 123, a failing suite keeps its status, and a suite
/// that is killed leaves nothing behind. Outside `cfg(test)` it expands to nothing.
///
/// ```
/// nostray_test::guard_suite!(allow = "sccache", settle = std::time::Duration::from_secs(2));
/// # fn main() {}
/// ```
///
/// | option | |
/// |---|---|
/// | `only = "text"` | only a process whose command line contains the text is a leak; repeatable |
/// | `allow = "text"` | such a process is stopped, but is no failure; repeatable |
/// | `settle = Duration` | how long a process may take to exit unaided; else `NOSTRAY_SETTLE`, else 500 ms |
/// | `fail_on_zombies = true` | also fail for a child that exited and was never waited for |
/// | `timeout = Duration` | stop everything and fail after this long |
#[macro_export]
macro_rules! guard_suite {
    ($($key:ident = $value:expr),* $(,)?) => {
        #[cfg(test)]
        $crate::__before_main! {
            $crate::__private::guard_suite($crate::__private::Options::default()$(.$key($value))*)
        }
    };
}

/// Returns only if the tests are to run in this process, and otherwise exits. It must be called
/// before `main`.
pub fn guard_suite(options: Options) {
    match run_guarded(&options) {
        Ok(None) => {}
        Ok(Some(outcome)) => finish(&outcome, &options),
        Err(message) => {
            say(&message);
            process::exit(OWN_FAILURE);
        }
    }
}

fn run_guarded(options: &Options) -> Result<Option<Outcome>, String> {
    // A keeper is a copy of this binary. Where constructors run in link order, this one runs in
    // it too, before the hook that makes it a keeper.
    if is_launched_keeper() || Enabled::from_environment()? != Enabled::All {
        return Ok(None);
    }
    let (binary, arguments) = match invocation() {
        Ok(invocation) => invocation,
        Err(error) => {
            warn_unguarded(format_args!("cannot find this test binary: {error}"));
            return Ok(None);
        }
    };
    if is_guarded(&binary) {
        return Ok(None);
    }
    // If the tests run here after all, the copies of this binary that they start need no guard.
    os::set_variable_before_main(GUARDED_BINARY, binary.as_os_str());
    if arguments.iter().any(|argument| argument == "--list") || is_helper_of_a_test(&binary) {
        return Ok(None);
    }
    match options.command(&binary)?.args(arguments).spawn() {
        Ok(mut tree) => match tree.wait() {
            Ok(outcome) => Ok(Some(outcome)),
            Err(error) => Err(format!("cannot wait for the suite: {error}")),
        },
        Err(error) => {
            warn_unguarded(error);
            Ok(None)
        }
    }
}

fn invocation() -> io::Result<(PathBuf, Vec<OsString>)> {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    if arguments.is_empty() {
        // With musl, std has no arguments until `main`.
        let argv = Process::current()?.describe()?.argv;
        arguments = argv.into_iter().map(OsString::from).collect();
    }
    let binary = env::current_exe()?;
    Ok((binary, arguments.into_iter().skip(1).collect()))
}

/// A test may start its own binary as a helper, with an environment that lacks `GUARDED_BINARY`.
fn is_helper_of_a_test(binary: &Path) -> bool {
    let parent = Process::parent().and_then(|parent| parent.describe());
    parent.is_ok_and(|parent| parent.argv.first().map(Path::new) == Some(binary))
}

fn finish(outcome: &Outcome, options: &Options) -> ! {
    if outcome.verdict == Verdict::Unguarded {
        warn_unguarded("this system cannot track processes");
    }
    let report = Report::new("the suite", outcome, options);
    for message in &report.messages {
        say(message);
    }
    match outcome.status {
        Some(status) if outcome.ended_by == EndedBy::Exit && !status.success() => exit_like(status),
        Some(_) => process::exit(report.fault.unwrap_or(0)),
        None => process::exit(report.fault.unwrap_or(OWN_FAILURE)),
    }
}
