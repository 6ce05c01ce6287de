//! Waiting without assuming how fast the machine is.

use std::time::Duration;

use nostray_test::budget;

use crate::sys;

/// A wait that no test can outlast. On the command line it is `1d`.
pub const FOREVER: Duration = Duration::from_secs(24 * 60 * 60);

/// Repeats an attempt with a doubling timeout until it returns a value.
///
/// A timeout starts with the command, so on a slow machine it can fire before the fixture has
/// started. The attempt then returns `None`, because it has shown nothing.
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
