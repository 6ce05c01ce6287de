//! Finds out who is at the other end of a Unix socket.
//!
//! Older versions of gVisor answer `SO_PEERCRED` with the process that asks. There the credentials
//! come from the peer's first message instead, to which the kernel attaches them.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use super::{facilities, threads};
use crate::model::Credentials;

// rustix's wrappers are not used for credentials, because their pid cannot be 0, as it is for a
// peer in an outer PID namespace.
const NOBODY: libc::ucred = libc::ucred {
    pid: 0,
    uid: libc::uid_t::MAX,
    gid: libc::gid_t::MAX,
};

/// If this is false, [`credentials`] knows a peer only while a message from it waits to be read.
pub fn names_peer_at_once() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        // A socket that was never connected has no peer, so a kernel that names one is wrong.
        let (family, kind) = (AddressFamily::UNIX, SocketType::STREAM);
        let unconnected = socket_with(family, kind, SocketFlags::CLOEXEC, None);
        !facilities::is_refused("peer")
            && unconnected.is_ok_and(|socket| of_connection(socket.as_fd()).pid <= 0)
    });
    *ANSWER
}

/// Call it before the peer sends anything. A listener passes the setting on to its connections.
pub fn ask_for_credentials(socket: impl AsFd) {
    if !names_peer_at_once() {
        // If this fails, the peer stays unknown and is trusted with nothing.
        let _ = sockopt::set_socket_passcred(socket, true);
    }
}

pub fn credentials(stream: &UnixStream) -> Credentials {
    let peer = match names_peer_at_once() {
        true => of_connection(stream.as_fd()),
        false => of_next_message(stream),
    };
    let sender = u32::try_from(peer.pid).ok().filter(|&pid| pid != 0);
    Credentials {
        // gVisor may name the thread that connected or wrote.
        pid: sender.map(|id| threads::process_of(id).unwrap_or(id)),
        is_same_user: peer.uid == rustix::process::geteuid().as_raw(),
    }
}

fn of_connection(socket: BorrowedFd<'_>) -> libc::ucred {
    let mut peer = NOBODY;
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the buffer is a `ucred`, and `length` is its size.
    let failed = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut length,
        )
    };
    if failed == 0 { peer } else { NOBODY }
}

/// It never waits, and leaves the message to be read.
fn of_next_message(stream: &UnixStream) -> libc::ucred {
    /// There is no room for a second attachment, so the peer cannot hand us descriptors here.
    #[repr(C)]
    struct Attachment {
        header: libc::cmsghdr,
        sender: libc::ucred,
    }

    ask_for_credentials(stream);
    let mut first_byte = 0_u8;
    let mut buffer = libc::iovec {
        iov_base: (&raw mut first_byte).cast(),
        iov_len: 1,
    };
    // SAFETY: all zeroes is valid for both structs, and the message points only to buffers of the
    // lengths that it gives, which outlive the call.
    let (received, Attachment { header, sender }) = unsafe {
        let mut attachment: Attachment = std::mem::zeroed();
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&raw mut buffer, 1);
        message.msg_control = (&raw mut attachment).cast();
        message.msg_controllen = size_of::<Attachment>() as _;
        let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
        let received = libc::recvmsg(stream.as_raw_fd(), &mut message, flags);
        (received, attachment)
    };
    let is_credentials =
        (header.cmsg_level, header.cmsg_type) == (libc::SOL_SOCKET, libc::SCM_CREDENTIALS);
    // A message without credentials shows pid 0 and the user `nobody`, whom we may be running as.
    match received == 1 && is_credentials && sender.pid != 0 {
        true => sender,
        false => NOBODY,
    }
}
