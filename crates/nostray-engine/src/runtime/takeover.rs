//! Stops a tree that somebody else started.

use super::ENTRY;
use crate::keeper::stop_unattended;
use crate::model::{EndedBy, Outcome, Patterns, Takeover, Verdict};
use crate::os;
use crate::os::{HeldSignals, StreamSource, System};
use crate::protocol::{Launch, Notice, encode, take_notices};
use crate::tracker::ForeignTree;

/// A keeper does the work, so that no member stays frozen if this process dies.
pub fn stop_foreign_tree(takeover: &Takeover) -> Outcome {
    // The tree may have used up every pid, or the keeper may be killed with members frozen.
    delegate(takeover).unwrap_or_else(|| {
        let _held = os::CAN_FREEZE.then(HeldSignals::hold);
        take_over(takeover)
    })
}

/// Stops a tree that somebody else started, from the calling thread.
pub fn take_over(takeover: &Takeover) -> Outcome {
    let (tree, steps) = ForeignTree::freeze(System, takeover);
    let mut outcome = stop_unattended(tree, &Patterns::default(), EndedBy::Stop, steps);
    if takeover.members.is_none() {
        outcome.verdict = Verdict::Unconfirmed;
    }
    outcome
}

/// `None` unless a keeper did the whole job.
fn delegate(takeover: &Takeover) -> Option<Outcome> {
    let link = os::launch_keeper(&ENTRY, [(); 3].map(|()| StreamSource::Null)).ok()?;
    let launch = Launch {
        takeover: Some(takeover.clone()),
        ..Launch::default()
    };
    // A keeper that cannot be reached has ended, and so will its news.
    let _ = link.send(&encode(&launch), None);
    let mut news = Vec::new();
    while link.read_news(&mut news) {
        let _ = link.await_news(None);
    }
    link.reap(None);
    match take_notices(&mut news).pop()? {
        Notice::Finished(outcome) => Some(outcome),
        _ => None,
    }
}
