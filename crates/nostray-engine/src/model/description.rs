use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Details, ProcessInfo};

/// What a process was at one moment. What the system would not tell is empty.
///
/// It displays as one line, with control characters escaped. Bytes that are not UTF-8 are
/// replaced. It never holds the environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// Its process id.
    pub pid: u32,
    /// Its parent's. An orphan's parent is the process that adopted it.
    pub ppid: u32,
    /// The system's short name for it, which a zombie has too.
    pub name: String,
    /// Its command line, or the title that it wrote over that.
    pub argv: Vec<String>,
    /// Its working directory.
    pub cwd: Option<PathBuf>,
    /// How long it had been running.
    pub age: Duration,
    /// The TCP and UDP ports that it listened on.
    pub ports: Vec<u16>,
    /// The test that started it, where that is known.
    pub test: Option<String>,
}

impl Description {
    pub(crate) fn new(
        seen: &ProcessInfo,
        argv: Vec<String>,
        test: Option<String>,
        details: Details,
    ) -> Self {
        Self {
            pid: seen.id.pid,
            ppid: seen.ppid,
            name: seen.name.clone(),
            argv,
            cwd: details
                .cwd
                .map(|cwd| cwd.to_string_lossy().into_owned().into()),
            age: seen.age,
            ports: details.ports,
            test,
        }
    }
}
