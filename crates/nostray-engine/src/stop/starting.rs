//! The waits for members that are about to run an exec, which may change their class.

use std::time::Duration;

use super::listing::pause_before_listing;
use super::{Stage, StopMachine};
use crate::model::{Class, Entry, NEWBORN, START_UP, Verdict, View};

impl StopMachine {
    /// Whether to put off the first signals. Between its fork and its exec, a daemon that should be
    /// spared still has its parent's command line. Members born well after the stop began are not
    /// waited for, or a busy tree would always delay the stop.
    pub(super) fn waits_for_execs(&mut self, view: &View, now: Duration) -> bool {
        let waited = self.timer.waited(now);
        let is_awaited = |entry: &Entry| entry.is_starting && waited < entry.age + NEWBORN;
        let waits = waited < START_UP && view.alive().any(is_awaited);
        if waits {
            // The longer pause of a large tree would far outlast the wait that a newborn needs.
            let pause = (waited / 4).max(Duration::from_millis(1));
            self.timer.next_listing = Some(now + pause.min(pause_before_listing(waited, view)));
        }
        waits
    }

    /// Only spared members are left. They cannot be stopped after the verdict, so the verdict waits
    /// for any exec that could show one of them to be another program.
    pub(super) fn finish_once_started(&mut self, view: &View, now: Duration) {
        let waited = now.saturating_sub(*self.only_spared_since.get_or_insert(now));
        if waited < START_UP && view.alive().any(|entry| entry.is_starting) {
            self.timer.next_listing = Some(now + pause_before_listing(waited, view));
        } else {
            self.finish(Verdict::Observed, view, now);
        }
    }

    /// A member that was spared when the signals began, and has become another program since, is
    /// reported and asked to exit as the others were.
    pub(super) fn include_formerly_spared(&mut self, view: &View) {
        let changed =
            view.only(|entry| entry.class != Class::Spared && self.spared.contains(&entry.id));
        for member in changed.alive() {
            self.spared.remove(&member.id);
        }
        self.record(&changed);
        if self.stage == Stage::Grace {
            self.order.unsignalled.extend(self.targets(&changed));
        }
    }
}
