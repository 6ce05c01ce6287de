//! Lists descendants from `/proc`, by giving `proc_walk` its table of processes.

use std::collections::HashMap;
use std::io;

use super::stat::Stat;
use super::{facilities, parallel, pidfd, procfs, threads, time_limit};
use crate::model::{Identity, Listing};
use crate::os::algorithms::proc_walk::{self, Node, OwnChildren, ProcessTable};

/// Those of `tops` that are still there, and their descendants.
pub fn subtrees(tops: &[Identity]) -> io::Result<Listing> {
    let tops = tops.to_vec();
    time_limit::batch(move || proc_walk::subtrees(ProcTable::default(), &tops))
}

/// The descendants of this process, which is a subreaper.
pub fn own_descendants() -> io::Result<(Listing, OwnChildren)> {
    let table = || ProcTable {
        may_use_threads: true,
        ..ProcTable::default()
    };
    time_limit::batch(move || proc_walk::own_descendants(table(), std::process::id()))
}

#[derive(Default)]
struct ProcTable {
    /// Every process's children, where the kernel has no file for them.
    scan: Option<HashMap<u32, Vec<u32>>>,
    /// Only a keeper starts threads: the library must leave its host as it is.
    may_use_threads: bool,
    /// Each answer that was read ahead is given once.
    nodes_ahead: HashMap<u32, Node>,
    children_ahead: HashMap<u32, Vec<u32>>,
}

fn read_node_now(pid: u32) -> io::Result<Option<Node>> {
    Ok(pidfd::open_process(pid)?.map(|found| Node {
        info: found.info,
        threads: found.threads,
    }))
}

impl ProcessTable for ProcTable {
    fn read_node(&mut self, pid: u32) -> io::Result<Option<Node>> {
        // A list of children that was read ahead belongs to the node that was read with it. If the
        // node is read afresh, the pid may be another process's, so that list is dropped.
        self.nodes_ahead.remove(&pid).map_or_else(
            || {
                self.children_ahead.remove(&pid);
                read_node_now(pid)
            },
            |node| Ok(Some(node)),
        )
    }

    fn read_ahead(&mut self, pids: &[u32]) {
        if !self.may_use_threads
            || pids.len() < parallel::WORTH_A_THREAD
            || !facilities::has_children_file()
        {
            return;
        }
        let read = |&pid: &u32| {
            let node = read_node_now(pid).ok()??;
            Some((pid, children_from_files(pid, node.threads).ok()??, node))
        };
        for (pid, children, node) in parallel::map(pids.to_vec(), read).into_iter().flatten() {
            self.nodes_ahead.insert(pid, node);
            self.children_ahead.insert(pid, children);
        }
    }

    fn is_still_there(&mut self, id: Identity) -> bool {
        matches!(pidfd::reopen(id), Ok(Some(_)))
    }

    fn children(&mut self, pid: u32, threads: u64) -> io::Result<Option<Vec<u32>>> {
        if let Some(children) = self.children_ahead.remove(&pid) {
            return Ok(Some(children));
        } else if facilities::has_children_file() {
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
    // gVisor lists every thread of each child.
    children.retain(|&child| threads::process_of(child).is_none());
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
