//! Stops a tree that has no keeper: somebody else started it, or its keeper was killed.

use super::owner::start_keeper;
use crate::keeper::stop_unattended;
use crate::model::{Classifier, EndedBy, Outcome, Patterns, Process, StopSteps};
use crate::model::{Takeover, Verdict, empty_outcome};
use crate::os;
use crate::os::{FallbackReaper, HeldSignals, StreamSource, System};
use crate::protocol::launcher::{Event, Launch};
use crate::tracker::ForeignTree;

/// Starts a keeper to do the work, so that no member stays frozen if this process dies.
pub fn stop_foreign_tree(takeover: &Takeover) -> Outcome {
    // That can fail: the tree may have used up every pid, or the keeper may be killed midway.
    delegate(takeover).unwrap_or_else(|| {
        let _held = os::CAN_FREEZE.then(HeldSignals::hold);
        take_over(takeover)
    })
}

/// Stops a tree that somebody else started, from the calling thread.
pub fn take_over(takeover: &Takeover) -> Outcome {
    let tree = ForeignTree::new(System, takeover.root, takeover.members.as_deref());
    stop_unattended(
        Box::new(tree),
        &Patterns::default(),
        EndedBy::Stop,
        takeover.steps,
    )
}

/// Stops what is left of a tree whose keeper was killed and has been reaped.
///
/// With a `reaper`, this process has inherited the whole tree, and the kernel can still prove it
/// empty. Otherwise only `root`, `known` and their descendants can be found, and the verdict is
/// unconfirmed.
pub(super) fn stop_after_keeper_death(
    root: Option<Process>,
    known: &[Process],
    reaper: Option<FallbackReaper>,
    classifier: &dyn Classifier,
    steps: StopSteps,
) -> Outcome {
    let (cause, root_pid) = (EndedBy::KeeperLost, root.map_or(0, |root| root.pid()));
    match (reaper.map(|reaper| reaper.take_over(root_pid)), root) {
        (Some(Ok(inherited)), _) => {
            stop_unattended(crate::tracker::of(inherited), classifier, cause, steps)
        }
        (_, Some(root)) => {
            let tree = ForeignTree::without_its_keeper(System, root, known);
            stop_unattended(Box::new(tree), classifier, cause, steps)
        }
        (_, None) => empty_outcome(Verdict::Unconfirmed, cause),
    }
}

/// `None` unless a keeper did the whole job.
fn delegate(takeover: &Takeover) -> Option<Outcome> {
    let launch = Launch {
        takeover: Some(takeover.clone()),
        ..Launch::default()
    };
    let (connection, mut inbox) =
        start_keeper(&launch, [(); 3].map(|()| StreamSource::Null)).ok()?;
    connection.reap(None);
    match inbox.events.pop()? {
        Event::Finished(finished) => Some(finished.outcome),
        _ => None,
    }
}
