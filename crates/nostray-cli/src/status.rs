//! The command's own exit statuses.

use crate::output::console::Stream;
use crate::output::mask;

pub const UNCONFIRMED: i32 = 122;
pub const LEAKED: i32 = 123;
pub const TIMED_OUT: i32 = 124;
pub const OWN_FAILURE: i32 = 125;
pub const NOT_RUNNABLE: i32 = 126;
pub const NOT_FOUND: i32 = 127;

/// Ends a subcommand with a message.
#[derive(Debug)]
pub struct Failure {
    pub code: i32,
    pub message: String,
}

impl Failure {
    /// Bad input, or a failure of ours.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            code: OWN_FAILURE,
            message: message.into(),
        }
    }

    /// A command did not start.
    pub fn to_run(program: &std::ffi::OsStr, error: &std::io::Error) -> Self {
        let code = if error.kind() == std::io::ErrorKind::NotFound {
            NOT_FOUND
        } else {
            NOT_RUNNABLE
        };
        // `TOKEN=… make` is easily given as the command.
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
