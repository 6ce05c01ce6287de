//! `/proc` as a table to walk down.

use std::collections::HashMap;
use std::io;

use super::stat::Stat;
use super::{facilities, pidfd, procfs};
use crate::sys::portable::walk::{self, Node, ProcessTable};
use crate::sys::{Identity, Listing};

/// Those of `tops` that are still there, and their descendants.
pub fn lineage(tops: &[Identity]) -> io::Result<Listing> {
    walk::lineage(ProcTable::default(), tops)
}

#[derive(Default)]
pub struct ProcTable {
    /// Every process's children, where the kernel has no file for them.
    scan: Option<HashMap<u32, Vec<u32>>>,
}

impl ProcessTable for ProcTable {
    fn find(&mut self, pid: u32) -> io::Result<Option<Node>> {
        Ok(pidfd::find(pid)?.map(|found| Node {
            sighting: found.sighting,
            threads: found.threads,
        }))
    }

    fn is_still_there(&mut self, id: Identity) -> bool {
        matches!(pidfd::find_again(id), Ok(Some(_)))
    }

    fn children(&mut self, pid: u32, threads: u64) -> io::Result<Option<Vec<u32>>> {
        if facilities::has_children_file() {
            return children_from_files(pid, threads);
        }
        let scan = match &mut self.scan {
            Some(scan) => scan,
            unread => unread.insert(scan_parents()?),
        };
        Ok(Some(scan.get(&pid).cloned().unwrap_or_default()))
    }

    fn forget(&mut self) {
        self.scan = None;
    }
}

fn children_from_files(pid: u32, threads: u64) -> io::Result<Option<Vec<u32>>> {
    let mut children = Vec::new();
    let threads = match if threads > 1 {
        procfs::threads(pid)
    } else {
        Ok(vec![pid])
    } {
        Err(error) if procfs::is_absent(error) => return Ok(Some(children)),
        threads => threads?,
    };
    for &thread in &threads {
        match procfs::read(format_args!("{pid}/task/{thread}/children")) {
            Ok(text) => children.extend(
                text.split(|&byte| byte == b' ')
                    .filter_map(procfs::number::<u32>),
            ),
            Err(error) if !procfs::is_absent(error) => return Err(error.into()),
            Err(_) if threads.len() > 1 => return Ok(None),
            Err(_) => {}
        }
    }
    Ok(Some(children))
}

fn scan_parents() -> io::Result<HashMap<u32, Vec<u32>>> {
    let mut table = HashMap::<u32, Vec<u32>>::new();
    for pid in procfs::all_pids()? {
        if let Ok(stat) = Stat::read(pid) {
            table.entry(stat.ppid).or_default().push(pid);
        }
    }
    Ok(table)
}
