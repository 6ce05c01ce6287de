//! The waits for members that are starting, whose rulings an exec may still overturn.

use std::time::Duration;

use super::listing::pause_before_listing;
use super::{Action, Stage, StopMachine};
use crate::model::Signal;
use crate::model::{Class, Entry, NEWBORN, START_UP, Verdict, View};

impl StopMachine {
    /// Puts off the first signals, so that a daemon is not stopped for its parent's command line.
    /// Members born well after the stop began do not count, or a busy tree would always delay it.
    pub(super) fn delays_signals(&mut self, view: &View, now: Duration) -> bool {
        let waited = now.saturating_sub(self.since);
        let is_awaited = |entry: &Entry| entry.is_starting && waited < entry.age + NEWBORN;
        let delays = waited < START_UP && view.alive().any(is_awaited);
        if delays {
            self.next_listing = Some(now + pause_before_listing(waited, view));
        }
        delays
    }

    /// Only spared members are left. The verdict lets them go for good, so it waits for their execs.
    pub(super) fn finish_once_started(&mut self, view: &View, now: Duration) {
        let waited = now.saturating_sub(*self.only_spared_since.get_or_insert(now));
        if waited < START_UP && view.alive().any(|entry| entry.is_starting) {
            self.next_listing = Some(now + pause_before_listing(waited, view));
        } else {
            self.finish(Verdict::Observed, view, now);
        }
    }

    /// A member that was spared at the roll call, and is so no longer, is named and asked to leave
    /// as the others were.
    pub(super) fn call_formerly_spared(&mut self, view: &View) {
        let is_late =
            |entry: &&Entry| entry.class != Class::Spared && self.spared.remove(&entry.id);
        let late = View {
            entries: view.alive().filter(is_late).copied().collect(),
            ..*view
        };
        self.record(late.alive());
        let targets = self.targets(&late);
        if let Some(polite) = self.steps.polite
            && self.stage == Stage::Grace
            && !targets.is_empty()
        {
            self.actions
                .push(Action::Signal(targets, vec![polite, Signal::Continue]));
        }
    }
}
