//! Suspends the members before a signal that they may die of, where orphans leave the tree.
//!
//! A member could fork after it was listed and before it is signalled, and its death would then
//! hide that child. A frozen member cannot fork. So we freeze every listed member and list again,
//! until a listing shows nobody new.

use std::collections::HashSet;
use std::time::Duration;

use super::listing::pause_before_listing;
use super::{Action, StopMachine};
use crate::model::{Entry, Freezing, Identity, View};

/// After this many listings that each showed a new member, the stop goes ahead anyway.
const MAX_ROUNDS: u32 = 16;

/// A member that is busy in the kernel gets this long to freeze, or `confirm_within` if longer.
const FREEZE_LIMIT: Duration = Duration::from_secs(5);

/// A member that is still blocked after this long may be waiting for a child that we have frozen.
const BLOCKED_LIMIT: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub struct Freezer {
    /// The members that were sent SIGSTOP, and no SIGCONT since.
    frozen: HashSet<Identity>,
    /// Those of `frozen` that did not freeze in time, and are waited for no longer.
    stuck: HashSet<Identity>,
    rounds: u32,
    round_began: Duration,
}

impl Freezer {
    pub fn note_continued(&mut self, members: &[Identity]) {
        for member in members {
            self.frozen.remove(member);
            self.stuck.remove(member);
        }
    }
}

impl StopMachine {
    /// Takes the next step of the freeze. True once the targets may be signalled; until then, it
    /// has arranged for another listing.
    pub(super) fn freeze(&mut self, view: &View, now: Duration) -> bool {
        // A fork that was under way when SIGSTOP came still completes. Its child is sure to be
        // listed only once the parent is suspended.
        let waited = now.saturating_sub(self.freezer.round_began);
        let freezing = view.only(|entry| {
            entry.freezing != Freezing::No && !self.freezer.stuck.contains(&entry.id)
        });
        if freezing.alive().next().is_some() && waited < FREEZE_LIMIT.max(self.steps.confirm_within)
        {
            if waited > BLOCKED_LIMIT {
                self.thaw_children_of_blocked(&freezing, view);
            }
            // The rest of the tree is frozen meanwhile, so a large one is polled no slower.
            self.timer.next_listing = Some(now + pause_before_listing(waited, &View::default()));
            return false;
        }
        let mut newcomers = self.targets(view);
        let freezer = &mut self.freezer;
        freezer.stuck.extend(freezing.alive_ids());
        newcomers.retain(|member| !freezer.frozen.contains(member));
        if newcomers.is_empty() || freezer.rounds == MAX_ROUNDS {
            freezer.rounds = 0;
            return true;
        }
        (freezer.rounds, freezer.round_began) = (freezer.rounds + 1, now);
        freezer.frozen.extend(&newcomers);
        self.actions.push(Action::Freeze(newcomers));
        self.list();
        false
    }

    /// A parent in `vfork` cannot be suspended until its child has run an exec, which a frozen
    /// child never does. The next round freezes these children again.
    fn thaw_children_of_blocked(&mut self, freezing: &View, view: &View) {
        let blocked = freezing.only(|entry| entry.freezing == Freezing::Blocked);
        let blocked = HashSet::<Identity>::from_iter(blocked.alive_ids());
        let is_waited_for = |entry: &Entry| {
            entry.parent.is_some_and(|parent| blocked.contains(&parent))
                && entry.freezing == Freezing::No
                && self.freezer.frozen.contains(&entry.id)
        };
        let children = view.only(is_waited_for).alive_ids();
        self.freezer.note_continued(&children);
        (self.actions).extend((!children.is_empty()).then_some(Action::Thaw(children)));
    }
}
