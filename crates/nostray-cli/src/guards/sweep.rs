//! Removes the records and logs that nobody needs any more.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use super::folder::StateFolder;
use super::record::{Record, State};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// How long `logs` and `wait` can still tell about a named guard that has ended.
const KEEP_ENDED: Duration = DAY.saturating_mul(7);

/// For a file without a usable record. It may be a running guard's, of another container or version.
const KEEP_UNKNOWN: Duration = DAY.saturating_mul(30);

impl StateFolder {
    /// What cannot be removed stays for the next sweep.
    pub fn sweep(&self) {
        let (Ok(files), Ok(records)) = (self.files(), self.records()) else {
            return;
        };
        let kept = records.iter().enumerate().map(|(place, record)| {
            let later = &records[place + 1..];
            (&record.id, self.time_to_keep(record, later))
        });
        let kept: HashMap<&String, Duration> = kept.collect();
        for file in files {
            let keep = kept.get(&file.id).copied().unwrap_or(KEEP_UNKNOWN);
            let changed = file.entry.metadata().and_then(|it| it.modified());
            if changed.is_ok_and(|changed| changed.elapsed().unwrap_or_default() >= keep) {
                let _ = fs::remove_file(file.entry.path());
            }
        }
    }

    /// Counted from a file's last change.
    fn time_to_keep(&self, record: &Record, later: &[Record]) -> Duration {
        if record.state() == State::Running {
            return Duration::MAX;
        }
        // The guard may have noted what it left, and exited, since its record was read.
        let record = &self.load(&record.id).unwrap_or_else(|| record.clone());
        let has_same_name = |it: &Record| it.name == record.name && it.project == record.project;
        // Processes that nobody has listed may be left of it.
        let was_killed = record.end.is_none() && record.is_of_this_boot();
        if !record.leftovers().is_empty() {
            Duration::MAX
        } else if record.name.is_some() && (was_killed || !later.iter().any(has_same_name)) {
            KEEP_ENDED
        } else {
            Duration::ZERO
        }
    }
}
