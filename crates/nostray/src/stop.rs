use std::time::Duration;

use nostray_engine::model::Signal;
use nostray_engine::model::{StopSteps, Timeouts};
use nostray_engine::os;

/// How to stop a tree. Each step is optional, and each wait ends early as soon as the tree is gone.
///
/// | step | default |
/// |---|---|
/// | write a [`farewell`](Self::farewell) to the root's input | none |
/// | [end its input](Self::end_of_input), and wait | 2 s |
/// | send every member the [`polite`](Self::polite) signal, and wait out the [`grace`](Self::grace) | [`Signal::Terminate`], 2 s |
/// | [`kill`](Self::kill) every member, newcomers too | yes |
/// | wait for the [confirmation](Self::confirm_within) | 5 s |
///
/// The first two apply where the input is piped and the [`Tree`](crate::Tree) still holds it. If
/// the root fails during the stop, the rest are killed at once and the outcome says
/// [`AbnormalExit`](crate::Ending::AbnormalExit).
#[derive(Clone, Debug)]
#[must_use]
pub struct Stop {
    pub(super) steps: StopSteps,
    pub(super) farewell: Vec<u8>,
}

impl Default for Stop {
    fn default() -> Self {
        let steps = StopSteps {
            end_of_input: Some(Duration::from_secs(2)),
            failure_is_crash: true,
            ..StopSteps::unasked(&Timeouts::default())
        };
        Self {
            steps,
            farewell: Vec::new(),
        }
    }
}

impl Stop {
    pub(super) fn uses_input(&self) -> bool {
        self.steps.farewell.is_some() || self.steps.end_of_input.is_some()
    }

    /// Skips every step but the kill and the confirmation.
    pub fn immediate() -> Self {
        Self::default().end_of_input(None).polite(None)
    }

    /// First writes `message` to the root's input, such as a protocol's request to shut down.
    ///
    /// The next step begins once the message is written, or after `deadline` if the root does not
    /// read it. If the input is to stay open, the tree has all of `deadline` to exit.
    pub fn farewell(mut self, message: impl Into<Vec<u8>>, deadline: Duration) -> Self {
        (self.farewell, self.steps.farewell) = (message.into(), Some(deadline));
        self
    }

    /// How long to wait after closing the root's input, or `None` to leave it open.
    pub fn end_of_input(mut self, wait: Option<Duration>) -> Self {
        self.steps.end_of_input = wait;
        self
    }

    /// The signal that asks every member to exit, or `None` to skip it and the grace.
    pub fn polite(mut self, signal: Option<Signal>) -> Self {
        self.steps.polite = signal.map(|signal| match signal {
            Signal::Other(number) => os::signal_from_number(number),
            named => named,
        });
        self
    }

    /// How long to wait after the polite signal.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.steps.grace = grace;
        self
    }

    /// Whether to kill what is left. If not, survivors make the verdict
    /// [`Unconfirmed`](crate::Verdict::Unconfirmed), and stay in the tree for a later stop.
    pub fn kill(mut self, kill: bool) -> Self {
        self.steps.kill = kill;
        self
    }

    /// How long to wait after the kill before survivors are named.
    pub fn confirm_within(mut self, ceiling: Duration) -> Self {
        self.steps.confirm_within = ceiling;
        self
    }
}
