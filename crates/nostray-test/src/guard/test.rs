//! The guard around one test. It reruns the binary with a filter that selects that test alone.

use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::{ExitCode, Termination};
use std::time::Duration;
use std::{env, io};

use nostray::{EndedBy, Stdio, Tree, Verdict};

use super::relay::{Marks, OutputRelay};
use super::report::Report;
use super::{Enabled, Options, is_guarded, warn_unguarded};
use crate::{budget, text};

/// Names the binary and the test that this process was started to run.
const GUARDED_TEST: &str = "NOSTRAY_GUARDED_TEST";
/// The status with which the harness says that a test failed. The test has then said why.
const TEST_FAILED: i32 = 101;
/// How long to wait for output when a survivor may be holding the pipes open.
const DRAIN_BESIDE_SURVIVORS: Duration = Duration::from_secs(2);

/// `path` is the test function's, starting with the name of its crate.
pub fn guard_test<T: Termination>(
    path: &str,
    options: Options,
    body: impl FnOnce() -> T,
) -> ExitCode {
    let name = path.split_once("::").map_or(path, |(_crate, name)| name);
    if Enabled::from_environment().unwrap_or_else(|message| fail(&message)) == Enabled::None {
        return body().report();
    }
    let rerun = match env::current_exe() {
        Ok(binary) if env::var_os(GUARDED_TEST) == Some(identity(&binary, name)) => {
            let _marks = Marks::begin();
            return body().report();
        }
        Ok(binary) => start(&binary, name, &options),
        Err(error) => Err(error),
    };
    match rerun {
        Ok(tree) => {
            check_rerun(tree, name, &options);
            ExitCode::SUCCESS
        }
        Err(error) => {
            warn_unguarded(error);
            body().report()
        }
    }
}

fn identity(binary: &Path, name: &str) -> OsString {
    let mut identity = OsString::from(format!("{name} in "));
    identity.push(binary);
    identity
}

fn start(binary: &Path, name: &str, options: &Options) -> io::Result<Tree> {
    options
        .command(binary)
        .unwrap_or_else(|message| fail(&message))
        .args([name, "--exact", "--include-ignored", "--nocapture"])
        .env(GUARDED_TEST, identity(binary, name))
        .env("NOSTRAY_TEST", name)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

fn check_rerun(mut tree: Tree, name: &str, options: &Options) {
    let relay = OutputRelay::start(&mut tree);
    let outcome = tree
        .wait()
        .unwrap_or_else(|error| fail(&format!("cannot wait for {name}: {error}")));
    let began = relay.finish(match outcome.verdict {
        Verdict::Confirmed => budget::configured_or_default(),
        _ => DRAIN_BESIDE_SURVIVORS,
    });

    let suite_will_warn = env::current_exe().is_ok_and(|binary| is_guarded(&binary));
    if outcome.verdict == Verdict::Unguarded && !suite_will_warn {
        warn_unguarded("this system cannot track processes");
    }
    let report = Report::new(name, &outcome, options);
    for message in &report.messages {
        eprintln!("nostray: {message}");
    }
    match outcome.status {
        Some(status) if outcome.ended_by == EndedBy::Exit => {
            if !status.success() && status.code() != Some(TEST_FAILED) {
                fail(&format!("{name} ended with {status}"));
            }
            if !began {
                fail(&format!("the rerun matched no test named {name}"));
            }
            if !status.success() || report.fault.is_some() {
                fail_silently();
            }
        }
        _ if report.fault.is_some() => fail_silently(),
        _ => fail(&format!("{name} was stopped before it ended")),
    }
}

fn fail(message: &str) -> ! {
    eprintln!("nostray: {message}");
    fail_silently()
}

/// Skips the panic hook, whose location and backtrace would point here and not at the test.
fn fail_silently() -> ! {
    panic::resume_unwind(Box::new("failed under nostray's guard"))
}

/// Does the work of `#[should_panic(expected = …)]`.
#[track_caller]
pub fn should_panic(expected: &str, body: impl FnOnce()) {
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) else {
        panic!("test did not panic as expected");
    };
    let message = text::panic_message(&*payload).unwrap_or_default();
    assert!(
        message.contains(expected),
        "the panic message {message:?} does not contain {expected:?}"
    );
}
