//! A private temporary folder, whose removal never reaches into a mount.

use std::io;
use std::path::{Path, PathBuf};

use nostray_engine::os::directories::remove_directory;

use crate::os;
use crate::output::console::{self, WARNING};

/// Dropping it removes the folder, or warns that the folder is left.
pub struct TempDir(PathBuf);

impl TempDir {
    pub fn create(prefix: &str) -> io::Result<Self> {
        Ok(Self(os::private_folder(prefix)?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        if let Err(error) = remove_directory(&self.0) {
            let message = format!("cannot remove '{}': {error}", self.0.display());
            console::say(WARNING, &message);
        }
    }
}
