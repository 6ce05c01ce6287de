use std::fmt;
use std::io;
use std::sync::Arc;

use crate::{Ready, Stop};
use nostray_engine::model::Outcome;
use nostray_engine::model::Process;
use nostray_engine::model::Readiness;
use nostray_engine::model::Signal;
use nostray_engine::runtime::{OwnedTree, ReadyCheck};

/// Reaches a [`Tree`](crate::Tree) from another thread, to cancel it while that one waits.
///
/// A handle does not own the tree: dropping it does nothing, and it does not keep the tree alive.
/// Nor does it hold the root's input, so its stops begin with the polite signal.
#[derive(Clone)]
pub struct Handle(pub(super) Arc<OwnedTree>);

impl Handle {
    /// As [`Tree::stop`](crate::Tree::stop).
    pub fn stop(&self, stop: Stop) -> io::Result<Outcome> {
        self.0.stop(stop.steps, stop.farewell, None)
    }

    /// As [`Tree::kill`](crate::Tree::kill).
    pub fn kill(&self) -> io::Result<Outcome> {
        self.0.stop(self.0.immediate_stop(), Vec::new(), None)
    }

    /// As [`Tree::wait`](crate::Tree::wait), but the root's input stays open.
    pub fn wait(&self) -> io::Result<Outcome> {
        self.0.begin_wait();
        self.0.wait()
    }

    /// As [`Tree::members`](crate::Tree::members).
    pub fn members(&self) -> io::Result<Vec<Process>> {
        self.0.members()
    }

    /// As [`Tree::ready`](crate::Tree::ready).
    pub fn ready(&self, Ready(check): Ready) -> io::Result<()> {
        check.wait(|| self.look_at_port(&check))
    }

    /// For the `nostray` command, which has more to watch while it waits.
    #[doc(hidden)]
    pub fn look_at_port(&self, check: &ReadyCheck) -> io::Result<Readiness> {
        self.0.look_at_port(check)
    }

    /// As [`Tree::signal`](crate::Tree::signal).
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.0.signal(signal)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("root", &self.0.root.pid())
            .finish()
    }
}
