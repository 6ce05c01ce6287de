//! Writes a file so that it is whole or absent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::sys;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    /// It may hold secrets, so other users cannot read it.
    Private,
    /// People keep it, so it retains its permissions, and survives a power cut.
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
    let draft = draft_of(path);
    drop(File::create_new(&draft)?);
    fs::remove_file(draft)
}

pub fn write(path: &Path, bytes: &[u8], manner: Manner) -> io::Result<()> {
    // The command may have cleaned away the folder, as `cargo clean` does.
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = match manner {
        Manner::Private => sys::private_file(),
        _ => File::options(),
    };
    let draft = draft_of(path);
    let file = options.write(true).create_new(true).open(&draft)?;
    let written = fill(file, path, bytes, manner).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn fill(mut draft: File, path: &Path, bytes: &[u8], manner: Manner) -> io::Result<()> {
    if manner != Manner::Durable {
        return draft.write_all(bytes);
    }
    if let Ok(old) = fs::metadata(path) {
        // Some file systems have no permissions to set.
        let _ = draft.set_permissions(old.permissions());
    }
    draft.write_all(bytes)?;
    draft.sync_all()
}

/// Hidden, so that a search for reports passes over it.
fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}", new_name("tmp")))
}
