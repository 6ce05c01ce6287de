//! The small things that the code shared with other Unix systems needs from macOS.

use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::{fs, io, mem};

use rustix::net::SendFlags;
use rustix::net::sockopt::{
    set_socket_nosigpipe, set_socket_recv_buffer_size, set_socket_send_buffer_size,
};

use super::records::{Region, terminated};
use super::{libproc, take_responsibility};
use crate::model::Credentials;
use crate::os::unix::random;

/// `SIGPIPE` is turned off for each socket instead.
pub const SEND_FLAGS: SendFlags = SendFlags::empty();

/// Makes a socket behave as it does on Linux. An accepted socket takes both settings from its listener.
pub fn prepare_socket(socket: impl AsFd) -> io::Result<()> {
    // The default of 8 KiB holds less than one report, and the keeper waits only briefly for a
    // peer to make room for its last answers. A smaller buffer still works, so errors are ignored.
    const BUFFER_SIZE: usize = 256 * 1024;
    let _ = set_socket_send_buffer_size(&socket, BUFFER_SIZE);
    let _ = set_socket_recv_buffer_size(&socket, BUFFER_SIZE);
    Ok(set_socket_nosigpipe(socket, true)?)
}

/// The pair becomes close-on-exec only after it is made, so a program that another thread starts
/// at that moment inherits it. The keeper therefore watches its owner, and shuts its sockets down.
pub fn socket_pair() -> io::Result<(UnixStream, UnixStream)> {
    let (one, other) = UnixStream::pair()?;
    prepare_socket(&one)?;
    prepare_socket(&other)?;
    Ok((one, other))
}

/// The socket for scopes. A keeper that is killed leaves its file behind.
pub struct ScopeListener {
    pub socket: UnixListener,
    pub address: String,
}

impl ScopeListener {
    pub fn bind() -> io::Result<Self> {
        let bind_in = |folder: PathBuf| {
            let path = std::path::absolute(folder.join(format!("nostray-{:016x}", random())))?;
            let address = path
                .to_str()
                .ok_or(io::ErrorKind::InvalidFilename)?
                .to_owned();
            let socket = UnixListener::bind(path)?;
            io::Result::Ok(Self { socket, address })
        };
        // An address has room for only 103 bytes.
        let listener = bind_in(std::env::temp_dir()).or_else(|_| bind_in("/tmp".into()))?;
        prepare_socket(&listener.socket)?;
        Ok(listener)
    }
}

impl Drop for ScopeListener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.address);
    }
}

pub fn connect(path: &str) -> io::Result<UnixStream> {
    let stream = UnixStream::connect(path)?;
    prepare_socket(&stream)?;
    Ok(stream)
}

pub fn credentials(stream: &UnixStream) -> Credentials {
    let (mut pid, mut length) = (0_u32, size_of::<libc::pid_t>() as libc::socklen_t);
    let (fd, buffer) = (stream.as_raw_fd(), (&raw mut pid).cast());
    // SAFETY: the buffer has the size of a pid, which is `length`.
    let failed = unsafe {
        libc::getsockopt(
            fd,
            libc::SOL_LOCAL,
            libc::LOCAL_PEERPID,
            buffer,
            &mut length,
        )
    };
    let (mut user, mut group) = (0, 0);
    // SAFETY: both pointers are to locals of the right type.
    let has_user = unsafe { libc::getpeereid(fd, &mut user, &mut group) } == 0;
    Credentials {
        pid: (failed == 0 && pid != 0).then_some(pid),
        is_same_user: has_user && user == rustix::process::geteuid().as_raw(),
    }
}

pub fn has_raised_privileges() -> bool {
    // SAFETY: `issetugid` has no preconditions.
    unsafe { libc::issetugid() != 0 }
}

/// A path that runs this process's executable, if that holds the code at `address`. The answer
/// does not last: the file may be replaced at any time.
pub fn own_executable(address: usize) -> io::Result<PathBuf> {
    if !is_in_executable(address) {
        return Err(io::Error::other(
            "nostray is in a shared object, not in the executable",
        ));
    }
    // Such a program sets up its sandbox as it starts, and traps if it has inherited one.
    if std::env::var_os("APP_SANDBOX_CONTAINER_ID").is_some() {
        return Err(io::Error::other(
            "a program in the App Sandbox cannot run itself again",
        ));
    }
    let Ok(Region { file, .. }) = libproc::about_address(std::process::id(), address as u64) else {
        return std::env::current_exe();
    };
    let path = PathBuf::from(OsStr::from_bytes(terminated(&file.path)));
    if fs::metadata(&path).is_ok_and(|now| now.ino() == file.vnode.inode) {
        Ok(path)
    } else {
        Err(io::Error::other(
            "this program's file has been removed or replaced",
        ))
    }
}

fn is_in_executable(address: usize) -> bool {
    const MH_EXECUTE: u32 = 2;
    // SAFETY: `dladdr` takes any address, and fills the record. An image's base is its Mach-O
    // header, whose fourth word is the type of the file.
    unsafe {
        let mut image: libc::Dl_info = mem::zeroed();
        libc::dladdr(address as *const _, &mut image) != 0
            && *image.dli_fbase.cast::<u32>().add(3) == MH_EXECUTE
    }
}

pub fn prepare_launched_keeper() {
    // Rust's runtime has not started, so there is nothing to undo.
    take_responsibility(false, [false; 3]);
}

/// The descriptors that this process has open, if the kernel tells.
pub fn own_descriptors() -> Option<Vec<RawFd>> {
    let open = libproc::descriptors(std::process::id()).ok()?;
    Some(open.iter().map(|open| open.proc_fd).collect())
}

/// The size limit is enough.
pub fn forbid_core_dump() {}

/// There are no real-time signals.
pub fn last_signal() -> i32 {
    libc::SIGUSR2
}

/// Where the kernel put this process's first argument.
pub fn first_argument() -> *mut libc::c_char {
    // SAFETY: the function returns the address of a static, which points to a terminated list.
    unsafe { **libc::_NSGetArgv() }
}
