//! Finds descendants by walking down a process table that changes between any two reads, as
//! Linux's `/proc` does. The table is a trait, so that a simulated kernel can schedule the races.

use std::collections::{HashMap, HashSet};
use std::io;

use crate::model::{Identity, Listing, ProcessInfo, State};

/// How often a list of children is read again while it keeps changing.
const REREADS: usize = 8;

pub struct Node {
    pub info: ProcessInfo,
    pub threads: u64,
}

pub trait ProcessTable {
    /// `None` only if the pid is certainly free.
    fn read_node(&mut self, pid: u32) -> io::Result<Option<Node>>;

    /// True only if that very process certainly holds its pid.
    fn is_still_there(&mut self, id: Identity) -> bool {
        matches!(self.read_node(id.pid), Ok(Some(node)) if id.is(node.info.id))
    }

    /// It may omit a child if the one before it is reaped meanwhile. `None` if a thread ended
    /// during the read, and moved its children to another.
    fn children(&mut self, pid: u32, threads: u64) -> io::Result<Option<Vec<u32>>>;

    /// `read_node` and then `children` are about to be called for each of these, and may be read ahead.
    fn read_ahead(&mut self, _pids: &[u32]) {}

    /// Later calls of `children` must not answer from what was read before this one.
    fn forget(&mut self) {}
}

/// A process whose first thread has exited reads as `Z` while the others run on.
pub fn state_from_letter(letter: u8, threads: u64) -> State {
    match letter {
        b'Z' | b'X' if threads <= 1 => State::Zombie,
        b'T' | b't' => State::Suspended,
        b'R' => State::Running,
        _ => State::Sleeping,
    }
}

/// Those of `tops` that are still there, and their descendants.
pub fn subtrees(table: impl ProcessTable, tops: &[Identity]) -> io::Result<Listing> {
    let mut walk = Walk::new(table);
    for &top in tops {
        if walk.seen.get(&top.pid) != Some(&top)
            && let Some(node) = walk.table.read_node(top.pid)?
            && top.is(node.info.id)
        {
            walk.descend(node)?;
        }
    }
    Ok(walk.listing)
}

/// A subreaper's children, by pid. Nobody else can reap them, so their pids cannot be recycled.
#[derive(Clone, Default)]
pub struct OwnChildren(HashMap<u32, Identity>);

impl OwnChildren {
    pub fn contains(&self, member: Identity) -> bool {
        self.0
            .get(&member.pid)
            .is_some_and(|child| child.may_be(member))
    }

    pub fn insert(&mut self, child: Identity) {
        self.0.insert(child.pid, child);
    }

    pub fn note_reaped(&mut self, pid: u32) {
        self.0.remove(&pid);
    }
}

/// The descendants of the subreaper `this`, which must not reap meanwhile.
pub fn own_descendants(table: impl ProcessTable, this: u32) -> io::Result<(Listing, OwnChildren)> {
    let mut walk = Walk::new(table);
    let mut children = OwnChildren::default();
    // A member that exits during the walk hands its children to us, perhaps after we have read our
    // list and before we read its own. So the walk ends only when our list shows nobody new.
    for _ in 0..=REREADS {
        walk.table.forget();
        let before = walk.seen.len();
        let mut newcomers = walk.table.children(this, 1)?.unwrap_or_default();
        newcomers.retain(|pid| !children.0.contains_key(pid));
        walk.table.read_ahead(&newcomers);
        for pid in newcomers {
            let read = walk.table.read_node(pid);
            if let Ok(Some(child)) = read {
                children.insert(child.info.id);
                walk.descend(child)?;
            } else {
                walk.listing.complete = false;
                // No child's pid can be free, so a free one was a thread's, which gVisor lists too.
                if read.is_err() && !walk.seen.contains_key(&pid) {
                    children.insert(Identity::hidden(pid));
                    walk.listing
                        .processes
                        .push(ProcessInfo::hidden(Identity::hidden(pid), this));
                }
            }
        }
        if walk.seen.len() == before {
            return Ok((walk.listing, children));
        }
    }
    walk.listing.complete = false;
    Ok((walk.listing, children))
}

struct Walk<T> {
    table: T,
    listing: Listing,
    seen: HashMap<u32, Identity>,
}

impl<T: ProcessTable> Walk<T> {
    fn new(table: T) -> Self {
        Self {
            table,
            listing: Listing {
                processes: Vec::new(),
                complete: true,
            },
            seen: HashMap::new(),
        }
    }

    fn descend(&mut self, top: Node) -> io::Result<()> {
        let mut pending = vec![top];
        while let Some(node) = pending.pop() {
            let id = node.info.id;
            if let Some(&seen) = self.seen.get(&id.pid) {
                // A pid that was recycled during the walk is listed once, so somebody is left out.
                self.listing.complete &= seen == id;
                continue;
            }
            self.seen.insert(id.pid, id);
            if node.info.is_alive() {
                pending.extend(self.verified_children(&node)?.into_iter().rev());
            }
            self.listing.processes.push(node.info);
        }
        Ok(())
    }

    fn verified_children(&mut self, parent: &Node) -> io::Result<Vec<Node>> {
        let id = parent.info.id;
        let mut verified = Vec::new();
        let mut looked_at = HashSet::new();
        // A child that is found gone may have made the list skip the next one, so it is read again.
        for round in 1..=REREADS {
            let listed = self.table.children(id.pid, parent.threads)?;
            let mut is_steady = listed.is_some();
            let mut newcomers = listed.unwrap_or_default();
            newcomers.retain(|&pid| looked_at.insert(pid));
            self.table.read_ahead(&newcomers);
            for pid in newcomers {
                match self.table.read_node(pid) {
                    // A child that was reaped, and its pid recycled, has another parent.
                    Ok(Some(child)) if child.info.ppid == id.pid => verified.push(child),
                    Ok(_) => is_steady = false,
                    Err(_) => self.listing.complete = false,
                }
            }
            if is_steady {
                break;
            }
            self.listing.complete &= round < REREADS;
        }
        // If the parent's own pid was recycled meanwhile, those were a stranger's children. It
        // cannot have been if the parent holds it still.
        if !verified.is_empty() && !self.table.is_still_there(id) {
            self.listing.complete = false;
            verified.clear();
        }
        Ok(verified)
    }
}
