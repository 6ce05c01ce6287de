//! The cleanup stack.

#[cfg(feature = "tokio")]
mod asynchronous;
mod error;
mod steps;

use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, io, mem, thread};

use nostray::{Handle, Stop, Tree};
use nostray_engine::os::directories::remove_directory;

pub use error::{CleanupError, Failure};
use steps::{Action, Step};

/// What a closure on the stack returns. `?` works on any error.
pub type StepResult = Result<(), Box<dyn std::error::Error>>;

/// The stages of a cleanup, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// Stop processes and confirm that they are gone. After a failure here, directories are kept.
    Processes,
    /// Shut down what those processes were talking to.
    Servers,
    /// Remove files.
    Directories,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Processes => "processes",
            Self::Servers => "servers",
            Self::Directories => "directories",
        })
    }
}

/// Releases what a test created: processes, then servers, then directories.
///
/// Within a [`Stage`] the newest step runs first. Every step is attempted even if others fail, and
/// each may take up to the [`budget`](crate::budget()).
///
/// Dropping the stack runs it, and panics with the failures. If the test is already panicking, the
/// failures are only printed.
///
/// ```
/// use nostray_test::Cleanup;
///
/// let cleanup = Cleanup::new();
/// let directory = cleanup.temp_dir()?;
/// let log = directory.join("log");
/// cleanup.server("mock", move || Ok(std::fs::write(log, "stopped")?));
///
/// cleanup.run()?;
/// assert!(!directory.exists());
/// # nostray_test::StepResult::Ok(())
/// ```
#[derive(Default)]
#[must_use = "dropping a cleanup runs it"]
pub struct Cleanup {
    steps: Mutex<Vec<Step>>,
}

impl Cleanup {
    /// An empty stack.
    pub const fn new() -> Self {
        Self {
            steps: Mutex::new(Vec::new()),
        }
    }

    /// Takes over a tree, to stop it with [`Stop::default`] and confirm that it is gone.
    ///
    /// Take the pipes that the test needs out of the tree first.
    pub fn tree(&self, name: impl Into<String>, mut tree: Tree) -> Handle {
        let handle = tree.handle();
        self.defer(Stage::Processes, name, move || {
            steps::confirm(&tree.stop(Stop::default())?)
        });
        handle
    }

    /// Registers the closure that shuts a server down.
    pub fn server(
        &self,
        name: impl Into<String>,
        shut_down: impl FnOnce() -> StepResult + Send + 'static,
    ) {
        self.defer(Stage::Servers, name, shut_down);
    }

    /// Registers a directory to remove, with all that it holds. It need not exist.
    pub fn directory(&self, path: impl AsRef<Path>) {
        let name = path.as_ref().display().to_string();
        // Resolved now, in case the test changes its working directory.
        let path = path::absolute(path);
        self.defer(Stage::Directories, name, move || {
            Ok(remove_directory(&path?)?)
        });
    }

    /// Creates a temporary directory and registers it.
    pub fn temp_dir(&self) -> io::Result<PathBuf> {
        let path = tempfile::tempdir()?.keep();
        self.directory(&path);
        Ok(path)
    }

    /// Registers a closure for any stage. It will run on another thread.
    pub fn defer(
        &self,
        stage: Stage,
        name: impl Into<String>,
        action: impl FnOnce() -> StepResult + Send + 'static,
    ) {
        self.push(stage, name.into(), Box::new(|_| action()));
    }

    /// Runs what is registered at this moment. What is registered later is left for the next run.
    pub fn run(&self) -> Result<(), CleanupError> {
        steps::run(self.take())
    }

    fn push(&self, stage: Stage, name: String, action: Action) {
        self.lock().push(Step {
            stage,
            name,
            action,
        });
    }

    fn take(&self) -> Vec<Step> {
        mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Step>> {
        self.steps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Cleanup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.lock();
        let entries = steps.iter().map(|step| (step.stage, &step.name));
        f.debug_list().entries(entries).finish()
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        match self.run() {
            Ok(()) => {}
            // A second panic would abort the whole test binary.
            Err(error) if thread::panicking() => eprintln!("{error}"),
            Err(error) => panic!("{error}"),
        }
    }
}
