//! Finds the other half of a socket pair, which Node uses in place of a pipe.
//!
//! `/proc` does not show it. The kernel's `sock_diag` does, without any privilege.

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SHOW_NAME_AND_PEER: u32 = 0x1 | 0x4;
const NAME: u16 = 0;
const PEER: u16 = 2;
/// The length of `struct nlmsghdr` and `struct unix_diag_msg`, which the attributes follow.
const HEADERS: usize = 32;

/// The inode of the peer. `None` for a connection to a named socket, which leads to a server.
pub fn peer_of(inode: u64) -> Option<u64> {
    let peer = peer_if_unnamed(inode.try_into().ok()?)?;
    peer_if_unnamed(peer).map(|_| peer.into())
}

fn peer_if_unnamed(inode: u32) -> Option<u32> {
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let kernel =
        rustix::net::socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol).ok()?;
    let request = [
        // `struct nlmsghdr`: length, type, flags, sequence number and port.
        &40_u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        // `struct unix_diag_req`: family, any state, inode, what to show, and no cookie.
        &[libc::AF_UNIX as u8, 0, 0, 0],
        &[0xff; 4],
        &inode.to_ne_bytes(),
        &SHOW_NAME_AND_PEER.to_ne_bytes(),
        &[0xff; 8],
    ];
    rustix::net::send(&kernel, &request.concat(), SendFlags::DONTWAIT).ok()?;
    // The kernel has answered by the time that the send returns.
    let mut answer = [0; 512];
    let (length, _) = rustix::net::recv(&kernel, &mut answer[..], RecvFlags::DONTWAIT).ok()?;
    let short = |bytes: &[u8], at| Some(u16::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    if short(&answer, 4)? != SOCK_DIAG_BY_FAMILY {
        return None;
    }
    let (mut attributes, mut peer) = (answer.get(HEADERS..length)?, None);
    while let Some((length, kind)) = short(attributes, 0).zip(short(attributes, 2)) {
        match kind {
            NAME => return None,
            PEER => peer = Some(u32::from_ne_bytes(*attributes.get(4..)?.first_chunk()?)),
            _ => {}
        }
        let next = usize::from(length).max(4).next_multiple_of(4);
        attributes = attributes.get(next..).unwrap_or_default();
    }
    peer.filter(|&peer| peer != 0)
}
