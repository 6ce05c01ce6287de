//! What `/proc` says about a process, for rules and reports. What cannot be read is left out.

use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, Mode};

use super::ports::PortTables;
use super::{facilities, procfs};
use crate::sys::portable::proc_records::split_arguments;
use crate::sys::{Details, PipeEnd, Sighting, VariableReader};

/// Tries the process's folder, then its threads': the first is empty once the main thread has exited.
fn from_any_thread<T>(process: &Sighting, read: impl Fn(&str) -> Option<T>) -> Option<T> {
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

fn read_filled(process: &Sighting, file: &str) -> Vec<u8> {
    let read = |folder: &str| procfs::read_memory(format_args!("{folder}/{file}")).ok();
    from_any_thread(process, |folder| {
        read(folder).filter(|bytes| !bytes.is_empty())
    })
    .unwrap_or_default()
}

pub fn command_line(process: &Sighting) -> Vec<String> {
    split_arguments(&read_filled(process, "cmdline"))
}

pub fn variable_reader(process: &Sighting) -> VariableReader {
    let block = read_filled(process, "environ");
    Box::new(move |name| {
        let mut entries = block.split(|&byte| byte == 0);
        let value =
            entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(String::from_utf8_lossy(value).into_owned())
    })
}

pub fn details(processes: &[&Sighting]) -> Vec<Details> {
    let mut tables = PortTables::default();
    let describe = |process: &&Sighting| {
        let cwd_in = |folder: &str| {
            Some((
                std::fs::read_link(format!("/proc/{folder}/cwd")).ok()?,
                folder.to_owned(),
            ))
        };
        let Some((cwd, folder)) = from_any_thread(process, cwd_in) else {
            return Details::default();
        };
        let (pipes, sockets) = procfs::open(format_args!("{folder}/fd"))
            .map(|descriptors| open_ends(&descriptors))
            .unwrap_or_default();
        Details {
            cwd: Some(cwd),
            ports: tables.listening(&folder, &sockets),
            pipes,
        }
    };
    processes.iter().map(describe).collect()
}

/// The pipes and sockets in a process's `fd` folder, and the sockets' inodes alone.
/// Only the links are read: following one could hang on a dead network file system.
fn open_ends(descriptors: &OwnedFd) -> (Vec<PipeEnd>, Vec<u64>) {
    let (mut ends, mut sockets) = (Vec::new(), Vec::new());
    for number in procfs::numbered_entries(descriptors).unwrap_or_default() {
        let name = number.to_string();
        let mut target = [0; 40];
        let Ok(length) = rustix::fs::readlinkat_raw(descriptors, &name, &mut target) else {
            continue;
        };
        let inode =
            |kind: &[u8]| procfs::number(target[..length].strip_prefix(kind)?.strip_suffix(b"]")?);
        if let Some(pipe) = inode(b"pipe:[") {
            // The link's own permissions show how the descriptor was opened.
            let link = rustix::fs::statat(descriptors, &name, AtFlags::SYMLINK_NOFOLLOW);
            let writes =
                link.is_ok_and(|link| Mode::from_raw_mode(link.st_mode).contains(Mode::WUSR));
            ends.push(PipeEnd { pipe, writes });
        } else if let Some(socket) = inode(b"socket:[") {
            ends.push(PipeEnd {
                pipe: socket,
                writes: true,
            });
            sockets.push(socket);
        }
    }
    (ends, sockets)
}
