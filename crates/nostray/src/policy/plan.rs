//! How long to wait for what, and which steps to take.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys::{Proof, Signal};

/// The ceilings that a user sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Windows {
    pub settle: Duration,
    pub grace: Duration,
    pub confirm_within: Duration,
    pub timeout: Option<Duration>,
}

impl Default for Windows {
    fn default() -> Self {
        Self {
            settle: Duration::from_millis(500),
            grace: Duration::from_secs(2),
            confirm_within: Duration::from_secs(5),
            timeout: None,
        }
    }
}

/// The steps of one stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ladder {
    pub farewell: Option<Duration>,
    pub end_of_input: Option<Duration>,
    pub polite: Option<Signal>,
    pub grace: Duration,
    pub kill: bool,
    pub confirm_within: Duration,
    /// A root that fails during the stop has crashed, and the rest get no grace.
    pub failure_is_crash: bool,
}

impl Ladder {
    /// The stop that nobody asked for: after the root's exit, a timeout or the owner's death.
    pub fn unasked(windows: &Windows) -> Self {
        Self {
            farewell: None,
            end_of_input: None,
            polite: Some(Signal::Terminate),
            grace: windows.grace,
            kill: true,
            confirm_within: windows.confirm_within,
            failure_is_crash: false,
        }
    }

    pub fn is_immediate(&self) -> bool {
        self.kill && self.farewell.is_none() && self.end_of_input.is_none() && self.polite.is_none()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub windows: Windows,
    pub proof: Proof,
    /// The root's exit starts no stop until the owner waits for the tree.
    pub held: bool,
    /// Say what a wait is for, once it has lasted a second.
    pub announce: bool,
}

/// A wait that a person may be told about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    Settle,
    Grace,
    Confirmation,
}
