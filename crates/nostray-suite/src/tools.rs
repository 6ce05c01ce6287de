//! Programs that a test needs and a machine may lack.

use std::path::Path;
use std::process::{Command, Stdio};

/// Returns from the test unless this command works. Under `CI=true` it must.
#[macro_export]
macro_rules! needs {
    ($($word:expr),+) => {
        let command = [$($word),+];
        $crate::skip_unless!(
            $crate::works(&command),
            format!("`{}` fails here", command.join(" "))
        );
    };
}

/// Use [`needs!`].
#[track_caller]
pub fn works(words: &[&str]) -> bool {
    // Built on another system, as for Wine, whose tools do not run here.
    if !Path::new(env!("CARGO")).is_absolute() {
        return false;
    }
    let mut command = Command::new(words[0]);
    let ran = command.args(&words[1..]).stdin(Stdio::null()).output();
    let works = ran.is_ok_and(|ran| ran.status.success());
    let is_required = std::env::var("CI").as_deref() == Ok("true");
    // CI sets up no Python on Windows.
    let is_required = is_required && !(cfg!(windows) && words[0] == "python3");
    assert!(works || !is_required, "CI needs `{}`", words.join(" "));
    works
}
