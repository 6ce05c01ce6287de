#![allow(unsafe_code)]

use std::fs::{self, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{
    DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::OFlags;
use tempfile::TempDir;

pub const END_OF_INPUT: &str = "\x04";
pub const LONGEST_LINE: usize = if cfg!(target_os = "macos") {
    1000
} else {
    4000
};
pub const HAS_POSIX_SHELLS: bool = true;

const GROUP_WRITES: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;

/// Says who else could have written the file. The folder's mode does not matter, because a file
/// that another user put there has that user as its owner.
pub fn other_writer(path: &Path, file: &File) -> io::Result<Option<String>> {
    let (found, link) = (file.metadata()?, fs::symlink_metadata(path)?);
    let us = rustix::process::geteuid().as_raw();
    let other_owner = [link.uid(), found.uid()]
        .into_iter()
        .find(|&owner| owner != us && owner != 0);
    // With an access list, the group's bits are the most that anyone named in it may do.
    Ok(if let Some(owner) = other_owner {
        Some(format!("it belongs to user {owner}"))
    } else if found.mode() & OTHERS_WRITE != 0 {
        Some("everyone may write to it (`chmod go-w` ends that)".into())
    } else if found.mode() & GROUP_WRITES != 0
        && (has_access_list(file) || !is_private_group(found.uid(), found.gid()))
    {
        Some("its group may write to it (`chmod g-w` ends that)".into())
    } else {
        None
    })
}

fn has_access_list(file: &File) -> bool {
    rustix::fs::fgetxattr(file, "system.posix_acl_access", &mut [0_u8; 0][..]).is_ok()
}

/// Many systems give each user a group, and a umask that lets that group write. The files are
/// read directly because a static binary cannot load the C library's name services.
fn is_private_group(user: u32, group: u32) -> bool {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    has_one_member(&read("/etc/passwd"), &read("/etc/group"), user, group)
}

fn has_one_member(users: &str, groups: &str, user: u32, group: u32) -> bool {
    fn rows<'a>(table: &'a str, column: usize, id: &str) -> Vec<Vec<&'a str>> {
        let rows = table.lines().map(|line| Vec::from_iter(line.split(':')));
        rows.filter(|row| row.len() > 3 && row[column] == id)
            .collect()
    }
    let group = group.to_string();
    match (&rows(users, 3, &group)[..], &rows(groups, 2, &group)[..]) {
        ([only], [group]) => {
            only[2] == user.to_string() && group[0] == only[0] && ["", only[0]].contains(&group[3])
        }
        _ => false,
    }
}

pub fn private_folder(prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(0o700));
    builder.prefix(prefix).tempdir()
}

pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// It does not follow `TMPDIR` or `XDG_RUNTIME_DIR`, because a terminal, a cron job and an MCP
/// client differ in those, and must still find each other's guards.
pub fn state_folder(parent: Option<PathBuf>) -> PathBuf {
    // macOS removes a file from `/tmp` after three days.
    let home = std::env::home_dir().filter(|_| cfg!(target_os = "macos"));
    let parent = parent.or(home.map(|home| home.join("Library/Caches")));
    let user = rustix::process::geteuid().as_raw();
    (parent.unwrap_or_else(|| "/tmp".into())).join(format!("nostray-{user}"))
}

/// Missing parents are created too, and are as private.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

pub fn check_private_folder(path: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    Err(io::Error::other(if !found.is_dir() {
        "it is not a folder".into()
    } else if found.uid() != rustix::process::geteuid().as_raw() {
        format!("it belongs to user {}", found.uid())
    } else if found.mode() & 0o077 != 0 {
        "other users have access to it (`chmod 700` ends that)".into()
    } else {
        return Ok(());
    }))
}

/// The sticky bit tells systemd's cleaner of `/tmp` to leave a file, however old it is.
pub fn state_file() -> OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o1600);
    options
}

/// The working folder has no links in it already.
pub fn folder_name(path: &Path) -> String {
    path.display().to_string()
}

/// No later child inherits the descriptors above 2 that this process inherited.
pub fn stop_passing_on_descriptors() {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let open: Vec<i32> = match fs::read_dir("/dev/fd") {
        Ok(entries) => entries.flatten().filter_map(number).collect(),
        Err(_) => (0..1 << 16).collect(),
    };
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: `F_SETFD` only sets a flag, and may be given any number.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// Neither Ctrl-C nor a signal to our process group reaches the child.
pub fn without_terminal(command: &mut Command) {
    let leave = || {
        nostray_engine::os::leave_session();
        Ok(())
    };
    // SAFETY: the closure makes one system call, which may be made between fork and exec.
    unsafe { command.pre_exec(leave) };
}

pub fn copy_access(old: &File, new: &File) -> io::Result<()> {
    let (wanted, found) = (old.metadata()?, new.metadata()?);
    if wanted.nlink() > 1 || has_access_list(old) {
        return Err(io::Error::other("it has hard links or an access list"));
    }
    if (wanted.uid(), wanted.gid()) != (found.uid(), found.gid()) {
        fchown(new, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    // Some file systems have one mode for all files, and refuse to set it.
    if wanted.mode() != found.mode() {
        new.set_permissions(wanted.permissions())?;
    }
    Ok(())
}

pub fn try_lock_contents(file: &File, exclusive: bool) -> bool {
    let tried = match exclusive {
        true => file.try_lock(),
        false => file.try_lock_shared(),
    };
    !matches!(tried, Err(TryLockError::WouldBlock))
}

pub fn duplicate_output(number: i32) -> io::Result<File> {
    // SAFETY: `F_GETFD` only reads, and may be given any number.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
    // A descriptor that closes on exec was not inherited: it is one of our own.
    if flags == -1 || flags & libc::FD_CLOEXEC != 0 {
        return Err(io::Error::other("that descriptor is not open"));
    }
    // SAFETY: the descriptor is open, and this process has no other thread that could close it.
    let inherited = unsafe { BorrowedFd::borrow_raw(number) };
    if !rustix::fs::fcntl_getfl(inherited)?.intersects(OFlags::WRONLY | OFlags::RDWR) {
        return Err(io::Error::other("that descriptor is not open for writing"));
    }
    Ok(inherited.try_clone_to_owned()?.into())
}

pub fn is_pipe_or_device(found: &Metadata) -> bool {
    found.file_type().is_fifo() || found.file_type().is_char_device()
}

pub fn open_pipe_or_device(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open(path)
}

pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// `None` if another process has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options().append(true).create(true).open(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // The last holder may have removed the file between our open and our lock, and a third
        // process may have locked a new file of that name. So check that the name still leads to
        // our file. Only a holder removes the file, so the answer cannot change afterwards.
        let ours = file.metadata()?.ino();
        let is_current = fs::metadata(path).is_ok_and(|named| named.ino() == ours);
        Ok(is_current.then(|| Self {
            path: path.into(),
            _file: file,
        }))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::has_one_member;

    #[test]
    fn a_group_is_private_if_nobody_else_is_in_it() {
        let users =
            "ann:x:1:1::/:sh\nbob:x:2:2::/:sh\ncy:x:3:3::/:sh\ndi:x:4:3::/:sh\ned:x:5:5::/:sh";
        let groups = "ann:x:1:\nbob:x:2:ann\ncy:x:3:\nusers:x:5:";
        let verdicts = [(1, 1), (2, 1), (2, 2), (3, 3), (5, 5), (1, 9)]
            .map(|(user, group)| has_one_member(users, groups, user, group));
        assert_eq!(verdicts, [true, false, false, false, false, false]);
    }
}
