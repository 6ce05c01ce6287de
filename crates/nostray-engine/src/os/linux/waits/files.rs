//! What each descriptor of a process is, as far as that matters to a wait.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode};

use super::socket_pairs;
use crate::model::OpenEnd;
use crate::os::linux::inspect::{named_pipe, read_files};
use crate::os::linux::{facilities, pipes, procfs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Pipe {
        inode: u64,
        writes: bool,
    },
    /// Each socket of a pair stands for the pipe that leads to it.
    SocketPair {
        inode: u64,
        peer: u64,
    },
    Socket,
    Terminal,
    Epoll,
}

impl File {
    /// The pipe that a read takes from.
    pub fn read(&self) -> Option<u64> {
        match *self {
            Self::Pipe { inode, writes } => (!writes).then_some(inode),
            Self::SocketPair { inode, .. } => Some(inode),
            _ => None,
        }
    }

    /// The pipe that a write goes to.
    pub fn written(&self) -> Option<u64> {
        match *self {
            Self::Pipe { inode, writes } => writes.then_some(inode),
            Self::SocketPair { peer, .. } => Some(peer),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Files(BTreeMap<u32, File>);

impl Files {
    pub fn of(pid: u32) -> Self {
        let links = links(pid);
        read_files(pid, move || {
            let file = |(number, target): &(u32, PathBuf)| {
                Some((*number, identify(pid, *number, target)?))
            };
            Self(links.iter().filter_map(file).collect())
        })
    }

    pub fn get(&self, descriptor: u32) -> Option<&File> {
        self.0.get(&descriptor)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &File)> {
        self.0.iter().map(|(&descriptor, file)| (descriptor, file))
    }

    pub fn ends(&self) -> Vec<OpenEnd> {
        let end = |pipe: Option<u64>, writes| pipe.map(|pipe| OpenEnd { pipe, writes });
        let ends =
            (self.0.values()).flat_map(|it| [end(it.read(), false), end(it.written(), true)]);
        ends.flatten().collect()
    }

    pub fn has_both_ends(&self, pipe: u64) -> bool {
        let has = |end: fn(&File) -> Option<u64>| self.0.values().any(|it| end(it) == Some(pipe));
        has(File::read) && has(File::written)
    }

    pub fn is_full(&self, pid: u32, pipe: u64) -> bool {
        let end = self.iter().find(|(_, file)| file.written() == Some(pipe));
        end.is_some_and(|(descriptor, _)| read_files(pid, move || pipes::is_full(pid, descriptor)))
    }
}

/// Each descriptor with the target of its link.
pub fn links(pid: u32) -> Vec<(u32, PathBuf)> {
    read_files(pid, move || {
        let folder = facilities::has_proc().then(|| procfs::open(format_args!("{pid}/fd")).ok());
        let numbers = folder
            .flatten()
            .and_then(|it| procfs::numbered_entries(&it).ok());
        let link = |number| Some((number, std::fs::read_link(path(pid, number)).ok()?));
        numbers.into_iter().flatten().filter_map(link).collect()
    })
}

/// The targets that the link of a holder of this end may have.
pub fn link_of(end: OpenEnd) -> Vec<String> {
    let socket = match end.writes {
        true => socket_pairs::peer_of(end.pipe),
        false => Some(end.pipe),
    };
    let socket = socket.map(|inode| format!("socket:[{inode}]"));
    Vec::from_iter(socket.into_iter().chain([format!("pipe:[{}]", end.pipe)]))
}

pub fn path(pid: u32, descriptor: u32) -> String {
    format!("/proc/{pid}/fd/{descriptor}")
}

fn identify(pid: u32, descriptor: u32, target: &Path) -> Option<File> {
    let (target, link) = (target.to_str()?, path(pid, descriptor));
    let inode = |kind| target.strip_prefix(kind)?.strip_suffix(']')?.parse().ok();
    let is_terminal = ["/dev/pts/", "/dev/tty", "/dev/console"].map(|it| target.starts_with(it));
    if is_terminal.contains(&true) && target != "/dev/pts/ptmx" {
        Some(File::Terminal)
    } else if target == "anon_inode:[eventpoll]" {
        Some(File::Epoll)
    } else if let Some(inode) = inode("socket:[") {
        let peer = socket_pairs::peer_of(inode);
        Some(peer.map_or(File::Socket, |peer| File::SocketPair { inode, peer }))
    } else {
        let named = || (target.starts_with('/')).then(|| named_pipe(CWD, &link))?;
        let inode = inode("pipe:[").or_else(named)?;
        // The link's own permissions show how the descriptor was opened.
        let link = rustix::fs::statat(CWD, &link, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let writes = Mode::from_raw_mode(link.st_mode).contains(Mode::WUSR);
        Some(File::Pipe { inode, writes })
    }
}
