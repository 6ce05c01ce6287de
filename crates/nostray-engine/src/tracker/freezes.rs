//! Checks that the members which were sent SIGSTOP have been suspended.

use std::collections::HashMap;

use crate::model::{Freezing, Identity, ProcessApi, Signal, State};

/// The members that were sent SIGSTOP, and were not yet suspended at the last check.
#[derive(Default)]
pub struct PendingFreezes(HashMap<Identity, Freezing>);

impl PendingFreezes {
    pub fn note_sent(&mut self, member: Identity, signal: Signal) {
        match signal {
            Signal::Stop => self.0.insert(member, Freezing::Running),
            _ => self.0.remove(&member),
        };
    }

    /// Call it before a listing, not after. A member that is found suspended after its children
    /// have been read may have forked in between.
    pub fn check(&mut self, system: &dyn ProcessApi) {
        self.0.retain(|&member, progress| {
            let state = system.reread_process(member).map(|info| Some(info?.state));
            *progress = match state {
                Ok(None | Some(State::Suspended | State::Zombie)) => return false,
                Ok(Some(State::Sleeping)) => Freezing::Blocked,
                Ok(Some(State::Running)) | Err(_) => Freezing::Running,
            };
            true
        });
    }

    pub fn members(&self) -> Vec<Identity> {
        self.0.keys().copied().collect()
    }

    pub fn progress_of(&self, member: Identity) -> Freezing {
        self.0.get(&member).copied().unwrap_or_default()
    }
}
