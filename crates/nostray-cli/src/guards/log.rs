//! The log of a guard that `nostray start` began: two files, so that the oldest output can be dropped.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use same_file::Handle;

use super::folder::StateFolder;
use crate::os;

/// The size of each of the two files at most.
const LARGEST_PART: usize = 4 << 20;

#[derive(Clone)]
pub struct Log {
    current: PathBuf,
    older: PathBuf,
}

impl Log {
    /// How long the logger is waited for once its guard has ended. It stays for longer only if a
    /// process that was left running still holds the pipe.
    pub const LAST_WRITES: Duration = Duration::from_secs(2);

    pub fn of(folder: &StateFolder, id: &str) -> Self {
        Self {
            current: folder.file(id, "log"),
            older: folder.file(id, "log.1"),
        }
    }

    fn create(&self) -> io::Result<File> {
        os::state_file().open(&self.current)
    }

    pub fn remove(&self) {
        for path in [&self.current, &self.older] {
            let _ = fs::remove_file(path);
        }
    }

    /// Copies `input` to the log until it ends. What cannot be written is dropped, so that a full
    /// disk neither blocks the command nor ends it.
    pub fn fill_from(&self, mut input: impl Read) -> io::Result<()> {
        let (mut file, mut size) = (self.create(), 0);
        let mut chunk = vec![0; 64 << 10];
        loop {
            let length = match input.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                length => length?,
            };
            if size + length > LARGEST_PART {
                let _ = fs::rename(&self.current, &self.older);
                (file, size) = (self.create(), 0);
            }
            size += length;
            let _ = file.as_mut().map(|file| file.write_all(&chunk[..length]));
        }
    }

    /// Reads from the oldest output that is kept.
    pub fn reader(&self) -> LogReader {
        let part = Handle::from_path(&self.older).ok();
        LogReader {
            log: self.clone(),
            part,
        }
    }
}

/// After it has come to the end, a later read returns what has been written since.
pub struct LogReader {
    log: Log,
    part: Option<Handle>,
}

impl Read for LogReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // The writer finishes a part before it begins the next. So the next is looked for
            // first: if there is one, the end that is then found in this part is final.
            let next = self.next_part();
            let part = self.part.as_mut().map(Handle::as_file_mut);
            match (part.map_or(Ok(0), |part| part.read(buffer))?, next) {
                (0, Some(next)) => self.part = Some(next),
                (length, _) => return Ok(length),
            }
        }
    }
}

impl LogReader {
    fn next_part(&self) -> Option<Handle> {
        let is_other = |found: &Handle| Some(found) != self.part.as_ref();
        let current = Handle::from_path(&self.log.current).ok().filter(is_other)?;
        // A reader that has fallen behind has yet to read the older part too.
        let older = Handle::from_path(&self.log.older).ok().filter(is_other);
        older.or(Some(current))
    }
}
