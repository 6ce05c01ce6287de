//! What the threads of a process are blocked in. What `/proc` refuses to show is left out.

mod calls;
mod files;
mod locks;
mod socket_pairs;

use std::time::Duration;

use self::calls::{Call, Watched};
use self::files::{File, Files};
use super::inspect::read_files;
use super::{facilities, procfs, time_limit};
use crate::model::{Blocked, OpenEnd, Thread, ThreadCounts, Waits};

/// Later threads are mostly a pool of idle workers, and each one takes time to read.
const MOST_THREADS: usize = 64;

/// The processor time that the process has used itself.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    super::read_process(pid).ok()??.cpu
}

pub fn thread_counts(pid: u32) -> Vec<ThreadCounts> {
    Vec::from_iter(threads(pid).into_iter().map(|(counts, _)| counts))
}

/// Each thread with the letter of its state. `status` waits for no lock that a process can keep.
fn threads(pid: u32) -> Vec<(ThreadCounts, char)> {
    let read = |id| {
        let status = procfs::read(format_args!("{pid}/task/{id}/status")).ok()?;
        let state = procfs::line_after(&status, "State:")?.chars().next()?;
        let sleeps = procfs::line_after(&status, "voluntary_ctxt_switches:")?;
        let counts = ThreadCounts {
            id,
            is_runnable: state == 'R',
            sleeps: sleeps.parse().ok()?,
        };
        Some((counts, state))
    };
    let ids = facilities::has_proc().then(|| procfs::threads(pid).ok());
    let ids = ids.flatten().unwrap_or_default().into_iter();
    ids.take(MOST_THREADS).filter_map(read).collect()
}

pub fn waits(pid: u32) -> Waits {
    time_limit::batch(move || read_waits(pid))
}

fn read_waits(pid: u32) -> Waits {
    let files = Files::of(pid);
    let look = |(counts, state): (ThreadCounts, char)| Thread {
        counts,
        blocked_on: match state {
            'S' => (calls::of(pid, counts.id))
                .map_or_else(Vec::new, |call| blocked_on(pid, call, &files)),
            'D' => vec![Blocked::Kernel],
            _ => Vec::new(),
        },
    };
    Waits {
        threads: threads(pid).into_iter().map(look).collect(),
        ends: files.ends(),
    }
}

/// The processes that have one of these ends open, other than those that `is_known`.
pub fn holders_of(ends: &[OpenEnd], is_known: &dyn Fn(u32) -> bool) -> Vec<(u32, OpenEnd)> {
    let pids = procfs::all_pids().unwrap_or_default().into_iter();
    let wanted = Vec::from_iter(ends.iter().map(|&end| (end, files::link_of(end))));
    let mut holders = Vec::new();
    for pid in pids.filter(|&pid| !is_known(pid)) {
        let links = files::links(pid);
        let has = |link: &String| links.iter().any(|(_, it)| it.as_os_str() == &**link);
        if wanted.iter().any(|(_, names)| names.iter().any(has)) {
            let held = Files::of(pid).ends().into_iter();
            holders.extend(held.filter(|end| ends.contains(end)).map(|end| (pid, end)));
        }
    }
    holders
}

fn blocked_on(pid: u32, call: Call, files: &Files) -> Vec<Blocked> {
    let is_pair = |file: &File| matches!(file, File::SocketPair { .. });
    let is_pipe = |file: &File| matches!(file, File::Pipe { .. });
    match call {
        Call::Plain(blocked) => vec![blocked],
        Call::Read(descriptor) => Vec::from_iter(reading(files, descriptor, true)),
        Call::Write(descriptor) => Vec::from_iter(match files.get(descriptor) {
            Some(File::Socket) => Some(Blocked::Socket),
            file => (file.and_then(File::written)).map(|pipe| Blocked::Write(Some(pipe))),
        }),
        Call::ReadSomePipe => reading_one_of(files, is_pipe),
        Call::ReadSomeSocket => reading_one_of(files, |it| is_pair(it) || *it == File::Socket),
        Call::WriteSomePipe => {
            let open = files.iter().filter(|(_, file)| is_pipe(file));
            let mut pipes = Vec::from_iter(open.filter_map(|(_, file)| file.written()));
            pipes.retain(|&pipe| !files.has_both_ends(pipe));
            pipes.sort_unstable();
            pipes.dedup();
            if pipes.len() > 1 {
                pipes.retain(|&pipe| files.is_full(pid, pipe));
            }
            vec![Blocked::Write(pipes.pop().filter(|_| pipes.is_empty()))]
        }
        Call::Lock(descriptor) => vec![locks::awaited_by(pid, descriptor)],
        Call::Poll(Some(watched)) => watching(files, &watched),
        Call::Epoll(Some(descriptor)) => watching(files, &calls::in_epoll(pid, descriptor)),
        Call::Epoll(None) => {
            let sets = files.iter().filter(|(_, file)| **file == File::Epoll);
            let watched = sets.flat_map(|(descriptor, _)| calls::in_epoll(pid, descriptor));
            watching(files, &Vec::from_iter(watched))
        }
        Call::Poll(None) => {
            let open = files.iter().filter(|(_, it)| is_pipe(it) || is_pair(it));
            let reads = open.filter_map(|(descriptor, _)| reading(files, descriptor, false));
            reads.chain([Blocked::Events]).collect()
        }
    }
}

fn reading(files: &Files, descriptor: u32, is_certain: bool) -> Option<Blocked> {
    match files.get(descriptor)? {
        File::Terminal => is_certain.then_some(Blocked::Terminal),
        File::Socket => is_certain.then_some(Blocked::Socket),
        file => Some(Blocked::Read {
            pipe: file.read()?,
            descriptor,
            is_certain,
        }),
    }
}

/// For a thread that is known to read a file of this kind, but not which one.
fn reading_one_of(files: &Files, is_of_kind: impl Fn(&File) -> bool) -> Vec<Blocked> {
    let may_be_read = |file: &File| file.read().is_some() || *file == File::Socket;
    let open = (files.iter()).filter(|(_, file)| is_of_kind(file) && may_be_read(file));
    let open = Vec::from_iter(open);
    let is_certain = open.iter().all(|(_, file)| *file == open[0].1);
    let reads = open.iter().map(|&(it, _)| reading(files, it, is_certain));
    reads.flatten().collect()
}

fn watching(files: &Files, watched: &[Watched]) -> Vec<Blocked> {
    let mut blocked = Vec::new();
    for it in watched {
        if it.for_input {
            // An event loop nearly always watches some socket, so that says nothing.
            let input = reading(files, it.descriptor, it.is_certain);
            blocked.extend(input.filter(|input| *input != Blocked::Socket));
        }
        if it.for_room && it.is_certain {
            let pipe = files.get(it.descriptor).and_then(File::written);
            blocked.extend(pipe.map(|pipe| Blocked::Write(Some(pipe))));
        }
    }
    blocked.push(Blocked::Events);
    blocked
}

/// Reads a file whose read may wait for the process's exec to finish.
fn read_limited(pid: u32, file: String) -> Vec<u8> {
    read_files(pid, move || {
        procfs::read(format_args!("{pid}/{file}")).unwrap_or_default()
    })
}
