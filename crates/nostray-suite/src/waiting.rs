//! Waiting without assuming how fast the machine is.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::sys;

/// A window that no test can sit out. On the command line it is `1d`.
pub const FOREVER: Duration = Duration::from_secs(24 * 60 * 60);

/// How long any one wait may take: `NOSTRAY_TEST_BUDGET`, or two minutes.
pub fn budget() -> Duration {
    match std::env::var("NOSTRAY_TEST_BUDGET") {
        Ok(text) => nostray::parse_duration(&text).expect("NOSTRAY_TEST_BUDGET is a duration"),
        Err(_) => Duration::from_secs(120),
    }
}

/// Polls the condition, and panics if the budget runs out first.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + budget();
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(5));
    }
}

/// Repeats an attempt with a doubling timeout until it returns a value.
///
/// A timeout starts with the command, so on a slow machine it can fire before the fixture stands. The attempt then
/// returns `None`, having shown nothing.
#[track_caller]
pub fn with_growing_timeout<T>(mut attempt: impl FnMut(Duration) -> Option<T>) -> T {
    let mut timeout = sys::FIRST_TIMEOUT;
    loop {
        if let Some(value) = attempt(timeout) {
            return value;
        }
        assert!(
            timeout < budget(),
            "the fixture did not stand within {timeout:?}"
        );
        timeout *= 2;
    }
}
