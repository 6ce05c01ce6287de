//! The steps of closing a terminal.

use std::time::Duration;

use crate::Stop;
use nostray_engine::model::StopSteps;

/// How to close a terminal. Each wait is a ceiling that ends as soon as the tree is gone.
///
/// | step | [`graceful`](Self::graceful), the default | [`immediate`](Self::immediate) |
/// |---|---|---|
/// | hang up, and [wait](Self::hang_up_wait) | 2 s | no wait |
/// | send every member `SIGTERM`, and wait out the [`grace`](Self::grace) | 2 s | skipped |
/// | kill every member, and wait for the [confirmation](Self::confirm_within) | 5 s | 5 s |
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Close(pub(super) StopSteps);

impl Default for Close {
    fn default() -> Self {
        Self::graceful()
    }
}

impl Close {
    /// Gives the members time to act on the hang-up, and then on the polite signal.
    pub fn graceful() -> Self {
        Self::like(Stop::default())
    }

    /// Kills every member at once.
    pub fn immediate() -> Self {
        Self::like(Stop::immediate())
    }

    /// A shell exits with a failure when it is hung up. That must not count as a crash, which would
    /// deny the other members their grace.
    fn like(stop: Stop) -> Self {
        Self(StopSteps {
            failure_is_crash: false,
            ..stop.steps
        })
    }

    /// How long to wait after the hang-up. Once the root has exited, the others get no more than
    /// the command's [`settle`](crate::Command::settle).
    pub fn hang_up_wait(mut self, wait: Duration) -> Self {
        self.0.end_of_input = Some(wait);
        self
    }

    /// How long to wait after the polite signal.
    pub fn grace(mut self, grace: Duration) -> Self {
        (self.0.polite, self.0.grace) = (Some(crate::Signal::Terminate), grace);
        self
    }

    /// How long to wait after the kill before survivors are named.
    pub fn confirm_within(mut self, ceiling: Duration) -> Self {
        self.0.confirm_within = ceiling;
        self
    }
}
