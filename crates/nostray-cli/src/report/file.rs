//! A file that an option asked for.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::status::Failure;
use crate::whole::{self, Manner};

pub struct Destination {
    /// As the user wrote it.
    given: PathBuf,
    /// What messages call it.
    kind: &'static str,
    file: PathBuf,
}

impl Destination {
    /// Checks now, before anything runs, that the file can be written. In a directory it gets a
    /// new name, with this extension.
    pub fn prepare(given: PathBuf, kind: &'static str, extension: &str) -> Result<Self, Failure> {
        let file = resolve(&given, &whole::new_name(extension))
            .and_then(|file| whole::check(&file).map(|()| file))
            .map_err(|error| unwritable(kind, &given, &error))?;
        Ok(Self { given, kind, file })
    }

    pub fn path(&self) -> &Path {
        &self.file
    }

    pub fn write(&self, text: &[u8]) -> Result<(), Failure> {
        whole::write(&self.file, text, Manner::Plain).map_err(|error| self.unwritable(&error))
    }

    pub fn write_durably(&self, text: &[u8]) -> Result<(), Failure> {
        whole::write(&self.file, text, Manner::Durable).map_err(|error| self.unwritable(&error))
    }

    pub fn unwritable(&self, error: &io::Error) -> Failure {
        unwritable(self.kind, &self.given, error)
    }
}

fn resolve(given: &Path, name: &str) -> io::Result<PathBuf> {
    // Replacing what one of these leads to would lose the command's own output.
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
        .iter()
        .any(|stream| given.starts_with(stream));
    match fs::metadata(given) {
        Ok(found) if found.is_dir() => Ok(std::path::absolute(given)?.join(name)),
        Ok(found) if found.is_file() && !is_stream => {
            File::options().append(true).open(given)?;
            fs::canonicalize(given)
        }
        Ok(_) => Err(io::Error::other(
            "it is neither a regular file nor a directory",
        )),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(error) if given.to_string_lossy().ends_with(std::path::is_separator) => Err(error),
        Err(_) => std::path::absolute(given),
    }
}

fn unwritable(kind: &str, given: &Path, error: &io::Error) -> Failure {
    Failure::new(format!(
        "cannot write the {kind} to '{}': {error}",
        given.display()
    ))
}
