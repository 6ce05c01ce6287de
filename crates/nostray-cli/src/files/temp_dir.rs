//! A private temporary folder, whose removal never reaches into a mount.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::os;
use crate::output::console::{self, WARNING};

/// Dropping it removes the folder, or warns that the folder is left.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn create(prefix: &str) -> io::Result<Self> {
        Ok(Self(os::private_folder(prefix)?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = prepare_removal(&self.0).and_then(|()| fs::remove_dir_all(&self.0))
            && self.0.exists()
        {
            let message = format!("cannot remove '{}': {error}", self.0.display());
            console::say(WARNING, &message);
        }
    }
}

/// Makes every folder writable, since some programs leave read-only ones, as Go's module cache is.
/// It follows no link, and fails at a folder that may be a mount point.
fn prepare_removal(top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        if !fs::symlink_metadata(&path)?.is_dir() {
            continue;
        }
        // A bind mount can have its parent's device number, but `rmdir` tells it apart: the kernel
        // answers "busy" for any mount point before it looks whether the folder is empty.
        if os::MOUNTS_LOOK_LIKE_FOLDERS {
            match fs::remove_dir(&path) {
                Ok(()) => continue,
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                Err(error) => {
                    let cause = format!("'{}' may be a mount point: {error}", path.display());
                    return Err(io::Error::other(cause));
                }
            }
        }
        // Another user's folder may be writable as it is.
        let _ = os::make_ours(&path);
        for entry in fs::read_dir(&path)? {
            pending.push(entry?.path());
        }
    }
    Ok(())
}
