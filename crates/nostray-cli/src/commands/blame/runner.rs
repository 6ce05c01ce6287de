//! What `blame` needs to know about a test runner.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use super::cargo::Cargo;
use super::go::Go;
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

pub fn recognise(command: &[OsString]) -> io::Result<Box<dyn Runner>> {
    let words = command.iter().map(|word| {
        let text = word.to_str().map(str::to_owned);
        text.ok_or_else(|| io::Error::other(format!("{word:?} is not valid Unicode")))
    });
    let words = words.collect::<io::Result<Vec<_>>>()?;
    let program = Path::new(&words[0])
        .file_stem()
        .and_then(|stem| stem.to_str());
    // Versioned toolchains are called go1.22.3 and so on.
    let runner: Option<Box<dyn Runner>> = match program {
        Some("cargo") => Cargo::parse(&words).map(|cargo| Box::new(cargo) as _),
        Some(name) if name == "go" || name.starts_with("go1") => {
            Go::parse(&words)?.map(|go| Box::new(go) as _)
        }
        _ => None,
    };
    runner.ok_or_else(|| {
        io::Error::other(format!(
            "blame understands `cargo test` and `go test`, not {:?}; \
             under `nostray run`, nextest and pytest name the leaking test by themselves",
            words.join(" ")
        ))
    })
}
