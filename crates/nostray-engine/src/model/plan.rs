//! How long to wait for what, and which steps to take.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Process, Proof, Signal};

/// The time limits that a user sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeouts {
    pub settle: Duration,
    pub grace: Duration,
    pub confirm_within: Duration,
    pub timeout: Option<Duration>,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            settle: Duration::from_millis(500),
            grace: Duration::from_secs(2),
            confirm_within: Duration::from_secs(5),
            timeout: None,
        }
    }
}

/// When each member gets the polite signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopOrder {
    #[default]
    Together,
    /// When its parent has gone, or at half the grace. A server can then use its workers while it
    /// shuts down. This has no effect in a tree without a keeper, whose members must all be frozen
    /// and signalled at once, nor where the system cannot signal a parent without its children.
    ParentsFirst,
}

/// The steps of one stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StopSteps {
    /// The time limit for writing a last message to the root's input. `None` skips a step.
    pub farewell: Option<Duration>,
    /// How long the root may take to exit by itself once its input has been closed.
    pub end_of_input: Option<Duration>,
    pub polite: Option<Signal>,
    pub order: StopOrder,
    pub grace: Duration,
    pub kill: bool,
    /// This long after the request, any wait before the kill is cut short. That also hurries a
    /// slower stop that was already under way.
    pub kill_after: Option<Duration>,
    pub confirm_within: Duration,
    /// A root that fails during the stop has crashed, and the rest get no grace.
    pub failure_is_crash: bool,
}

impl StopSteps {
    /// The default for a stop that nobody asked for: TERM, the grace, and the kill.
    pub fn unasked(timeouts: &Timeouts) -> Self {
        Self {
            farewell: None,
            end_of_input: None,
            polite: Some(Signal::Terminate),
            order: StopOrder::Together,
            grace: timeouts.grace,
            kill: true,
            kill_after: None,
            confirm_within: timeouts.confirm_within,
            failure_is_crash: false,
        }
    }

    /// These steps, shortened so that the stop is over within `deadline`. Each wait gets a quarter
    /// of it. The kill comes at five eighths at the latest, which leaves time for its confirmation.
    pub fn within(self, deadline: Duration) -> Self {
        let quarter = deadline / 4;
        Self {
            end_of_input: self.end_of_input.map(|wait| wait.min(quarter)),
            grace: self.grace.min(quarter),
            kill_after: Some(quarter / 2 * 5),
            confirm_within: self.confirm_within.min(quarter),
            ..self
        }
    }

    pub fn is_immediate(&self) -> bool {
        self.kill && self.farewell.is_none() && self.end_of_input.is_none() && self.polite.is_none()
    }
}

/// What the stop machine knows about a tree from the start.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub timeouts: Timeouts,
    pub proof: Proof,
    /// The root's exit starts no stop until the owner waits for the tree.
    pub held: bool,
    /// Say what a wait is for, once it has lasted a second.
    pub announce: bool,
    /// The root's exit starts no stop, and the run lasts until the last member exits. Spared members
    /// and janitors are not waited for. A run that was interrupted still ends with its root.
    pub until_empty: bool,
    /// Between recording the members and the first signal, ask which of them to leave running.
    pub reviews_members: bool,
    /// An exec may change a member's class, so a signal needs a fresh listing.
    pub has_rules: bool,
    /// Once a limit is reached, the stop waits at most this long for the tree to be examined.
    pub examine_within: Option<Duration>,
    /// The steps after the root's exit or a timeout.
    pub unasked: StopSteps,
    /// The steps after the owner's death. Their `end_of_input` is how long the root may take to
    /// exit by itself, before the first signal.
    pub after_owner: StopSteps,
}

impl Plan {
    pub fn new(timeouts: Timeouts, proof: Proof) -> Self {
        Self {
            timeouts,
            proof,
            held: false,
            announce: false,
            until_empty: false,
            reviews_members: false,
            has_rules: true,
            examine_within: None,
            unasked: StopSteps::unasked(&timeouts),
            after_owner: StopSteps::unasked(&timeouts),
        }
    }
}

/// A wait that a person may be told about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    Settle,
    Grace,
    Confirmation,
}

/// The stop of a tree that somebody else started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Takeover {
    pub root: Process,
    /// The members at the last listing. If that failed it is `None`, and only the root is stopped.
    pub members: Option<Vec<Process>>,
    pub steps: StopSteps,
}
