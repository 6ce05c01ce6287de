//! The command's own exit statuses.

pub use nostray_engine::model::exit_code::*;

use crate::output::console::Stream;
use crate::output::mask;

/// An error that ends a subcommand, with its message and exit status.
#[derive(Debug)]
pub struct Failure {
    pub code: i32,
    pub message: String,
}

impl Failure {
    /// For bad input, or a failure of nostray itself.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            code: OWN_FAILURE,
            message: message.into(),
        }
    }

    /// For a command that could not be started.
    pub fn to_run(program: &std::ffi::OsStr, error: &std::io::Error) -> Self {
        let code = if error.kind() == std::io::ErrorKind::NotFound {
            NOT_FOUND
        } else {
            NOT_RUNNABLE
        };
        // The name is masked, since users easily pass `TOKEN=… make` as if it were a program.
        let program = mask::for_stream(Stream::Stderr, &[program.display().to_string()]).concat();
        Self {
            code,
            message: format!("cannot run '{program}': {error}"),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}
