//! Why a tree does not end: what each of its processes waits for, and the likely cause.
//!
//! This file gathers the evidence. `states` and `cause` are pure functions of it.

mod cause;
mod states;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

pub use self::cause::Cause;
pub use self::states::WaitingFor;
use super::Row;
use crate::model::{Blocked, OpenEnd, Process, State, ThreadCounts, Waits};
use crate::os;

/// The time between the two looks that tell a process that is stuck from one that moves.
const INTERVAL: Duration = Duration::from_millis(200);

/// How many processes outside the tree are described.
const MOST_OUTSIDERS: usize = 16;

pub struct Diagnosis {
    /// The tree, each process after its parent. Then the processes outside it that it waits for.
    pub processes: Vec<Examined>,
    pub cause: Option<Cause>,
}

pub struct Examined {
    pub row: Row,
    pub is_outside: bool,
    pub waiting_for: WaitingFor,
}

/// What was seen of one process.
#[derive(Clone, Debug)]
struct Evidence {
    pid: u32,
    parent: Option<u32>,
    state: State,
    is_orphan: bool,
    is_outside: bool,
    is_keeper: bool,
    has_ports: bool,
    /// Its threads at the first look.
    before: Vec<ThreadCounts>,
    waits: Waits,
    /// The share of one core that it used between the two looks.
    cpu_percent: Option<u32>,
}

/// `rows` is a snapshot of the tree. The search for the cause starts from the pids in `start`.
/// Processes that have not been looked at by `deadline` get no more than their state.
pub fn diagnose(mut rows: Vec<Row>, start: &[u32], deadline: Instant) -> Diagnosis {
    let mut evidence = gather(&rows, deadline);
    if Instant::now() < deadline {
        for (row, ends) in outsiders(&evidence) {
            let mut seen = Evidence::of(&row, None);
            (seen.is_outside, seen.waits.ends) = (true, ends);
            evidence.push(seen);
            rows.push(row);
        }
    }
    let states = states::of(&evidence);
    let cause = cause::likeliest(&evidence, &states, start);
    let examined = |((row, seen), mut states): ((Row, Evidence), Vec<WaitingFor>)| Examined {
        row,
        is_outside: seen.is_outside,
        waiting_for: states.swap_remove(0),
    };
    let processes = rows.into_iter().zip(evidence).zip(states).map(examined);
    Diagnosis {
        processes: processes.collect(),
        cause,
    }
}

impl Row {
    /// A row for one process, without its tree.
    fn alone(process: Process) -> Option<Self> {
        let (seen, description) = (process.read_process().ok()??, process.describe().ok()?);
        Some(Self::new(&seen, description))
    }
}

impl Evidence {
    fn of(row: &Row, parent: Option<u32>) -> Self {
        Self {
            pid: row.process.pid(),
            parent,
            state: row.state,
            is_orphan: row.is_adopted,
            is_outside: false,
            is_keeper: row.is_keeper,
            has_ports: !row.description.ports.is_empty(),
            before: Vec::new(),
            waits: Waits::default(),
            cpu_percent: None,
        }
    }
}

fn gather(rows: &[Row], deadline: Instant) -> Vec<Evidence> {
    let parent_of = |row: &Row| row.parent.map(|parent| rows[parent].process.pid());
    let mut evidence = Vec::from_iter(rows.iter().map(|row| Evidence::of(row, parent_of(row))));
    let cpu_of = |pid| Some((os::cpu_time(pid)?, Instant::now()));
    let left = || deadline.saturating_duration_since(Instant::now());
    // The second look takes longer than the first, and gets most of the time.
    let first_deadline = Instant::now() + left() / 4;
    let order = unlike_ones_first(rows);
    let mut cpu_before = vec![None; rows.len()];
    for &place in order.iter().take_while(|_| Instant::now() < first_deadline) {
        let seen = &mut evidence[place];
        (cpu_before[place], seen.before) = (cpu_of(seen.pid), os::thread_counts(seen.pid));
    }
    std::thread::sleep(INTERVAL.min(left() / 2));
    for &place in order.iter().take_while(|_| Instant::now() < deadline) {
        let seen = &mut evidence[place];
        seen.waits = os::waits(seen.pid);
        if let Some(((before, then), (after, now))) = cpu_before[place].zip(cpu_of(seen.pid)) {
            let share = after.saturating_sub(before).div_duration_f32(now - then);
            seen.cpu_percent = Some((share * 100.0) as u32);
        }
        // If the process has exited meanwhile, all of that may be about the heir of its pid.
        if !rows[place].process.is_running() {
            (seen.state, seen.waits) = (State::Zombie, Waits::default());
        }
    }
    evidence
}

/// The order in which to look at the rows. If the time runs out in a large tree, then those that are
/// left are the last of many with one command line.
fn unlike_ones_first(rows: &[Row]) -> Vec<usize> {
    let mut counts = HashMap::<&[String], usize>::new();
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by_cached_key(|&place| {
        let count = counts.entry(&rows[place].description.argv).or_default();
        *count += 1;
        *count
    });
    order
}

/// The processes outside the tree that hold a lock, or the far end of a pipe, that it waits for.
fn outsiders(evidence: &[Evidence]) -> Vec<(Row, Vec<OpenEnd>)> {
    let members: HashSet<u32> = evidence.iter().map(|seen| seen.pid).collect();
    let held = evidence.iter().flat_map(|seen| &seen.waits.ends);
    let held: HashSet<_> = held.map(|end| (end.pipe, end.writes)).collect();
    let threads = evidence.iter().flat_map(|seen| &seen.waits.threads);
    let (mut pids, mut missing) = (Vec::new(), Vec::new());
    for blocked in threads.flat_map(|thread| &thread.blocked_on) {
        let (pipe, writes) = match *blocked {
            Blocked::Read { pipe, .. } => (pipe, true),
            Blocked::Write(Some(pipe)) => (pipe, false),
            Blocked::Lock { holder, .. } => {
                pids.extend(holder);
                continue;
            }
            _ => continue,
        };
        missing.extend((!held.contains(&(pipe, writes))).then_some(OpenEnd { pipe, writes }));
    }
    let is_known = |pid| members.contains(&pid) || pid == std::process::id();
    let holders = match missing.is_empty() {
        true => Vec::new(),
        false => os::holders_of(&missing, &is_known),
    };
    pids.extend(holders.iter().map(|&(pid, _)| pid));
    let mut listed = members.clone();
    pids.retain(|&pid| listed.insert(pid));
    let describe = |pid| {
        let row = Row::alone(Process::of(pid).ok()?)?;
        let ends = holders.iter().filter(|&&(holder, _)| holder == pid);
        Some((row, ends.map(|&(_, end)| end).collect()))
    };
    (pids.into_iter().take(MOST_OUTSIDERS).filter_map(describe)).collect()
}
