//! What `blame` needs to know about a test runner.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use super::session::Binary;

pub trait Runner: Sync {
    /// Adds the user's command line to `guard`, changed so that binaries start through the wrapper.
    fn run_wrapped(&self, guard: &mut Command) -> io::Result<()>;

    fn why_nothing_ran(&self) -> &'static str;

    /// The arguments that make `binary` print the tests that the user selected, if it can.
    fn listing(&self, binary: &Binary) -> Option<Vec<OsString>>;

    /// The test that a line of the listing names, if any.
    fn test_in<'a>(&self, line: &'a str) -> Option<&'a str>;

    /// The arguments that make `binary` run one test.
    fn isolating(&self, binary: &Binary, test: &str) -> Vec<OsString>;

    /// What a person would call `binary`.
    fn title(&self, binary: &Binary) -> String;

    /// The command that a person would type to run one test, or the selected tests of the binary.
    fn rerun(&self, binary: &Binary, test: Option<&str>) -> Vec<String>;
}
