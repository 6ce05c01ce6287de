//! Which file lock a process waits for, and who holds it.
//!
//! `/proc/locks` names the process that took a lock. That process may have exited long ago, as the
//! `flock` command has after `flock 9` in a script. So the holder is looked for among the processes
//! that have the file open, whose `fdinfo` lists the locks that they hold.

use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxFlags};

use super::{files, read_limited};
use crate::model::Blocked;
use crate::os::linux::inspect::read_files;
use crate::os::linux::procfs;

/// What `/proc/locks` says about one waiter.
#[derive(Debug, PartialEq)]
struct Listed {
    inode: u64,
    /// The process that took the lock. Locks of an open file description have none.
    taker: Option<u32>,
}

pub fn awaited_by(pid: u32, descriptor: Option<u32>) -> Blocked {
    let table = procfs::read(format_args!("locks")).unwrap_or_default();
    let listed = find_waiter(&String::from_utf8_lossy(&table), pid);
    let is_awaited = |&(number, _): &(u32, PathBuf)| match (descriptor, &listed) {
        (Some(descriptor), _) => number == descriptor,
        (None, Some(listed)) => inode_of(pid, number) == Some(listed.inode),
        (None, None) => false,
    };
    let open = files::links(pid).into_iter().find(is_awaited);
    let file = open.map(|(_, file)| file);
    let holders = file.as_deref().map(holders_of).unwrap_or_default();
    // The files of another user's process cannot be read, so the table's word is taken for it.
    let is_hidden =
        |pid| procfs::open(format_args!("{pid}/fd")).err() == Some(rustix::io::Errno::ACCESS);
    let taker = listed.and_then(|listed| listed.taker);
    let holder = taker.filter(|taker| holders.contains(taker) || is_hidden(*taker));
    let other = holders.iter().find(|&&holder| holder != pid);
    Blocked::Lock {
        file,
        holder: holder.or(other.or(holders.first()).copied()),
    }
}

/// A lock's line is `1: FLOCK ADVISORY WRITE 38 fe:00:1006 0 EOF`. The lines of its waiters follow
/// it, with `->` after the number.
fn find_waiter(table: &str, pid: u32) -> Option<Listed> {
    let mut taker = None;
    for line in table.lines() {
        match Vec::from_iter(line.split_ascii_whitespace())[..] {
            [_, "->", _, _, _, waiter, file, ..] if waiter.parse() == Ok(pid) => {
                let inode = file.rsplit(':').next()?.parse().ok()?;
                return Some(Listed { inode, taker });
            }
            [_, "->", ..] => {}
            [_, _, _, _, pid, ..] => taker = pid.parse().ok(),
            _ => {}
        }
    }
    None
}

/// The flag keeps a dead network file system from being asked, which could hang.
fn inode_of(pid: u32, descriptor: u32) -> Option<u64> {
    read_files(pid, move || {
        let (link, flags) = (files::path(pid, descriptor), AtFlags::STATX_DONT_SYNC);
        Some(
            rustix::fs::statx(CWD, link, flags, StatxFlags::INO)
                .ok()?
                .stx_ino,
        )
    })
}

fn holders_of(file: &Path) -> Vec<u32> {
    let holds = |&pid: &u32| {
        let mut open = files::links(pid).into_iter().filter(|(_, it)| it == file);
        open.any(|(descriptor, _)| {
            let info = read_limited(pid, format!("fdinfo/{descriptor}"));
            procfs::line_after(&info, "lock:").is_some()
        })
    };
    let pids = procfs::all_pids().unwrap_or_default();
    pids.into_iter().filter(holds).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_belongs_to_the_lock_above_it() {
        let table = "1: POSIX  ADVISORY  WRITE 7 fe:00:11 0 EOF\n\
                     2: FLOCK  ADVISORY  WRITE 38 fe:00:22 0 EOF\n\
                     2: -> FLOCK  ADVISORY  WRITE 40 fe:00:22 0 EOF\n\
                     2:  -> FLOCK  ADVISORY  WRITE 41 fe:00:22 0 EOF\n\
                     3: OFDLCK ADVISORY  WRITE -1 fe:00:33 0 EOF\n\
                     3: -> POSIX  ADVISORY  WRITE 42 fe:00:33 0 EOF\n";
        let listed = |inode, taker| Some(Listed { inode, taker });
        assert_eq!(find_waiter(table, 41), listed(22, Some(38)));
        assert_eq!(find_waiter(table, 42), listed(33, None));
        assert_eq!(find_waiter(table, 38), None);
    }
}
