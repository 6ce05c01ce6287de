//! Which ports a process listens on, from the socket tables of its network namespace.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use super::{inspect, procfs, tcp_listeners};
use crate::model::{Listeners, Transport};
use crate::os::parsers::proc_records::sockets_in;

/// A listening TCP socket, and a UDP socket that is bound but not connected.
const TABLES: [(&str, &str); 4] = [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")];

/// Ports by socket inode. A table takes milliseconds to read, so each is read once.
#[derive(Default)]
pub struct PortTables(HashMap<Option<PathBuf>, HashMap<u64, u16>>);

impl PortTables {
    pub fn listening(&mut self, pid: u32, folder: &str, sockets: &[u64]) -> Vec<u16> {
        if sockets.is_empty() {
            return Vec::new();
        }
        let link = format!("/proc/{folder}/ns/net");
        let namespace = inspect::read_files(pid, move || std::fs::read_link(&link).ok());
        let by_inode = self.0.entry(namespace).or_insert_with_key(|namespace| {
            let own = std::fs::read_link("/proc/thread-self/ns/net");
            let is_ours = own.is_ok_and(|own| Some(own) == *namespace);
            let read = |table| read_table(folder, table, is_ours).unwrap_or_default();
            TABLES.into_iter().flat_map(read).collect()
        });
        let mut ports: Vec<u16> = sockets
            .iter()
            .filter_map(|inode| by_inode.get(inode))
            .copied()
            .collect();
        ports.sort_unstable();
        ports.dedup();
        ports
    }
}

/// The inodes and ports in one of [`TABLES`], for the process with this folder in `/proc`.
fn read_table(
    folder: &str,
    (table, state): (&str, &str),
    is_in_our_namespace: bool,
) -> rustix::io::Result<Vec<(u64, u16)>> {
    let quickly = match table {
        "tcp" if is_in_our_namespace => tcp_listeners::of_family(libc::AF_INET),
        "tcp6" if is_in_our_namespace => tcp_listeners::of_family(libc::AF_INET6),
        _ => None,
    };
    let from_proc = || procfs::read(format_args!("{folder}/net/{table}"));
    quickly.map_or_else(|| Ok(sockets_in(&from_proc()?, state)), Ok)
}

/// In this process's network namespace.
pub fn listeners(port: u16, transport: Transport) -> io::Result<Listeners> {
    let tables = match transport {
        Transport::Tcp => &TABLES[..2],
        Transport::Udp => &TABLES[2..],
    };
    let mut wanted = HashSet::new();
    for &table in tables {
        let sockets = match read_table("self", table, true) {
            // The kernel may have no IPv6.
            Err(error) if procfs::is_absent(error) && table.0.ends_with('6') => continue,
            sockets => sockets?,
        };
        let on_port = sockets.into_iter();
        wanted.extend(on_port.filter_map(|(inode, bound)| (bound == port).then_some(inode)));
    }
    if wanted.is_empty() {
        return Ok(Listeners::default());
    }
    let mut unseen = wanted.clone();
    let mut pids = procfs::all_pids()?;
    pids.retain(|&pid| {
        let mut held = inspect::sockets(pid);
        held.retain(|inode| wanted.contains(inode));
        unseen.retain(|inode| !held.contains(inode));
        !held.is_empty()
    });
    let has_hidden = !unseen.is_empty();
    Ok(Listeners { pids, has_hidden })
}
