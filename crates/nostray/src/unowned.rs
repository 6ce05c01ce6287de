//! Stops a tree that somebody else started.

use std::io;

use crate::Stop;
use nostray_engine::inspect::capture;
use nostray_engine::model::Process;
use nostray_engine::model::{Outcome, StopSteps, Takeover};
use nostray_engine::runtime::stop_foreign_tree;

/// A process that no keeper owns, with its descendants: what `nostray stop` ends.
///
/// Descendants that were reparented before the capture, such as daemons, cannot be found. So the
/// best verdict is [`Observed`](crate::Verdict::Observed). Dropping this value stops nothing.
///
/// ```no_run
/// use nostray::{Process, Stop, Unowned};
///
/// let tree = Unowned::capture(Process::of(4242)?)?;
/// let outcome = tree.stop(Stop::default())?;
/// assert!(outcome.verdict.is_gone());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Unowned {
    root: Process,
    members: Vec<Process>,
    capture_error: Option<io::Error>,
}

impl Unowned {
    /// Records `root` and its descendants, and signals nobody.
    ///
    /// # Errors
    /// [`InvalidInput`](io::ErrorKind::InvalidInput) for process 1, the kernel, this process, its
    /// ancestors, and a member that was hidden when it was listed.
    /// [`NotFound`](io::ErrorKind::NotFound) if `root` has exited.
    pub fn capture(root: Process) -> io::Result<Self> {
        let (members, capture_error) = capture(root)?;
        Ok(Self {
            root,
            members,
            capture_error,
        })
    }

    /// The processes that were running at the capture: the root first, and each after its parent.
    pub fn members(&self) -> &[Process] {
        &self.members
    }

    /// Why the descendants could not be listed. A stop then ends the root alone, and its verdict
    /// is [`Unconfirmed`](crate::Verdict::Unconfirmed).
    pub fn capture_error(&self) -> Option<&io::Error> {
        self.capture_error.as_ref()
    }

    /// Stops the captured members and those born since. The steps that use the root's input are
    /// skipped.
    ///
    /// On Unix the members are frozen before each signal, so that a fork cannot escape it. A keeper
    /// does that work and finishes it even if this process dies, so nothing stays frozen.
    pub fn stop(&self, stop: Stop) -> io::Result<Outcome> {
        let takeover = Takeover {
            root: self.root,
            members: self.capture_error.is_none().then(|| self.members.clone()),
            steps: StopSteps {
                farewell: None,
                end_of_input: None,
                ..stop.steps
            },
        };
        Ok(stop_foreign_tree(&takeover))
    }
}
