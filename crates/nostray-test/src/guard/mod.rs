//! The suite guard and the test guard. Each starts this test binary again under a keeper, and
//! checks what it left running.

mod options;
mod relay;
mod report;
mod suite;
mod test;

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Once;

use nostray::Process;

pub use options::Options;
pub use suite::guard_suite;
pub use test::{guard_test, should_panic};

/// This variable holds the path of the binary that needs no further suite guard. It is a path and
/// not a flag, so that another suite that one of the tests runs still gets its guard.
const GUARDED_BINARY: &str = nostray_engine::model::TEST_BINARY_VARIABLE;

fn is_guarded(binary: &Path) -> bool {
    env::var_os(GUARDED_BINARY).is_some_and(|guarded| guarded == binary)
}

/// The process that adopts our orphans, if we are the root of a guard.
pub(crate) fn keeper() -> Option<Process> {
    let guarded = is_guarded(&env::current_exe().ok()?);
    guarded.then(Process::parent)?.ok()
}

/// Which guards `NOSTRAY_GUARDS` leaves switched on.
#[derive(PartialEq)]
enum Enabled {
    All,
    Tests,
    None,
}

impl Enabled {
    fn from_environment() -> Result<Self, String> {
        let value = env::var_os("NOSTRAY_GUARDS").unwrap_or_default();
        match value.to_str().map(str::trim) {
            Some("" | "all") => Ok(Self::All),
            Some("tests") => Ok(Self::Tests),
            Some("none") => Ok(Self::None),
            _ => Err(format!(
                "NOSTRAY_GUARDS={value:?}: expected all, tests or none"
            )),
        }
    }
}

/// Writes straight to stderr, because the harness's capture would hide a passing test's warning.
fn say(message: &str) {
    let _ = io::stderr().write_all(format!("nostray: {message}\n").as_bytes());
}

fn warn_unguarded(reason: impl std::fmt::Display) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| say(&format!("no guard, so leaks go unnoticed: {reason}")));
}
