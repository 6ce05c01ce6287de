use std::error::Error;
use std::fmt;

use nostray_engine::text::mask::masked_text;

use super::Stage;

/// Every step of a cleanup that failed, in the order in which they were attempted.
#[non_exhaustive]
pub struct CleanupError {
    /// At least one.
    pub failures: Vec<Failure>,
}

/// One step that failed, panicked, ran out of budget or was unsafe to attempt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The stage that it was registered for.
    pub stage: Stage,
    /// The name that it was registered under, or the path of a directory.
    pub name: String,
    /// What went wrong, for a person to read.
    pub cause: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A step is often named after its command, and its error often quotes that.
        let (name, cause) = (masked_text(&self.name), masked_text(&self.cause));
        write!(f, "{}: {name}: {cause}", self.stage)
    }
}

impl fmt::Display for CleanupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cleanup failed:")?;
        for failure in &self.failures {
            write!(f, "\n  {}", failure.to_string().replace('\n', "\n  "))?;
        }
        Ok(())
    }
}

/// Reads like `Display`, because this is what `unwrap` and a test's `?` print.
impl fmt::Debug for CleanupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for CleanupError {}
