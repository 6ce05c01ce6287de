//! Linux's own view of a process, from `/proc`.

use std::fs;

use nostray::Verdict;

use crate::liveness::ProcessState;

pub const BEST_VERDICT: Verdict = Verdict::Confirmed;

/// The fields of `/proc/PID/stat` that tests ask about.
#[derive(Debug)]
pub struct Stat {
    pub state: char,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    pub threads: u32,
    birth: u64,
}

pub fn stat(pid: u32) -> Option<Stat> {
    let record = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let record = String::from_utf8_lossy(&record);
    let fields: Vec<_> = record.rsplit_once(')')?.1.split_whitespace().collect();
    Some(Stat {
        state: fields.first()?.chars().next()?,
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
        threads: fields.get(17)?.parse().ok()?,
        birth: fields.get(19)?.parse().ok()?,
    })
}

pub fn read_state(pid: u32) -> Option<ProcessState> {
    // A process whose main thread has exited reads as a zombie while its other threads run.
    stat(pid).map(|stat| ProcessState {
        birth: stat.birth,
        running: !matches!(stat.state, 'Z' | 'X') || stat.threads > 1,
    })
}

#[track_caller]
pub fn parent_of(pid: u32) -> u32 {
    stat(pid).expect("the process exists").parent
}

pub fn is_in_state(pid: u32, state: char) -> bool {
    stat(pid).is_some_and(|stat| stat.state == state)
}

/// The numbered entries of a folder in `/proc`, in order: processes, threads or descriptors.
#[track_caller]
pub fn numbered(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).expect("a folder in /proc").flatten();
    let mut numbers: Vec<u32> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    numbers.sort_unstable();
    numbers
}

/// A process's children, zombies included.
pub fn children_of(parent: u32) -> Vec<u32> {
    numbered("/proc")
        .into_iter()
        .filter(|&pid| stat(pid).is_some_and(|stat| stat.parent == parent))
        .collect()
}

/// The lines of `/proc/PID/status` that start with one of these keys.
#[track_caller]
pub fn status_lines(pid: u32, keys: &[&str]) -> Vec<String> {
    let status = fs::read(format!("/proc/{pid}/status")).expect("the process exists");
    let status = String::from_utf8_lossy(&status);
    status
        .lines()
        .filter(|line| keys.iter().any(|key| line.starts_with(key)))
        .map(str::to_owned)
        .collect()
}
