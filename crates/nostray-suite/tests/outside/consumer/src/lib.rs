//! A crate outside the workspace that uses nostray as its documentation says to.

use std::io;

use nostray::Command;

/// Runs the leaky program in `FIXTURE` to its end, and says how that went.
///
/// ```
/// assert_eq!(consumer::reclaim().unwrap(), "Confirmed, 1 leaked");
/// ```
pub fn reclaim() -> io::Result<String> {
    let variable = |name| std::env::var_os(name).ok_or(io::Error::other(name));
    let mut command = Command::new(variable("FIXTURE")?);
    command.arg(variable("TEST_DIR")?).arg("shape=daemon");
    let outcome = command.confirm_within(std::time::Duration::from_secs(3600)).spawn()?.wait()?;
    Ok(format!("{:?}, {} leaked", outcome.verdict, outcome.leaks().count()))
}

/// The entry point of the shared object.
#[unsafe(no_mangle)]
pub extern "C" fn print_reclaim() {
    match reclaim() {
        Ok(summary) => println!("{summary}"),
        Err(error) => println!("{:?}: {error}", error.kind()),
    }
}
