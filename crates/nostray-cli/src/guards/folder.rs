//! The user's private folder of records and logs.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::record::{Record, State, pid_space};
use crate::config::env;
use crate::os;

const VARIABLE: &str = "NOSTRAY_STATE_DIR";

/// The files of a guard are `guard-ID.EXTENSION`. No other file is ever read or removed.
const PREFIX: &str = "guard-";
const RECORD: &str = "json";

/// How long a reader may take over a record on a busy machine.
const LONGEST_READ: Duration = Duration::from_secs(2);

const LARGEST_RECORD: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct StateFolder(PathBuf);

/// One of a guard's files.
pub struct GuardFile {
    pub id: String,
    pub entry: fs::DirEntry,
    is_record: bool,
}

impl StateFolder {
    /// For a reader: a folder that does not exist has no records.
    pub fn find() -> io::Result<Self> {
        Self::open(false)
    }

    pub fn create() -> io::Result<Self> {
        Self::open(true)
    }

    fn open(creates: bool) -> io::Result<Self> {
        let path = os::state_folder(env::read(VARIABLE).map(PathBuf::from));
        let checked = match os::check_private_folder(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            // Another user may create it first, so it is checked again.
            Err(_) if creates => {
                os::create_private_folder(&path).and_then(|()| os::check_private_folder(&path))
            }
            _ => Ok(()),
        };
        let folder = Self(path);
        checked.map_err(|error| folder.unusable(error))?;
        Ok(folder)
    }

    pub fn unusable(&self, cause: io::Error) -> io::Error {
        io::Error::other(format!(
            "cannot use '{}' for the list of guards: {cause}; {VARIABLE} chooses another place",
            self.0.display()
        ))
    }

    pub fn file(&self, id: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{PREFIX}{id}.{extension}"))
    }

    pub fn files(&self) -> io::Result<Vec<GuardFile>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| self.unusable(error))?,
        };
        let recognise = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (id, extension) = name.strip_prefix(PREFIX)?.split_once('.')?;
            Some(GuardFile {
                id: id.into(),
                entry,
                is_record: extension == RECORD,
            })
        };
        Ok(entries.flatten().filter_map(recognise).collect())
    }

    /// The oldest first. It leaves out damaged records, and those from a container that shares the
    /// folder, whose pids mean nothing here.
    pub fn records(&self) -> io::Result<Vec<Record>> {
        let files = self.files()?.into_iter().filter(|file| file.is_record);
        let mut records = Vec::from_iter(files.filter_map(|file| self.load(&file.id)));
        records.retain(|record| record.pid_space.namespace == pid_space().namespace);
        records.sort_by_key(|record| record.began);
        Ok(records)
    }

    pub fn running(&self) -> io::Result<Vec<Record>> {
        let mut records = self.records()?;
        records.retain(|record| record.state() == State::Running);
        Ok(records)
    }

    pub fn load(&self, id: &str) -> Option<Record> {
        let path = self.file(id, RECORD);
        // Opening a named pipe would block.
        let found = fs::symlink_metadata(&path).ok()?;
        let is_plain = found.is_file() && found.len() <= LARGEST_RECORD;
        let bytes = is_plain.then(|| fs::read(path))?.ok()?;
        Record::parse(id, &bytes)
    }

    /// Writes a record in place, which is quicker than [`save`](Self::save), unless there is one
    /// already. A reader takes a part of a record for a damaged one, and skips it.
    pub fn add(&self, record: &Record) -> io::Result<()> {
        write_new(&self.file(&record.id, RECORD), &serde_json::to_vec(record)?)
    }

    /// Adds or replaces a record in one step.
    pub fn save(&self, record: &Record) -> io::Result<()> {
        let temporary = self.file(&record.id, &format!("{}.tmp", std::process::id()));
        write_new(&temporary, &serde_json::to_vec(record)?)?;
        let renamed = rename_patiently(&temporary, &self.file(&record.id, RECORD));
        renamed.inspect_err(|_| drop(fs::remove_file(temporary)))
    }

    /// Finds out whether there is room for a guard's files.
    pub fn check_writable(&self, id: &str) -> io::Result<()> {
        let path = self.file(id, "tmp");
        let tried = write_new(&path, b"\n").and_then(|()| fs::remove_file(path));
        tried.map_err(|error| self.unusable(error))
    }

    pub fn remove_record(&self, id: &str) {
        let _ = fs::remove_file(self.file(id, RECORD));
    }

    /// Waits for a lock between this user's commands. The system frees it if its holder is killed.
    pub fn lock(&self, purpose: &str, patience: Duration) -> io::Result<os::Lock> {
        let (path, began) = (self.0.join(format!("{purpose}.lock")), Instant::now());
        loop {
            match os::Lock::try_take(&path).map_err(|error| self.unusable(error))? {
                Some(lock) => return Ok(lock),
                None if began.elapsed() < patience => std::thread::sleep(Duration::from_millis(5)),
                None => {
                    let cause = format!("another command has not let go of '{}'", path.display());
                    return Err(io::Error::other(cause));
                }
            }
        }
    }
}

fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = os::state_file().create_new(true).open(path)?;
    (file.write_all(bytes)).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Windows may refuse to replace a file for as long as a reader has it open.
fn rename_patiently(from: &Path, to: &Path) -> io::Result<()> {
    let began = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(error) if error.kind() != ErrorKind::NotFound && began.elapsed() < LONGEST_READ => {
                std::thread::sleep(Duration::from_millis(1))
            }
            renamed => return renamed,
        }
    }
}
