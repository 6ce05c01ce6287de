//! Writes a file so that it is either complete or unchanged, and keeps its owner, mode and links.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use tempfile::NamedTempFile;

use crate::os;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Plain,
    /// The file may hold secrets, so other users cannot read a new one.
    Private,
    /// People keep the file, so it is synced to disk to survive a power cut.
    Durable,
}

/// Returns a file name that no other run will use.
pub fn new_name(extension: &str) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let nanos = now.unwrap_or_default().as_nanos();
    format!("nostray-{nanos}-{}.{extension}", std::process::id())
}

/// Finds out whether [`write`] could make this file, and leaves no trace.
pub fn check(path: &Path) -> io::Result<()> {
    if path.exists() {
        return File::options().write(true).open(path).map(drop);
    }
    create_temporary(path, File::options()).map(drop)
}

pub fn write(path: &Path, bytes: &[u8], mode: WriteMode) -> io::Result<()> {
    // The command may have cleaned away the folder, as `cargo clean` does.
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let old = File::options().write(true).open(path).ok();
    let is_full = |error: &io::Error| {
        matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        )
    };
    match (replace(path, old.as_ref(), bytes, mode), old) {
        // Renaming cannot work if the file is a mount point, has hard links, or has an owner or a
        // folder that is not ours. Write in place then.
        (Err(error), Some(old)) if !is_full(&error) => overwrite(old, bytes, mode),
        (replaced, _) => replaced,
    }
}

/// Puts a new file in the old one's place, in one step.
fn replace(path: &Path, old: Option<&File>, bytes: &[u8], mode: WriteMode) -> io::Result<()> {
    let options = match mode == WriteMode::Private || old.is_some() {
        true => os::private_file(),
        false => File::options(),
    };
    let (mut file, temporary) = create_temporary(path, options)?.into_parts();
    old.map_or(Ok(()), |old| os::copy_access(old, &file))?;
    file.write_all(bytes)?;
    finish(file, mode)?;
    // Unlike `persist`, `rename` can replace a file that is open on Windows, as `old` is.
    fs::rename(&temporary, path)
}

/// Rewrites the file in place. The part beyond the old end is written first, so that a full disk
/// leaves the old text intact.
fn overwrite(mut file: File, bytes: &[u8], mode: WriteMode) -> io::Result<()> {
    let old_length = file.seek(SeekFrom::End(0))?;
    let (start, growth) = bytes.split_at(old_length.min(bytes.len() as u64) as usize);
    file.write_all(growth)
        .inspect_err(|_| drop(file.set_len(old_length)))?;
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(bytes.len() as u64)?;
    finish(file, mode)
}

fn finish(file: File, mode: WriteMode) -> io::Result<()> {
    match mode {
        WriteMode::Durable => file.sync_all(),
        _ => Ok(()),
    }
}

/// Creates a file beside `path`, which is removed when dropped. Its name is hidden, so that a search
/// for reports skips it.
fn create_temporary(path: &Path, mut options: OpenOptions) -> io::Result<NamedTempFile> {
    options.write(true).create_new(true);
    let folder = path.parent().unwrap_or(path);
    (tempfile::Builder::new().prefix(".nostray-").suffix(".tmp"))
        .make_in(folder, |name| options.open(name))
}
