//! The small things that the code shared with other Unix systems needs from Linux.

use std::ffi::CString;
use std::io;
use std::os::fd::RawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;

use rustix::net::SendFlags;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use super::stat::Stat;
use super::{facilities, peer, procfs};
use crate::model::KEEPER_NAME;
use crate::os::parsers::proc_records::file_mapped_at;
use crate::os::unix::random;

/// With these, writing to a closed socket raises no `SIGPIPE` in the host.
pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;

pub fn socket_pair() -> io::Result<(UnixStream, UnixStream)> {
    UnixStream::pair()
}

/// The socket for scopes. It is in the abstract namespace, so a killed keeper leaves no file.
pub struct ScopeListener {
    pub socket: UnixListener,
    pub address: String,
}

impl ScopeListener {
    pub fn bind() -> io::Result<Self> {
        // The name fills the address, because some clients pad a shorter one and others do not.
        let name = format!("{:-<107}", format!("nostray-{:016x}", random()));
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        peer::ask_for_credentials(&socket);
        Ok(Self {
            socket,
            address: format!("@{name}"),
        })
    }
}

/// Connects to a socket by its path, or by a name in the abstract namespace after an `@`.
pub fn connect(address: &str) -> io::Result<UnixStream> {
    let stream = match address.strip_prefix('@') {
        Some(name) => UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?),
        None => UnixStream::connect(address),
    }?;
    peer::ask_for_credentials(&stream);
    Ok(stream)
}

pub fn has_raised_privileges() -> bool {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// A path that runs this process's executable, if that holds the code at `address`.
pub fn own_executable(address: usize) -> io::Result<PathBuf> {
    if !facilities::has_proc() {
        return Err(io::Error::other(
            "there is no /proc to find this program in",
        ));
    }
    if !is_in_executable(address as u64)? {
        return Err(io::Error::other(
            "nostray is in a shared object, not in the executable",
        ));
    }
    Ok("/proc/self/exe".into())
}

/// The executable is what the kernel ran, which is the loader if a program was started through that.
fn is_in_executable(address: u64) -> io::Result<bool> {
    let code = Stat::read(std::process::id())?.code;
    if !code.is_empty() {
        return Ok(code.contains(&address));
    }
    // gVisor leaves that range empty.
    let maps = procfs::read(format_args!("self/maps"))?;
    let executable = std::fs::read_link("/proc/self/exe")?;
    Ok(file_mapped_at(&maps, address) == Some(executable.as_os_str().as_bytes()))
}

/// Undoes what `posix_spawn` and the host's name did to a keeper that the library launched.
pub fn prepare_launched_keeper() {
    // glibc's `posix_spawn` leaves its two reserved signals ignored, and its `sigaction` refuses them.
    for reserved in [32, 33] {
        let default_action = [0_u64; 4];
        // SAFETY: all zeroes is the default action, in a buffer no smaller than the kernel's struct.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigaction,
                reserved,
                &default_action,
                0_usize,
                8_usize,
            )
        };
    }
    name_keeper();
}

/// `nostray ps` knows a keeper by this name, and `killall nostray` spares it.
pub fn name_keeper() {
    let _ = CString::new(KEEPER_NAME).map(|name| rustix::thread::set_name(&name));
}

/// The descriptors that this process has open, if `/proc` tells.
pub fn own_descriptors() -> Option<Vec<RawFd>> {
    let open = procfs::open(format_args!("self/fd")).and_then(|fds| procfs::numbered_entries(&fds));
    Some(open.ok()?.into_iter().map(u32::cast_signed).collect())
}

/// A core pattern that is a pipe ignores the size limit.
pub fn forbid_core_dump() {
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
}

pub fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_KERNEL
}

pub fn last_signal() -> i32 {
    libc::SIGRTMAX()
}

/// Where the kernel put this process's first argument.
pub fn first_argument() -> *mut libc::c_char {
    unsafe extern "C" {
        static mut program_invocation_name: *mut libc::c_char;
    }
    // SAFETY: the C library sets it once, before any of our code runs.
    unsafe { program_invocation_name }
}
