//! Disposable directories for the command and the test kit: a home, and safe removal.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// Each variable, and the folder inside the home that it names.
const HOME_FOLDERS: [(&str, &[&str]); 10] = [
    ("HOME", &[]),
    ("ZDOTDIR", &[]),
    ("XDG_CONFIG_HOME", &[".config"]),
    ("XDG_CACHE_HOME", &[".cache"]),
    ("XDG_DATA_HOME", &[".local", "share"]),
    ("XDG_STATE_HOME", &[".local", "state"]),
    ("XDG_RUNTIME_DIR", &[".run"]),
    ("USERPROFILE", &[]),
    ("APPDATA", &["AppData", "Roaming"]),
    ("LOCALAPPDATA", &["AppData", "Local"]),
];

/// Creates the folders that [`home_variables`] names.
pub fn create_home(home: &Path) -> io::Result<()> {
    for (_, folder) in home_folders(home) {
        fs::create_dir_all(&folder)?;
        // Programs refuse a runtime directory that others can read.
        make_private_and_writable(&folder)?;
    }
    Ok(())
}

/// The environment variables that make a program use `home` as its home directory.
pub fn home_variables(home: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::from_iter(home_folders(home).map(|(name, path)| (name, path.into())));
    let mut components = home.components();
    if let Some(Component::Prefix(drive)) = components.next() {
        variables.push(("HOMEDRIVE", drive.as_os_str().into()));
        variables.push(("HOMEPATH", components.as_path().into()));
    }
    variables
}

fn home_folders(home: &Path) -> [(&'static str, PathBuf); 10] {
    HOME_FOLDERS.map(|(name, parts)| {
        let mut folder = home.to_owned();
        folder.extend(parts);
        (name, folder)
    })
}

/// Removes a directory, if it exists, with all that it holds. If something is mounted inside, this
/// fails and has removed nothing but empty folders.
pub fn remove_directory(path: &Path) -> io::Result<()> {
    match prepare_removal(path).and_then(|()| fs::remove_dir_all(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// Makes everything writable, since Git's objects and Go's module cache are read-only. It follows
/// no link, and fails at a folder that may be a mount point, so nothing outside `top` changes.
fn prepare_removal(top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let is_folder = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            found => found?.is_dir(),
        };
        // A bind mount can have its parent's device number, but `rmdir` tells it apart: the kernel
        // answers "busy" for any mount point before it looks whether the folder is empty.
        // On Windows a mounted volume is a kind of link, which no removal follows.
        if is_folder && cfg!(unix) {
            match fs::remove_dir(&path) {
                Ok(()) => continue,
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                Err(error) => {
                    let cause = format!("'{}' may be a mount point: {error}", path.display());
                    return Err(io::Error::other(cause));
                }
            }
        }
        // This fails for another user's folder, which may be writable already.
        let _ = make_private_and_writable(&path);
        if is_folder {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
    }
    Ok(())
}

/// Gives the owner, and nobody else, every right to a directory. A file needs none to be removed.
#[cfg(unix)]
fn make_private_and_writable(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    if fs::symlink_metadata(path)?.is_dir() {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Clears the read-only attribute. The user's temporary directory is private already.
#[cfg(windows)]
#[expect(clippy::permissions_set_readonly_false, reason = "it warns of Unix")]
fn make_private_and_writable(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let mut permissions = metadata.permissions();
    if permissions.readonly() && !metadata.is_symlink() {
        permissions.set_readonly(false);
        fs::set_permissions(path, permissions)?;
    }
    Ok(())
}
