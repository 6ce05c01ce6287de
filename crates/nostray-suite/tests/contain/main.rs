//! `nostray contain`, the options that end a run, and the control protocol.

#[cfg(unix)]
mod bad_requests;
#[cfg(unix)]
mod control;
mod defaults;
#[cfg(unix)]
mod host;
mod owners;
#[cfg(unix)]
mod steps;
mod until_empty;

use nostray_suite::{Guard, Script, TestDir};

/// The command line `nostray contain OPTIONS -- COMMAND`, with a confirmation that load cannot outlast.
fn contained(dir: &TestDir, options: &str, command: &Script) -> Script {
    let contain = dir.nostray("contain --confirm-within 1d").words(options);
    command.argv().iter().fold(contain.word("--"), Script::word)
}

/// `nostray contain` around a command, with its report and output kept for the test.
fn contain<'a>(dir: &'a TestDir, options: &str, command: Script) -> Guard<'a> {
    let options = format!("--json {} {options}", Guard::REPORT);
    Guard::new(dir, contained(dir, &options, &command))
}

nostray_test::guard_suite!();
