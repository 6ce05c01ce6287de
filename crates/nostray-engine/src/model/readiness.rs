//! What one look at a server's port has found.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortState {
    Ready,
    Waiting,
    /// A stranger listens on it.
    Taken,
    /// The root has failed, or the tree is ending.
    Ended,
}

/// The answer to the control request `ready`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readiness {
    pub state: PortState,
    /// The same for people, with any stranger's name.
    pub message: String,
}

impl Readiness {
    pub fn ended(port: u16) -> Self {
        Self {
            state: PortState::Ended,
            message: format!("the command ended before port {port} was ready"),
        }
    }
}
