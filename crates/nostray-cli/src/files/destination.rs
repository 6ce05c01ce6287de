//! A file or stream that an option asked for. Only an empty file, or an earlier output of the same
//! format, is ever replaced.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{Format, InUse, atomic_file};
use crate::os;
use crate::status::Failure;

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

pub struct Destination {
    /// As the user wrote it.
    given: PathBuf,
    format: Format,
    /// The file with its links resolved, or the name of the stream.
    path: PathBuf,
    stream: Option<File>,
}

impl Destination {
    /// Checks now, before anything runs, that the output can be written and would destroy nothing.
    /// In a directory a report gets a new name. The destination is then added to `in_use`.
    pub fn prepare(given: PathBuf, format: Format, in_use: &mut InUse) -> Result<Self, Failure> {
        let (path, stream) =
            open(&given, format).map_err(|error| unwritable(format, &given, &error))?;
        let destination = Self {
            given,
            format,
            path,
            stream,
        };
        destination
            .claim(in_use)
            .map_err(|error| destination.unwritable(&error))?;
        Ok(destination)
    }

    fn claim(&self, in_use: &mut InUse) -> io::Result<()> {
        if let Some(stream) = &self.stream {
            return in_use.claim_stream(descriptor_named(&self.given), stream);
        }
        in_use.check(&self.path)?;
        self.format.check_replaceable(&self.path)?;
        atomic_file::check(&self.path)?;
        in_use.add(&self.path, InUse::OTHER_OPTION);
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_stdout(&self) -> bool {
        descriptor_named(&self.given) == Some(1)
    }

    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        let written = match &self.stream {
            Some(stream) => crate::output::console::write_patiently(stream, bytes),
            // The command may have put a file of its own there in the meantime.
            None => (self.format.check_replaceable(&self.path))
                .and_then(|()| atomic_file::write(&self.path, bytes, self.format.mode())),
        };
        written.map_err(|error| {
            mark_missing(&self.given, self.format);
            self.unwritable(&error)
        })
    }

    pub fn unwritable(&self, error: &io::Error) -> Failure {
        unwritable(self.format, &self.given, error)
    }
}

/// Empties the reports of earlier runs at these paths, and then calls `prepare`. If that fails,
/// each report is marked as missing.
pub fn prepare_reports<T>(
    reports: &[(Option<PathBuf>, Format)],
    in_use: InUse,
    prepare: impl FnOnce(InUse) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let asked = || {
        reports
            .iter()
            .filter_map(|(path, format)| Some((path.as_ref()?, *format)))
    };
    asked().for_each(|(path, format)| clear_earlier(path, format, &in_use));
    prepare(in_use).inspect_err(|_| asked().for_each(|(path, format)| mark_missing(path, format)))
}

/// Empties an earlier run's report, so that nobody mistakes it for this run's, however this run
/// ends. Emptying a file needs no free space, and keeps its owner, mode and links. Any other file
/// is left alone, and [`Destination::prepare`] will refuse it.
pub fn clear_earlier(given: &Path, format: Format, in_use: &InUse) {
    if descriptor_named(given).is_none()
        && given.is_file()
        && !given.starts_with("/proc")
        && in_use.check(given).is_ok()
        && format.check_replaceable(given).is_ok()
    {
        let _ = File::options().write(true).truncate(true).open(given);
    }
}

/// Leaves an empty report in a directory that should have got a real one. The reports already there
/// belong to other runs and must stay. The empty one shows `nostray report` that a run is missing.
pub fn mark_missing(given: &Path, format: Format) {
    if let Some(extension) = format
        .extension()
        .filter(|_| descriptor_named(given).is_none())
    {
        let _ = File::create_new(given.join(atomic_file::new_name(extension)));
    }
}

fn descriptor_named(given: &Path) -> Option<i32> {
    match given.to_str()? {
        "/dev/stdin" => Some(0),
        "-" | "/dev/stdout" => Some(1),
        "/dev/stderr" => Some(2),
        name => (name
            .strip_prefix("/dev/fd/")
            .or(name.strip_prefix("/proc/self/fd/")))?
        .parse()
        .ok(),
    }
}

fn open(given: &Path, format: Format) -> io::Result<(PathBuf, Option<File>)> {
    let not_a_file = || io::Error::other("it is not a regular file");
    let extension = || format.extension().ok_or_else(not_a_file);
    if let Some(number) = descriptor_named(given) {
        extension()?;
        return Ok((given.into(), Some(os::duplicate_output(number)?)));
    }
    let file = match fs::metadata(given) {
        Ok(found) if found.is_dir() => {
            fs::canonicalize(given)?.join(atomic_file::new_name(extension()?))
        }
        // As in a shell's redirection, opening a named pipe waits for its reader.
        Ok(found) if os::is_pipe_or_device(&found) => {
            extension()?;
            return Ok((given.into(), Some(os::open_pipe_or_device(given)?)));
        }
        // A link in `/proc` leads to a file that some process is printing to.
        Ok(found) if !found.is_file() || given.starts_with("/proc") => return Err(not_a_file()),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(error) if given.to_string_lossy().ends_with(std::path::is_separator) => {
            return Err(error);
        }
        _ => resolve(given)?,
    };
    Ok((file, None))
}

/// Like `fs::canonicalize`, but the file itself need not exist.
pub(super) fn resolve(given: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(given)?;
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path.set_file_name(target),
            Err(_) => break,
        }
    }
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => Ok(fs::canonicalize(folder)?.join(name)),
        _ => Ok(path),
    }
}

fn unwritable(format: Format, given: &Path, error: &io::Error) -> Failure {
    Failure::new(format!(
        "cannot write the {} to '{}': {error}",
        format.name(),
        given.display()
    ))
}
