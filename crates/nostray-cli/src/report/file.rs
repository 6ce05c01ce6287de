//! Writes a report so that it is whole or absent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::Report;
use crate::status::Failure;

pub struct Destination {
    /// As the user wrote it.
    given: PathBuf,
    file: PathBuf,
    draft: PathBuf,
}

impl Destination {
    /// Checks now, before anything runs, that the report can be written.
    pub fn prepare(given: PathBuf) -> Result<Self, Failure> {
        let nanos = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos();
        let run = format!("nostray-{nanos}-{}", std::process::id());
        let file = resolve(&given, &run).map_err(|error| unwritable(&given, &error))?;
        let destination = Self {
            draft: file.with_file_name(format!(".{run}.tmp")),
            file,
            given,
        };
        let tried = File::create_new(&destination.draft)
            .map(drop)
            .and_then(|()| fs::remove_file(&destination.draft));
        tried.map_err(|error| unwritable(&destination.given, &error))?;
        Ok(destination)
    }

    pub fn write(&self, report: &Report) -> Result<(), Failure> {
        let write = || {
            let mut text = serde_json::to_vec(report)?;
            text.push(b'\n');
            // The command may have cleaned away the folder, as `cargo clean` does.
            self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::create_new(&self.draft)?.write_all(&text)?;
            fs::rename(&self.draft, &self.file)
        };
        write().map_err(|error| {
            let _ = fs::remove_file(&self.draft);
            unwritable(&self.given, &error)
        })
    }
}

fn resolve(given: &Path, run: &str) -> io::Result<PathBuf> {
    // Replacing what one of these leads to would lose the command's own output.
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
        .iter()
        .any(|stream| given.starts_with(stream));
    match fs::metadata(given) {
        Ok(found) if found.is_dir() => Ok(std::path::absolute(given)?.join(format!("{run}.json"))),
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

fn unwritable(given: &Path, error: &io::Error) -> Failure {
    Failure::new(format!(
        "cannot write the report to '{}': {error}",
        given.display()
    ))
}
