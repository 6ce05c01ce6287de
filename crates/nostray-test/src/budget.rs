//! How long a test may wait. The limit depends on the machine, so it comes from the environment and
//! not from the test.

use std::time::{Duration, Instant};
use std::{env, thread};

use nostray::Process;

use crate::text;

const VARIABLE: &str = "NOSTRAY_TEST_BUDGET";
const DEFAULT: Duration = Duration::from_secs(120);

/// The time limit for each wait in a test or a cleanup: `NOSTRAY_TEST_BUDGET`, or two minutes.
///
/// # Panics
///
/// If the variable is set to anything but a positive duration, such as `30s` or `10m`.
#[track_caller]
pub fn budget() -> Duration {
    match configured() {
        Ok(budget) => budget,
        Err(message) => panic!("{message}"),
    }
}

pub(crate) fn configured() -> Result<Duration, String> {
    match duration_from(VARIABLE)? {
        Some(Duration::ZERO) => Err(format!("{VARIABLE} must be more than zero")),
        budget => Ok(budget.unwrap_or(DEFAULT)),
    }
}

/// For a cleanup, which must go ahead even when the variable is bad.
pub(crate) fn configured_or_default() -> Duration {
    configured().unwrap_or(DEFAULT)
}

pub(crate) fn duration_from(variable: &str) -> Result<Option<Duration>, String> {
    let value = env::var_os(variable).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(None);
    }
    nostray::parse_duration(value.trim())
        .map(Some)
        .map_err(|error| format!("{variable}={value:?}: {error}"))
}

/// The message for a wait that ran out. It lists the running processes, which may be the reason.
pub(crate) fn expiry(budget: Duration) -> String {
    let running = match Process::current().and_then(nostray::descendants) {
        Ok(running) if running.is_empty() => "no child process is running".to_owned(),
        Ok(running) => {
            let lines = text::list(running.into_iter().map(text::describe));
            format!("still running under this test binary:{lines}")
        }
        Err(error) => format!("cannot list the running processes: {error}"),
    };
    format!("the budget of {budget:?} ({VARIABLE}) ran out; {running}")
}

/// Calls `condition` until it holds. `what` completes "waiting until …".
///
/// # Panics
///
/// When the [`budget`] runs out. The message names `what` and the processes still running.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let wait = Wait::until(what);
    while !condition() {
        thread::sleep(wait.next_pause());
    }
}

/// [`wait_until`] for an async test: other tasks run between the calls.
///
/// It goes by the real clock, even where tokio's is paused. A call of `condition` that never
/// ends is not interrupted.
#[cfg(feature = "tokio")]
pub async fn wait_until_async(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let wait = Wait::until(what);
    while !condition().await {
        let pause = wait.next_pause();
        // Fails only while the runtime shuts down, which drops this future too.
        let _ = tokio::task::spawn_blocking(move || thread::sleep(pause)).await;
    }
}

struct Wait<'a> {
    what: &'a str,
    budget: Duration,
    began: Instant,
}

impl<'a> Wait<'a> {
    #[track_caller]
    fn until(what: &'a str) -> Self {
        Self {
            what,
            budget: budget(),
            began: Instant::now(),
        }
    }

    /// The pause grows with the time waited, so that a short wait ends promptly and a long one is
    /// cheap.
    #[track_caller]
    fn next_pause(&self) -> Duration {
        let waited = self.began.elapsed();
        if waited >= self.budget {
            panic!("waiting until {}: {}", self.what, expiry(self.budget));
        }
        (waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(50))
    }
}
