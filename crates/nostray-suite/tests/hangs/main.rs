//! Why a run hung: the wait states and the cause, `nostray why`, `--test-timeout` and stacks.

#[cfg(target_os = "linux")]
mod causes;
#[cfg(target_os = "linux")]
mod dumps;
mod limits;
mod reports;
#[cfg(target_os = "linux")]
mod test_timeout;
mod why;

use nostray_suite::{Guard, Run, TIMED_OUT, with_growing_timeout};
use serde_json::Value;

// The keeper of a killed run is still leaving when its test ends.
nostray_test::guard_suite!(settle = nostray_test::budget());

/// Repeats a run with a growing timeout, given in the form `500ms`, until its report `is_wanted`.
/// An earlier run may have timed out before the command had reached its hang.
#[track_caller]
fn timed_out<'a>(guard: impl Fn(&str) -> Guard<'a>, is_wanted: impl Fn(&Value) -> bool) -> Run {
    with_growing_timeout(|timeout| {
        let run = guard(&format!("{}ms", timeout.as_millis())).run();
        run.assert_ended(TIMED_OUT);
        is_wanted(&run.report).then_some(run)
    })
}

/// The cause in a report's `hang`, with `N` for each pid.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
fn cause_in(hang: &Value) -> String {
    let mut parts = hang["cause"].as_str().unwrap_or_default().split("(pid ");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        text + "(pid N" + part.trim_start_matches(|it: char| it.is_ascii_digit())
    })
}
