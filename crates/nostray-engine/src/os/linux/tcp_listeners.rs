//! Asks the kernel's `sock_diag` for the listening TCP sockets of this network namespace.
//!
//! `/proc/net/tcp` has them too, but a read of it walks the table of all connections. That takes
//! milliseconds even when the table is empty, and `nostray ps` would pay it once for each guard.

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const LISTENING: u32 = 1 << 10;

/// The length of `struct nlmsghdr`, and two places in the `struct inet_diag_msg` that follows it.
const HEADER: usize = 16;
const PORT_AT: usize = 4;
const INODE_AT: usize = 68;

/// The kernel makes no part of an answer longer than this.
const LONGEST_PART: usize = 32 * 1024;

/// Each socket's inode and port. `None` unless the kernel gave a whole answer.
pub fn of_family(family: i32) -> Option<Vec<(u64, u16)>> {
    let (netlink, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let kernel =
        rustix::net::socket_with(netlink, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)
            .ok()?;
    let request = [
        // `struct nlmsghdr`: length, type, flags, sequence number and port.
        &72_u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes(),
        &[0; 8],
        // `struct inet_diag_req_v2`: family, protocol, states, and any address.
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &LISTENING.to_ne_bytes(),
        &[0; 48],
    ];
    rustix::net::send(&kernel, &request.concat(), SendFlags::DONTWAIT).ok()?;
    let (mut sockets, mut part) = (Vec::new(), vec![0; LONGEST_PART]);
    loop {
        // The kernel has queued each part by the time that the call before this one returns.
        let (length, _) = rustix::net::recv(&kernel, &mut part[..], RecvFlags::DONTWAIT).ok()?;
        let mut messages = &part[..length];
        loop {
            let length = u32::from_ne_bytes(field(messages, 0)?) as usize;
            let body = messages.get(HEADER..length)?;
            match u16::from_ne_bytes(field(messages, 4)?) {
                SOCK_DIAG_BY_FAMILY => sockets.push((
                    u32::from_ne_bytes(field(body, INODE_AT)?).into(),
                    u16::from_be_bytes(field(body, PORT_AT)?),
                )),
                // The last message holds an error number, as when the kernel lacks `tcp_diag`.
                kind if i32::from(kind) == libc::NLMSG_DONE => {
                    return (field(body, 0)? == [0; 4]).then_some(sockets);
                }
                _ => return None,
            }
            match messages.get(length.next_multiple_of(4)..) {
                Some(rest @ [_, ..]) => messages = rest,
                _ => break,
            }
        }
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    #[test]
    fn an_answer_of_several_parts_has_every_listener() {
        let bind = |_| TcpListener::bind("127.0.0.1:0").unwrap();
        let listeners = Vec::from_iter((0..400).map(bind));
        let Some(found) = super::of_family(libc::AF_INET) else {
            return eprintln!("skipped: this kernel has no sock_diag for TCP");
        };
        for listener in listeners {
            let inode = rustix::fs::fstat(&listener).unwrap().st_ino;
            assert!(found.contains(&(inode, listener.local_addr().unwrap().port())));
        }
    }
}
