//! The TCP and UDP ports that processes listen on.

use windows_sys::Win32::Foundation::{ERROR_INSUFFICIENT_BUFFER, NO_ERROR};
use windows_sys::Win32::NetworkManagement::IpHelper::{
    GetExtendedTcpTable, GetExtendedUdpTable, MIB_TCP6ROW_OWNER_PID, MIB_TCPROW_OWNER_PID,
    MIB_UDP6ROW_OWNER_PID, MIB_UDPROW_OWNER_PID, TCP_TABLE_OWNER_PID_LISTENER, UDP_TABLE_OWNER_PID,
};

use crate::model::{Listeners, Transport};

const IPV4: u32 = 2;
const IPV6: u32 = 23;

/// How often a table is asked for while it keeps outgrowing the buffer.
const ATTEMPTS: usize = 4;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Socket {
    pub pid: u32,
    pub port: u16,
}

/// `GetExtendedTcpTable` or `GetExtendedUdpTable`.
type Query = unsafe extern "system" fn(*mut std::ffi::c_void, *mut u32, i32, u32, i32, u32) -> u32;

/// The sockets in a table with rows of this type.
macro_rules! sockets {
    ($query:expr, $family:expr, $class:expr, $row:ty) => {{
        const PID: usize = std::mem::offset_of!($row, dwOwningPid) / 4;
        const PORT: usize = std::mem::offset_of!($row, dwLocalPort) / 4;
        let words = table($query, $family, $class).unwrap_or(vec![0]);
        let rows = words[1..].chunks_exact(size_of::<$row>() / 4);
        Vec::from_iter(rows.take(words[0] as usize).map(|row| Socket {
            pid: row[PID],
            port: u16::from_be(row[PORT] as u16),
        }))
    }};
}

fn listening_over(transport: Transport) -> Vec<Socket> {
    let (tcp, udp) = (TCP_TABLE_OWNER_PID_LISTENER, UDP_TABLE_OWNER_PID);
    let tables = match transport {
        Transport::Tcp => [
            sockets!(GetExtendedTcpTable, IPV4, tcp, MIB_TCPROW_OWNER_PID),
            sockets!(GetExtendedTcpTable, IPV6, tcp, MIB_TCP6ROW_OWNER_PID),
        ],
        Transport::Udp => [
            sockets!(GetExtendedUdpTable, IPV4, udp, MIB_UDPROW_OWNER_PID),
            sockets!(GetExtendedUdpTable, IPV6, udp, MIB_UDP6ROW_OWNER_PID),
        ],
    };
    tables.into_iter().flatten().collect()
}

/// In order, and each once.
pub fn listening() -> Vec<Socket> {
    let mut sockets = listening_over(Transport::Tcp);
    sockets.extend(listening_over(Transport::Udp));
    sockets.sort_unstable();
    sockets.dedup();
    sockets
}

/// The tables name only the process that bound a socket, and none that inherited it.
pub fn listeners(port: u16, transport: Transport) -> std::io::Result<Listeners> {
    let sockets = listening_over(transport).into_iter();
    let mut pids = Vec::from_iter(sockets.filter(|it| it.port == port).map(|it| it.pid));
    pids.sort_unstable();
    pids.dedup();
    let has_hidden = false;
    Ok(Listeners { pids, has_hidden })
}

/// The number of rows, and then the rows.
fn table(query: Query, family: u32, class: i32) -> Option<Vec<u32>> {
    let mut words = vec![0_u32; 1024];
    for _ in 0..ATTEMPTS {
        let mut size = size_of_val(&words[..]) as u32;
        // SAFETY: the call writes no more than `size` bytes of numbers.
        match unsafe { query(words.as_mut_ptr().cast(), &mut size, 0, family, class, 0) } {
            NO_ERROR => return Some(words),
            ERROR_INSUFFICIENT_BUFFER => words.resize(words.len() + size as usize / 4, 0),
            _ => return None,
        }
    }
    None
}
