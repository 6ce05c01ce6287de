#![allow(unsafe_code)]

use std::fs::{File, Metadata, OpenOptions};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{io, ptr};

use tempfile::TempDir;
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, HANDLE_FLAG_INHERIT, LocalFree,
    SetHandleInformation,
};
use windows_sys::Win32::Security::Authorization::{GetSecurityInfo, SE_FILE_OBJECT};
use windows_sys::Win32::Security::{
    EqualSid, GetTokenInformation, IsWellKnownSid, OWNER_SECURITY_INFORMATION,
    SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER, TokenUser, WinBuiltinAdministratorsSid,
    WinLocalSystemSid,
};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, GetCurrentProcess, OpenProcessToken,
};

pub const END_OF_INPUT: &str = "\x1a\r";
pub const LONGEST_LINE: usize = 4000;
pub const HAS_POSIX_SHELLS: bool = false;

/// Only the owner is checked. Outside a profile, the default access list lets every user write,
/// so to check that too would refuse most checkouts.
pub fn other_writer(_: &Path, file: &File) -> io::Result<Option<String>> {
    let mut us = User::default();
    us.fill()?;
    let (mut owner, mut descriptor) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the handle is open, and each out pointer is valid or null.
    let error = unsafe {
        GetSecurityInfo(
            file.as_raw_handle(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null_mut(),
            &mut descriptor,
        )
    };
    if error != 0 {
        return Err(io::Error::from_raw_os_error(error.cast_signed()));
    }
    // SAFETY: `owner` points into the descriptor, and the other SID into `us`; both still live.
    let is_trusted = !owner.is_null()
        && unsafe {
            EqualSid(owner, us.head.User.Sid) != 0
                || IsWellKnownSid(owner, WinBuiltinAdministratorsSid) != 0
                || IsWellKnownSid(owner, WinLocalSystemSid) != 0
        };
    // SAFETY: the system allocated it for us, and nothing uses it again.
    unsafe { LocalFree(descriptor) };
    Ok((!is_trusted).then(|| "it belongs to another user".into()))
}

/// `head` points into `sid`, so this must not move once it is filled.
#[derive(Default)]
#[repr(C)]
struct User {
    head: TOKEN_USER,
    sid: [u32; SECURITY_MAX_SID_SIZE as usize / 4],
}

impl User {
    fn fill(&mut self) -> io::Result<()> {
        let (mut token, mut length) = (ptr::null_mut(), 0);
        // SAFETY: the out pointer is valid.
        if unsafe { OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token) } == 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is new, and nobody else has it.
        let token = unsafe { OwnedHandle::from_raw_handle(token) };
        let (buffer, size) = (ptr::from_mut(self).cast(), size_of::<Self>() as u32);
        // SAFETY: the buffer has that size, and the alignment of a `TOKEN_USER`.
        match unsafe {
            GetTokenInformation(token.as_raw_handle(), TokenUser, buffer, size, &mut length)
        } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

/// Each user's temporary directory is private already.
pub fn private_folder(prefix: &str) -> io::Result<TempDir> {
    TempDir::with_prefix(prefix)
}

/// A new file gets its access list from its folder.
pub fn private_file() -> OpenOptions {
    File::options()
}

/// A folder in the user's profile is private already.
pub fn state_folder(parent: Option<PathBuf>) -> PathBuf {
    let local = || Some(std::env::home_dir()?.join(r"AppData\Local"));
    (parent.or_else(local).unwrap_or_else(std::env::temp_dir)).join("nostray-guards")
}

/// Its parent must exist.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// The access list is not checked. It is the one that the folder's parent hands down.
pub fn check_private_folder(path: &Path) -> io::Result<()> {
    match std::fs::symlink_metadata(path)?.is_dir() {
        true => Ok(()),
        false => Err(io::Error::other("it is not a folder")),
    }
}

pub fn state_file() -> OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).truncate(true);
    options
}

/// A working folder is spelled as the user typed it, in any case and perhaps with short names.
pub fn folder_name(path: &Path) -> String {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let text = real.display().to_string();
    text.replace(r"\\?\UNC\", r"\\").replace(r"\\?\", "")
}

/// No later child inherits the handles that this process inherited. Windows has no documented list
/// of them, but they are small multiples of 4.
pub fn stop_passing_on_descriptors() {
    for handle in (4..1 << 16).step_by(4).map(ptr::without_provenance_mut) {
        // SAFETY: the call only clears a flag, and fails for a number that is no handle.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// The child gets a hidden console of its own, so our Ctrl-C does not reach it.
pub fn without_terminal(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// The new file gets the access list that its folder hands down.
pub fn copy_access(_old: &File, _new: &File) -> io::Result<()> {
    Ok(())
}

/// Takes no lock, because a Windows file lock would also block our own reads and writes.
pub fn try_lock_contents(_: &File, _exclusive: bool) -> bool {
    true
}

pub fn duplicate_output(number: i32) -> io::Result<File> {
    let handle = match number {
        1 => io::stdout().as_handle().try_clone_to_owned(),
        2 => io::stderr().as_handle().try_clone_to_owned(),
        _ => Err(io::Error::other(
            "on Windows the only streams are standard output and standard error",
        )),
    };
    handle.map(File::from)
}

pub fn is_pipe_or_device(_: &Metadata) -> bool {
    false
}

pub fn open_pipe_or_device(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

pub struct Lock {
    _file: File,
}

impl Lock {
    /// `None` if another process has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let mut options = File::options();
        options.write(true).create(true).share_mode(0);
        // A file that is being deleted denies access.
        let is_busy = |code: i32| {
            [ERROR_SHARING_VIOLATION, ERROR_ACCESS_DENIED].contains(&code.cast_unsigned())
        };
        match options.custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(path) {
            Ok(file) => Ok(Some(Self { _file: file })),
            Err(error) if error.raw_os_error().is_some_and(is_busy) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
