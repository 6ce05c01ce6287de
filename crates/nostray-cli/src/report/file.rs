//! Writes a file so that it is whole or absent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::status::Failure;

pub struct Destination {
    /// As the user wrote it.
    given: PathBuf,
    /// What messages call it.
    kind: &'static str,
    file: PathBuf,
    draft: PathBuf,
}

impl Destination {
    /// Checks now, before anything runs, that the file can be written. In a directory it gets a
    /// new name, with this extension.
    pub fn prepare(given: PathBuf, kind: &'static str, extension: &str) -> Result<Self, Failure> {
        let nanos = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos();
        let name = format!("nostray-{nanos}-{}.{extension}", std::process::id());
        let file = resolve(&given, &name).map_err(|error| unwritable(kind, &given, &error))?;
        let destination = Self {
            draft: file.with_file_name(format!(".{name}.tmp")),
            kind,
            file,
            given,
        };
        let tried = File::create_new(&destination.draft)
            .map(drop)
            .and_then(|()| fs::remove_file(&destination.draft));
        tried.map_err(|error| destination.unwritable(&error))?;
        Ok(destination)
    }

    pub fn path(&self) -> &Path {
        &self.file
    }

    pub fn write(&self, text: &[u8]) -> Result<(), Failure> {
        self.replace(|mut draft| draft.write_all(text))
    }

    /// For a file that people keep: it retains its permissions, and survives a power cut.
    pub fn write_durably(&self, text: &[u8]) -> Result<(), Failure> {
        self.replace(|mut draft| {
            if let Ok(old) = fs::metadata(&self.file) {
                // Some file systems have no permissions to set.
                let _ = draft.set_permissions(old.permissions());
            }
            draft.write_all(text)?;
            draft.sync_all()
        })
    }

    fn replace(&self, fill: impl FnOnce(File) -> io::Result<()>) -> Result<(), Failure> {
        let write = || {
            // The command may have cleaned away the folder, as `cargo clean` does.
            self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fill(File::create_new(&self.draft)?)?;
            fs::rename(&self.draft, &self.file)
        };
        write().map_err(|error| {
            let _ = fs::remove_file(&self.draft);
            self.unwritable(&error)
        })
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
