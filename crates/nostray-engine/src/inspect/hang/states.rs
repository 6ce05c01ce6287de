//! Turns what the threads of each process are blocked in into what that process waits for.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Evidence;
use crate::model::{Blocked, State, Thread};

/// From this share of a core, a process counts as using all of it.
pub const WHOLE_CORE: u32 = 80;

/// Below this share of a core, a process that sleeps is only being woken by timers.
const WORKING: u32 = 20;

/// A thread that is runnable at both looks is in a loop if it slept no more often than this between
/// them. A garbage collector makes even a busy loop sleep now and then.
const FEW_SLEEPS: u64 = 5;

/// The variants are in order of interest. A process that has several states is shown with the first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitingFor {
    /// It is a zombie.
    Reaping,
    /// It is stopped.
    Continuation,
    /// It never rests. On a busy machine it may still get only a part of a core.
    Cpu {
        percent: u32,
    },
    Lock {
        file: Option<PathBuf>,
        holder: Option<u32>,
    },
    FullPipe {
        readers: Vec<u32>,
    },
    Child {
        pids: Vec<u32>,
    },
    Terminal,
    Input {
        /// See [`Blocked::Read`].
        is_uncertain: bool,
        descriptor: u32,
        writers: Vec<u32>,
    },
    Kernel,
    /// It works, and also rests.
    Work {
        percent: u32,
    },
    Socket,
    Timer,
    Events,
    Signal,
    Thread,
    /// The system shows no more than that it sleeps.
    Something,
    /// The system shows nothing.
    Unknown,
}

impl WaitingFor {
    /// The processes that could end this wait.
    pub fn pids(&self) -> &[u32] {
        match self {
            Self::Lock { holder, .. } => holder.as_slice(),
            Self::FullPipe { readers: pids }
            | Self::Child { pids }
            | Self::Input { writers: pids, .. } => pids,
            _ => &[],
        }
    }

    pub fn has_whole_core(&self) -> bool {
        matches!(self, Self::Cpu { percent } if *percent >= WHOLE_CORE)
    }
}

/// Who holds each end of a pipe, and who is each process's live child.
#[derive(Default)]
struct Relations {
    holders: HashMap<(u64, bool), Vec<u32>>,
    children: HashMap<u32, Vec<u32>>,
}

/// For each process, all that it waits for, in order of interest. No list is empty.
pub fn of(evidence: &[Evidence]) -> Vec<Vec<WaitingFor>> {
    let mut relations = Relations::default();
    for seen in evidence.iter().filter(|seen| seen.state != State::Zombie) {
        for end in &seen.waits.ends {
            let holders = relations.holders.entry((end.pipe, end.writes)).or_default();
            holders.extend((holders.last() != Some(&seen.pid)).then_some(seen.pid));
        }
        if let Some(parent) = seen.parent.filter(|_| !seen.is_orphan) {
            relations.children.entry(parent).or_default().push(seen.pid);
        }
    }
    Vec::from_iter(evidence.iter().map(|seen| relations.states_of(seen)))
}

impl Relations {
    fn states_of(&self, seen: &Evidence) -> Vec<WaitingFor> {
        let percent = seen.cpu_percent.unwrap_or_default();
        let threads = &seen.waits.threads;
        let never_rests = |thread: &Thread| {
            let before = seen.before.iter().find(|it| it.id == thread.counts.id);
            before.is_some_and(|before| {
                (before.is_runnable && thread.counts.is_runnable)
                    && thread.counts.sleeps.saturating_sub(before.sleeps) <= FEW_SLEEPS
            })
        };
        match seen.state {
            State::Zombie => return vec![WaitingFor::Reaping],
            State::Suspended => return vec![WaitingFor::Continuation],
            _ if seen.is_keeper => return vec![self.children_of(seen.pid)],
            // A process that got no processor at all may be runnable for any reason.
            _ if percent >= WHOLE_CORE || (percent > 0 && threads.iter().any(never_rests)) => {
                return vec![WaitingFor::Cpu { percent }];
            }
            _ => {}
        }
        let mut each = threads.iter().map(|thread| self.of_thread(seen, thread));
        let mut states = each.next().unwrap_or_default();
        // If the main thread waits for something definite, then a thread that reads beside it is a
        // listener in the background.
        let is_vague = |state: &WaitingFor| *state >= WaitingFor::Events;
        let is_main_vague = states.iter().all(is_vague);
        states.extend(each.flatten().filter(|state| match state {
            WaitingFor::Lock { .. } | WaitingFor::FullPipe { .. } => true,
            WaitingFor::Timer => false,
            _ => is_main_vague,
        }));
        states.extend((percent >= WORKING).then_some(WaitingFor::Work { percent }));
        states.push(match seen.state {
            State::Sleeping => WaitingFor::Something,
            _ => WaitingFor::Unknown,
        });
        states.sort();
        states.dedup();
        states
    }

    fn of_thread(&self, seen: &Evidence, thread: &Thread) -> Vec<WaitingFor> {
        let has_moved = !seen.before.contains(&thread.counts);
        let others = |pipe, writes| {
            let holders = self.holders.get(&(pipe, writes)).cloned();
            Some(holders.unwrap_or_default()).filter(|pids| !pids.contains(&seen.pid))
        };
        let state = |blocked: &Blocked| {
            Some(match *blocked {
                Blocked::Child(Some(pid)) if self.is_child(seen.pid, pid) => {
                    WaitingFor::Child { pids: vec![pid] }
                }
                // In another PID namespace, the argument of the call is not a pid that we know.
                Blocked::Child(_) => self.children_of(seen.pid),
                // A pipe that the process itself can write to is there to wake it up.
                Blocked::Read {
                    pipe,
                    descriptor,
                    is_certain,
                } => WaitingFor::Input {
                    is_uncertain: !is_certain,
                    descriptor,
                    writers: others(pipe, true).filter(|pids| is_certain || !pids.is_empty())?,
                },
                // A slow reader keeps a pipe full too, but then the writer wakes from time to time.
                Blocked::Write(_) | Blocked::Kernel if has_moved => return None,
                Blocked::Write(pipe) => WaitingFor::FullPipe {
                    readers: pipe.map_or_else(Vec::new, |pipe| {
                        others(pipe, false).unwrap_or_else(|| vec![seen.pid])
                    }),
                },
                Blocked::Lock { ref file, holder } => WaitingFor::Lock {
                    file: file.clone(),
                    holder,
                },
                Blocked::Terminal => WaitingFor::Terminal,
                Blocked::Socket => WaitingFor::Socket,
                Blocked::Events => WaitingFor::Events,
                Blocked::Timer => WaitingFor::Timer,
                Blocked::Thread => WaitingFor::Thread,
                Blocked::Signal => WaitingFor::Signal,
                Blocked::Kernel => WaitingFor::Kernel,
            })
        };
        thread.blocked_on.iter().filter_map(state).collect()
    }

    fn is_child(&self, parent: u32, pid: u32) -> bool {
        (self.children.get(&parent)).is_some_and(|children| children.contains(&pid))
    }

    fn children_of(&self, pid: u32) -> WaitingFor {
        let pids = self.children.get(&pid).cloned().unwrap_or_default();
        WaitingFor::Child { pids }
    }
}
