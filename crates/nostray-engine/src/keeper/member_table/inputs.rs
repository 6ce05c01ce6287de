//! Finds the filters among the members: those whose standard input is a pipe within the tree.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::MemberTable;
use crate::model::{Class, Input, View};
use crate::model::{Identity, State, Tracker};

/// A process younger than this may still be setting up its standard streams for an exec.
const STARTING_UP: Duration = Duration::from_millis(50);

/// What one stop remembers of its members' inputs from one listing to the next.
#[derive(Default)]
pub struct InputHistory {
    without_pipe: HashSet<Identity>,
    /// The last [`Activity::progress`](crate::model::Activity::progress) of each filter.
    progress: HashMap<Identity, u64>,
}

impl MemberTable {
    /// Sets [`Entry::input`](crate::model::Entry::input) in a view of this table.
    pub fn mark_inputs(
        &self,
        view: &mut View,
        history: &mut InputHistory,
        tracker: &mut dyn Tracker,
    ) {
        let (entries, members): (Vec<_>, Vec<_>) = (view.entries.iter_mut())
            .filter(|it| it.alive && it.is_ordinary() && !history.without_pipe.contains(&it.id))
            .filter_map(|entry| self.get(entry.id).map(|member| (entry, &member.info)))
            .unzip();
        let inputs = tracker.pipes().inputs_of(&members);
        let mut writers = None;
        for ((entry, member), input) in entries.into_iter().zip(members).zip(inputs) {
            let Some(pipe) = input else {
                history
                    .without_pipe
                    .extend((entry.age > STARTING_UP).then_some(entry.id));
                continue;
            };
            let writers = writers.get_or_insert_with(|| self.pipe_writers(tracker));
            entry.input = writers.get(&pipe).copied().unwrap_or_else(|| {
                let activity = tracker.pipes().activity(member);
                let before = history.progress.insert(entry.id, activity.progress);
                let is_delivering = activity.waits_to_write
                    || member.state == State::Running
                    || before.is_some_and(|before| before != activity.progress);
                Input::Ended { is_delivering }
            });
        }
    }

    /// For each pipe that a member can write to, the [`Input`] of a member that reads it. Janitors
    /// are left out: they hold the command's output open until even the filters have gone.
    fn pipe_writers(&self, tracker: &mut dyn Tracker) -> HashMap<u64, Input> {
        let mut writers = HashMap::new();
        for member in &self.records {
            if member.classification.class == Class::Janitor {
                continue;
            }
            let ends = tracker.pipes().held_by(&member.info);
            for end in ends.iter().filter(|end| end.writes) {
                let input = writers.entry(end.pipe).or_default();
                // Only standard output and error count. A parent that holds its child's input on
                // another descriptor is not logging through that child, and may be waiting for the
                // child to exit, so the child's polite signal must not be postponed.
                if matches!(end.descriptor, 1 | 2) && member.classification.class != Class::Spared {
                    *input = Input::Fed;
                }
            }
        }
        writers
    }
}
