//! Changes the baseline's file while other guards may be doing the same.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::format::{Contents, KIND};
use super::key::Key;
use crate::console::count;
use crate::report::Destination;
use crate::status::Failure;
use crate::sys::Lock;

/// A holder that is suspended must not keep a run from ending.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const LOCK_PAUSE: Duration = Duration::from_millis(5);

/// Entries with their new counts. One that is lowered to 0 goes.
pub struct Change<'a> {
    pub raise: Vec<(&'a Key, usize)>,
    pub lower: Vec<(&'a Key, usize)>,
}

impl Change<'_> {
    /// Says what it did, unless the file needed no change.
    pub fn apply(&self, destination: &Destination) -> Result<Option<String>, Failure> {
        let path = destination.path();
        if self.raise.is_empty() && self.lower.is_empty() && path.exists() {
            return Ok(None);
        }
        // Two guards that both read before either writes would lose the first one's entries, so
        // the file is read again under the lock. Readers need none: it is replaced in one step.
        let _lock = lock(path).map_err(|error| destination.unwritable(&error))?;
        let found = super::read(path)?;
        let is_new = found.is_none();
        let mut contents = found.unwrap_or_else(Contents::fresh);
        let (mut recorded, mut pruned) = (0, 0);
        for &(key, times) in &self.raise {
            let entry = contents.entries.entry(key.clone()).or_default();
            recorded += times.saturating_sub(entry.count);
            entry.count = entry.count.max(times);
        }
        for &(key, times) in &self.lower {
            if let Some(entry) = contents.entries.get_mut(key) {
                pruned += entry.count.saturating_sub(times);
                entry.count = entry.count.min(times);
            }
        }
        contents.entries.retain(|_, entry| entry.count > 0);
        let leaks = |number| count(number, "leak", "leaks");
        let done = match (recorded, pruned) {
            (0, 0) if !is_new => return Ok(None),
            (_, 0) => format!("recorded {}", leaks(recorded)),
            (0, _) => format!("pruned {}", leaks(pruned)),
            _ => format!("recorded {} and pruned {pruned}", leaks(recorded)),
        };
        let text = contents.to_text();
        if text.len() as u64 > KIND.most_mebibytes << 20 {
            let cause = format!("it would be over the limit of {} MiB", KIND.most_mebibytes);
            return Err(destination.unwritable(&io::Error::other(cause)));
        }
        destination.write_durably(text.as_bytes())?;
        Ok(Some(done))
    }
}

fn lock(baseline: &Path) -> io::Result<Lock> {
    let mut path = baseline.as_os_str().to_owned();
    path.push(".nostray-lock");
    let began = Instant::now();
    while began.elapsed() < LOCK_PATIENCE {
        if let Some(lock) = Lock::try_take(path.as_ref())? {
            return Ok(lock);
        }
        std::thread::sleep(LOCK_PAUSE);
    }
    let cause = format!("another process has held '{}' for a minute", path.display());
    Err(io::Error::other(cause))
}
