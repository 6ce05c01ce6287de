//! Programs and privileges that a test needs and a machine may lack. The test kit's own tests
//! include this file too.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

/// Says that this test does nothing, and why, where the harness does not capture it.
pub fn say_skipped(reason: &str) {
    let test = std::thread::current();
    let line = format!("skipped {}: {reason}\n", test.name().unwrap_or("a test"));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Returns `is_there`. Without `what` a test skips, and with `CI=true` it fails.
#[track_caller]
pub fn is_available(is_there: bool, what: &str) -> bool {
    if !is_there {
        let is_ci = std::env::var("CI").as_deref() == Ok("true");
        assert!(
            !is_ci,
            "with CI=true nothing is skipped, and this test needs {what}"
        );
        say_skipped(&format!("needs {what}"));
    }
    is_there
}

/// Whether this command succeeds, with the consequences of [`is_available`].
#[track_caller]
pub fn works(words: &[&str]) -> bool {
    if !Path::new(env!("CARGO")).is_absolute() {
        say_skipped("the tools of the system that built this test do not run under Wine");
        return false;
    }
    let mut command = Command::new(words[0]);
    let ran = command.args(&words[1..]).stdin(Stdio::null()).output();
    let works = ran.is_ok_and(|ran| ran.status.success());
    is_available(works, &format!("`{}` to work", words.join(" ")))
}
