//! Finds descendants by walking down `/proc`.

use std::collections::{HashMap, HashSet};
use std::io;

use super::stat::Stat;
use super::{facilities, pidfd, procfs};
use crate::sys::{Identity, Listing, Sighting};

/// How often a list of children is read again while it keeps changing.
const REREADS: usize = 8;

/// Those of `tops` that are still there, and their descendants.
pub fn lineage(tops: &[Identity]) -> io::Result<Listing> {
    let mut walk = Walk::new()?;
    for &top in tops {
        if !walk.seen.contains(&top.pid)
            && let Some(found) = pidfd::find_again(top)?
        {
            walk.descend(Node::from(found))?;
        }
    }
    Ok(walk.listing)
}

/// The descendants of this process, which must not reap meanwhile; and which are its own children.
pub fn own_descendants() -> io::Result<(Listing, HashSet<u32>)> {
    let this = std::process::id();
    let mut walk = Walk::new()?;
    let mut children = Vec::new();
    // A member that exits during the walk hands its children to us, perhaps after we have read our
    // list and before we read its own. So the walk ends only when our list shows nobody new.
    for round in 0..=REREADS {
        if round > 0 {
            walk.table = parent_table()?;
        }
        children = walk.children(this, 1)?.unwrap_or_default();
        let before = walk.seen.len();
        for &pid in &children {
            if !walk.seen.contains(&pid) {
                let hidden = || Node {
                    sighting: Sighting::hidden(Identity::hidden(pid), this),
                    threads: 0,
                };
                walk.descend(
                    pidfd::find(pid)
                        .ok()
                        .flatten()
                        .map_or_else(hidden, Node::from),
                )?;
            }
        }
        if walk.seen.len() == before {
            return Ok((walk.listing, children.into_iter().collect()));
        }
    }
    walk.listing.complete = false;
    Ok((walk.listing, children.into_iter().collect()))
}

struct Node {
    sighting: Sighting,
    /// Zero if the process is hidden from us.
    threads: u64,
}

impl From<pidfd::Found> for Node {
    fn from(found: pidfd::Found) -> Self {
        Self {
            sighting: found.sighting,
            threads: found.threads,
        }
    }
}

struct Walk {
    listing: Listing,
    seen: HashSet<u32>,
    /// Every process's children, where the kernel has no file for them.
    table: Option<HashMap<u32, Vec<u32>>>,
}

impl Walk {
    fn new() -> io::Result<Self> {
        let listing = Listing {
            processes: Vec::new(),
            complete: true,
        };
        Ok(Self {
            listing,
            seen: HashSet::new(),
            table: parent_table()?,
        })
    }

    fn descend(&mut self, top: Node) -> io::Result<()> {
        let mut pending = vec![top];
        while let Some(node) = pending.pop() {
            if !self.seen.insert(node.sighting.id.pid) {
                continue;
            }
            if node.threads == 0 {
                self.listing.complete = false;
            } else if node.sighting.is_alive() {
                pending.extend(self.verified_children(&node)?.into_iter().rev());
            }
            self.listing.processes.push(node.sighting);
        }
        Ok(())
    }

    fn verified_children(&mut self, parent: &Node) -> io::Result<Vec<Node>> {
        let id = parent.sighting.id;
        let mut verified = Vec::new();
        let mut looked_at = HashSet::new();
        // The kernel skips a child when the one before it is reaped during the read. That one is
        // then found gone, which is the sign to read again.
        for round in 0..REREADS {
            let listed = self.children(id.pid, parent.threads)?;
            let mut steady = listed.is_some();
            for pid in listed
                .into_iter()
                .flatten()
                .filter(|&pid| looked_at.insert(pid))
            {
                match pidfd::find(pid) {
                    // A child that was reaped, and its pid recycled, has another parent.
                    Ok(Some(found)) if found.sighting.ppid == id.pid => verified.push(found.into()),
                    Ok(_) => steady = false,
                    Err(_) => self.listing.complete = false,
                }
            }
            if steady {
                break;
            }
            self.listing.complete &= round + 1 < REREADS;
        }
        // If the parent's own pid was recycled meanwhile, those were a stranger's children. It
        // cannot have been if the parent holds it still.
        if !verified.is_empty() && !matches!(pidfd::find_again(id), Ok(Some(_))) {
            self.listing.complete = false;
            verified.clear();
        }
        Ok(verified)
    }

    /// `None` if a thread ended during the read, and moved its children to another.
    fn children(&self, pid: u32, threads: u64) -> io::Result<Option<Vec<u32>>> {
        if let Some(table) = &self.table {
            return Ok(Some(table.get(&pid).cloned().unwrap_or_default()));
        }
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
                Ok(text) => {
                    children.extend(
                        text.split(|&byte| byte == b' ')
                            .filter_map(procfs::number::<u32>),
                    );
                }
                Err(error) if !procfs::is_absent(error) => return Err(error.into()),
                Err(_) if threads.len() > 1 => return Ok(None),
                Err(_) => {}
            }
        }
        Ok(Some(children))
    }
}

fn parent_table() -> io::Result<Option<HashMap<u32, Vec<u32>>>> {
    if facilities::has_children_file() {
        return Ok(None);
    }
    let mut table = HashMap::<u32, Vec<u32>>::new();
    for pid in procfs::all_pids()? {
        if let Ok(stat) = Stat::read(pid) {
            table.entry(stat.ppid).or_default().push(pid);
        }
    }
    Ok(Some(table))
}
