//! What `/proc` says about a process, for rules and reports. What cannot be read is left out.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{AtFlags, CWD, FileType, Mode, StatxFlags};
use rustix::path::DecInt;

use super::ports::PortTables;
use super::time_limit::{self, Part};
use super::{facilities, procfs};
use crate::model::{Details, PipeEnd, ProcessInfo, VariableReader};
use crate::os::parsers::proc_records::split_arguments;

/// Tries the process's folder and then another thread's, because the files in the first are empty
/// once the main thread has exited.
fn from_any_thread<T>(process: &ProcessInfo, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    let pid = process.id.pid;
    if !facilities::has_proc() || !process.is_alive() {
        return None;
    }
    read(&pid.to_string()).or_else(|| {
        let other = procfs::threads(pid)
            .ok()?
            .into_iter()
            .find(|&thread| thread != pid)?;
        read(&format!("{pid}/task/{other}"))
    })
}

fn read_memory(process: &ProcessInfo, file: &str) -> Vec<u8> {
    let read = |folder: &str| {
        let path = format!("{folder}/{file}");
        let read = move || procfs::read_memory(format_args!("{path}"));
        time_limit::read(process.id.pid, Part::Memory, read)
            .ok()
            .filter(|bytes| !bytes.is_empty())
    };
    from_any_thread(process, read).unwrap_or_default()
}

/// Reads the links to a process's files. Where that blocks, the result is the default.
pub fn read_files<T: Default + Send + 'static>(
    pid: u32,
    read: impl Fn() -> T + Send + Sync + 'static,
) -> T {
    time_limit::read(pid, Part::Files, move || Ok(read())).unwrap_or_default()
}

pub fn command_line(process: &ProcessInfo) -> Vec<String> {
    split_arguments(&read_memory(process, "cmdline"))
}

pub fn variable_reader(process: &ProcessInfo) -> VariableReader {
    let block = read_memory(process, "environ");
    Box::new(move |name| {
        let mut entries = block.split(|&byte| byte == 0);
        let value =
            entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(String::from_utf8_lossy(value).into_owned())
    })
}

pub fn details(processes: &[&ProcessInfo]) -> Vec<Details> {
    let mut tables = PortTables::default();
    let describe = |process: &&ProcessInfo| {
        let pid = process.id.pid;
        let cwd_in = |folder: &str| {
            let link = format!("/proc/{folder}/cwd");
            let cwd = read_files(pid, move || std::fs::read_link(&link).ok())?;
            Some((cwd, folder.to_owned()))
        };
        let Some((cwd, folder)) = from_any_thread(process, cwd_in) else {
            return Details::default();
        };
        let open = OpenFiles::of(pid, folder.clone(), 0);
        Details {
            cwd: Some(cwd),
            ports: tables.listening(pid, &folder, &open.sockets),
            pipes: open.pipes,
            has_io_uring: open.has_io_uring,
        }
    };
    processes.iter().map(describe).collect()
}

pub fn pipes(pid: u32) -> Vec<PipeEnd> {
    OpenFiles::of(pid, pid.to_string(), 0).pipes
}

/// The inodes of a process's sockets. A search for a port asks this of every process, so it makes
/// one call for each descriptor, and no more.
pub fn sockets(pid: u32) -> Vec<u64> {
    let read = move || {
        let links = procfs::open(format_args!("{pid}/fd")).ok()?;
        let inode = |descriptor: u32| {
            let (link, mut target) = (DecInt::new(descriptor), [0; 40]);
            let length = rustix::fs::readlinkat_raw(&links, link, &mut target).ok()?;
            procfs::number::<u64>(
                target[..length]
                    .strip_prefix(b"socket:[")?
                    .strip_suffix(b"]")?,
            )
        };
        let descriptors = procfs::numbered_entries(&links).ok()?;
        Some(descriptors.into_iter().filter_map(inode).collect())
    };
    let found = facilities::has_proc().then(|| read_files(pid, read));
    found.flatten().unwrap_or_default()
}

pub fn has_io_uring(pid: u32) -> bool {
    OpenFiles::of(pid, pid.to_string(), 3).has_io_uring
}

/// The pipe that is a process's standard input.
pub fn input_pipe(pid: u32) -> Option<u64> {
    let mut open = read_files(pid, move || {
        let mut open = OpenFiles::default();
        if facilities::has_proc() {
            open.add(CWD, &format!("/proc/{pid}/fd/0"), 0);
        }
        open
    });
    open.pipes
        .pop()
        .filter(|end| !end.writes)
        .map(|end| end.pipe)
}

#[derive(Default)]
struct OpenFiles {
    /// Sockets are among them, as ends that write.
    pipes: Vec<PipeEnd>,
    sockets: Vec<u64>,
    has_io_uring: bool,
}

impl OpenFiles {
    /// The descriptors from `lowest` up, of the process or thread with this folder in `/proc`.
    fn of(pid: u32, folder: String, lowest: u32) -> Self {
        read_files(pid, move || {
            let mut open = Self::default();
            if facilities::has_proc()
                && let Ok(links) = procfs::open(format_args!("{folder}/fd"))
            {
                let descriptors = procfs::numbered_entries(&links).unwrap_or_default();
                for descriptor in descriptors.into_iter().filter(|&number| number >= lowest) {
                    open.add(links.as_fd(), &descriptor.to_string(), descriptor);
                }
            }
            open
        })
    }

    fn add(&mut self, folder: BorrowedFd<'_>, link: &str, descriptor: u32) {
        let mut target = [0; 40];
        let Ok(length) = rustix::fs::readlinkat_raw(folder, link, &mut target) else {
            return;
        };
        let target = &target[..length];
        let inode = |kind: &[u8]| procfs::number(target.strip_prefix(kind)?.strip_suffix(b"]")?);
        let is_standard_file =
            descriptor <= 2 && target.starts_with(b"/") && !target.starts_with(b"/dev/");
        let named = || is_standard_file.then(|| named_pipe(folder, link))?;
        if let Some(pipe) = inode(b"pipe:[").or_else(named) {
            // The link's own permissions show how the descriptor was opened.
            let link = rustix::fs::statat(folder, link, AtFlags::SYMLINK_NOFOLLOW);
            let writes =
                link.is_ok_and(|link| Mode::from_raw_mode(link.st_mode).contains(Mode::WUSR));
            self.pipes.push(PipeEnd {
                pipe,
                writes,
                descriptor,
            });
        } else if let Some(pipe) = inode(b"socket:[") {
            self.pipes.push(PipeEnd {
                pipe,
                writes: true,
                descriptor,
            });
            self.sockets.push(pipe);
        }
        self.has_io_uring |= target == b"anon_inode:[io_uring]";
    }
}

/// The inode of a pipe that `mkfifo` made. The flag keeps a dead network file system from being
/// asked, which could hang.
pub fn named_pipe(folder: BorrowedFd<'_>, link: &str) -> Option<u64> {
    let wanted = StatxFlags::TYPE | StatxFlags::INO;
    let file = rustix::fs::statx(folder, link, AtFlags::STATX_DONT_SYNC, wanted).ok()?;
    (FileType::from_raw_mode(file.stx_mode.into()) == FileType::Fifo).then_some(file.stx_ino)
}
