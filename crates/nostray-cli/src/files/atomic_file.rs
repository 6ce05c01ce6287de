//! Writes a file so that it is whole or unchanged, and keeps its owner, mode and links.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::os;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    /// It may hold secrets, so other users cannot read a new one.
    Private,
    /// People keep it, so it must survive a power cut.
    Durable,
}

/// A name that no other run has.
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
    let draft = draft_of(path);
    drop(File::create_new(&draft)?);
    fs::remove_file(draft)
}

pub fn write(path: &Path, bytes: &[u8], manner: Manner) -> io::Result<()> {
    // The command may have cleaned away the folder, as `cargo clean` does.
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let old = File::options().write(true).open(path).ok();
    let is_full = |error: &io::Error| {
        matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        )
    };
    match (replace(path, old.as_ref(), bytes, manner), old) {
        // The file is a mount point, has other names, or has an owner or a folder that is not ours.
        (Err(error), Some(old)) if !is_full(&error) => overwrite(old, bytes, manner),
        (replaced, _) => replaced,
    }
}

/// Puts a new file in the old one's place, in one step.
fn replace(path: &Path, old: Option<&File>, bytes: &[u8], manner: Manner) -> io::Result<()> {
    let mut options = match manner == Manner::Private || old.is_some() {
        true => os::private_file(),
        false => File::options(),
    };
    let draft = draft_of(path);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let written = old
        .map_or(Ok(()), |old| os::copy_access(old, &file))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| finish(file, manner))
        .and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// The part beyond the old end is written first, so that a full disk leaves the old text whole.
fn overwrite(mut file: File, bytes: &[u8], manner: Manner) -> io::Result<()> {
    let old_length = file.seek(SeekFrom::End(0))?;
    let (start, growth) = bytes.split_at(old_length.min(bytes.len() as u64) as usize);
    file.write_all(growth)
        .inspect_err(|_| drop(file.set_len(old_length)))?;
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(bytes.len() as u64)?;
    finish(file, manner)
}

fn finish(file: File, manner: Manner) -> io::Result<()> {
    match manner {
        Manner::Durable => file.sync_all(),
        _ => Ok(()),
    }
}

/// Hidden, so that a search for reports passes over it.
fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}", new_name("tmp")))
}
