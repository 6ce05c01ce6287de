//! Changes the baseline's file while other guards may be doing the same.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use super::format::{Contents, KIND};
use super::key::Key;
use crate::files::Destination;
use crate::os::{self, Lock};
use crate::output::console::count;
use crate::status::Failure;

/// How long to wait for a lock. A holder that is suspended must not keep a run from ending.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
const LOCK_PAUSE: Duration = Duration::from_millis(5);

/// Entries with their new counts. An entry that is lowered to 0 is removed.
pub struct Change<'a> {
    pub raise: Vec<(&'a Key, usize)>,
    pub lower: Vec<(&'a Key, usize)>,
}

impl Change<'_> {
    /// Changes the file, and returns a description of the change, or `None` if none was needed.
    pub fn apply(&self, destination: &Destination) -> Result<Option<String>, Failure> {
        let path = destination.path();
        if self.raise.is_empty() && self.lower.is_empty() && path.exists() {
            return Ok(None);
        }
        // Two guards that both read before either writes would lose the first one's entries, so
        // the file is read again under the lock.
        let unwritable = |error| destination.unwritable(&error);
        let _name_lock = lock_name(path).map_err(unwritable)?;
        let _contents_lock = lock_contents(path, true).map_err(unwritable)?;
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
        if KIND.is_exceeded_by(text.len() as u64) {
            let cause = format!("it would be over the limit of {} MiB", KIND.most_mebibytes);
            return Err(destination.unwritable(&io::Error::other(cause)));
        }
        destination.write(text.as_bytes())?;
        Ok(Some(done))
    }
}

/// Locks a file beside the baseline, since the baseline itself may be absent, or be replaced.
/// Neither can happen in a folder that cannot be written to, so no such lock is needed there.
fn lock_name(baseline: &Path) -> io::Result<Option<Lock>> {
    let mut path = baseline.as_os_str().to_owned();
    path.push(".nostray-lock");
    match wait_for(path.as_ref(), || Lock::try_take(path.as_ref())) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            ) =>
        {
            Ok(None)
        }
        taken => taken.map(Some),
    }
}

/// Locks the baseline itself, if it exists, for the cases where it is rewritten in place: a reader
/// must not see half of that, and containers that mount the one file share no folder to lock in.
pub fn lock_contents(baseline: &Path, writes: bool) -> io::Result<Option<File>> {
    if !baseline.is_file() {
        return Ok(None);
    }
    let file = File::options().read(true).write(writes).open(baseline)?;
    wait_for(baseline, || {
        Ok(os::try_lock_contents(&file, writes).then_some(()))
    })?;
    Ok(Some(file))
}

fn wait_for<T>(path: &Path, try_lock: impl Fn() -> io::Result<Option<T>>) -> io::Result<T> {
    let began = Instant::now();
    while began.elapsed() < LOCK_TIMEOUT {
        if let Some(lock) = try_lock()? {
            return Ok(lock);
        }
        std::thread::sleep(LOCK_PAUSE);
    }
    let cause = format!("another process has held '{}' for a minute", path.display());
    Err(io::Error::other(cause))
}
