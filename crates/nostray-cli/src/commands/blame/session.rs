//! The private directory through which `blame` and its wrappers talk.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::context;
use super::guard::{Guard, Leak, TimedOut};
use crate::files::atomic_file::{self, WriteMode};
use crate::files::temp_dir::TempDir;

pub const VARIABLE: &str = "NOSTRAY_BLAME_SESSION";
const SETTINGS: &str = "settings.json";
const RECORD: &str = "binary.json";

pub struct Session {
    directory: PathBuf,
    _remover: Option<TempDir>,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub guard: Guard,
    /// Hashes of the variables that a rerun inherits anyway. Storing only hashes keeps secrets off
    /// the disk.
    inherited: HashSet<u64>,
}

/// One run of a test binary: how the runner started it, and what it leaked.
#[derive(Serialize, Deserialize)]
pub struct Binary {
    /// The path that the runner started.
    pub path: OsString,
    /// A path that still works after the runner has ended.
    pub kept: OsString,
    pub arguments: Vec<OsString>,
    pub directory: OsString,
    /// What the runner added to the environment.
    pub variables: Vec<(OsString, OsString)>,
    pub leaks: Vec<Leak>,
    pub timed_out: Option<TimedOut>,
}

impl Settings {
    pub fn is_inherited(&self, variable: &(OsString, OsString)) -> bool {
        self.inherited.contains(&hash(variable))
    }
}

fn hash(variable: &(OsString, OsString)) -> u64 {
    let mut hasher = DefaultHasher::new();
    variable.hash(&mut hasher);
    hasher.finish()
}

impl Binary {
    pub fn is_suspect(&self) -> bool {
        self.timed_out.is_some() || !self.leaks.iter().all(Leak::is_exempt)
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        let added = self.variables.iter().find(|variable| variable.0 == name);
        added
            .map(|variable| variable.1.clone())
            .or_else(|| env::var_os(name))
    }

    pub fn file_stem(&self) -> &OsStr {
        Path::new(&self.path).file_stem().unwrap_or_default()
    }

    /// Saves this record atomically, so that a killed wrapper leaves no partial file.
    pub fn record(&self, run_directory: &Path) -> io::Result<()> {
        atomic_file::write(
            &run_directory.join(RECORD),
            &serde_json::to_vec(self)?,
            WriteMode::Plain,
        )
    }
}

impl Session {
    pub fn create(guard: &Guard) -> io::Result<Self> {
        let directory =
            TempDir::create("nostray-blame-").map_err(context("create a temporary directory"))?;
        let settings = Settings {
            guard: guard.clone(),
            inherited: env::vars_os().map(|variable| hash(&variable)).collect(),
        };
        fs::write(
            directory.path().join(SETTINGS),
            serde_json::to_vec(&settings)?,
        )?;
        Ok(Self {
            directory: std::path::absolute(directory.path())?,
            _remover: Some(directory),
        })
    }

    /// Lets the wrappers that `runner` starts find this session.
    pub fn export_to(&self, runner: &mut Command) {
        runner.env(VARIABLE, &self.directory);
    }

    pub fn join() -> io::Result<(Self, Settings)> {
        let missing = || io::Error::other("--wrap is for the runner that blame starts");
        let directory = PathBuf::from(env::var_os(VARIABLE).ok_or_else(missing)?);
        let settings = fs::read(directory.join(SETTINGS)).map_err(context("join blame"))?;
        let session = Self {
            directory,
            _remover: None,
        };
        Ok((session, serde_json::from_slice(&settings)?))
    }

    /// A new directory for the files of one run.
    pub fn run_directory(&self) -> io::Result<PathBuf> {
        Ok(tempfile::tempdir_in(&self.directory)?.keep())
    }

    /// Every binary that the runner ran to its end.
    pub fn binaries(&self) -> io::Result<Vec<Binary>> {
        let mut binaries: Vec<Binary> = Vec::new();
        for run_directory in fs::read_dir(&self.directory)? {
            let record = run_directory?.path().join(RECORD);
            if record.exists() {
                binaries.push(serde_json::from_slice(&fs::read(record)?)?);
            }
        }
        binaries.sort_by(|a, b| (&a.directory, &a.path).cmp(&(&b.directory, &b.path)));
        Ok(binaries)
    }
}
