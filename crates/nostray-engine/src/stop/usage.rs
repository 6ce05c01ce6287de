//! Decides when to look at a tree that has limits, and whether it has reached one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use crate::model::{EndedBy, Identity, LimitMethod, ProcessInfo, Usage, UsageLimits};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A pause is this many times the cost of the work before it. Listing and exact measuring are paced
/// separately, so together they take at most 0.8% of a core.
const PAUSE_PER_COST: u32 = 250;

const MOST_BIG_USERS: usize = 5;

/// One look at the whole tree.
#[derive(Clone, Debug, Default)]
pub struct Look {
    pub began: Duration,
    /// The processor time that it took, apart from measuring `memory`.
    pub cost: Duration,
    pub processes: u64,
    /// Each member with a number that changes when it works. `None` if some work may be unseen.
    pub work: Option<Vec<(Identity, u64)>>,
    /// The sum of the members' resident sizes, which counts a shared page many times.
    pub resident: u64,
    /// The bytes in use with each page counted once, and the cost of finding that out.
    pub memory: Option<(u64, Duration)>,
}

#[derive(Default)]
pub struct UsageWatch {
    pub usage: Usage,
    next_look: Option<Duration>,
    last_look: Duration,
    /// The members' work as last seen, and since when it has been so.
    work: Option<Vec<(Identity, u64)>>,
    quiet_since: Duration,
    /// The exact and the resident size at the last measuring.
    measured: (u64, u64),
    next_measuring: Duration,
    /// The limit that the last look found exceeded, if the one before it did not.
    suspected: Option<EndedBy>,
    /// The limit that has ended the run, and the amount in use at that time.
    reached: Option<(EndedBy, u64)>,
}

impl UsageWatch {
    pub fn new(limits: UsageLimits, method: LimitMethod, now: Duration) -> Self {
        let can_look = limits.is_any_set() && method != LimitMethod::None;
        Self {
            usage: Usage {
                limits,
                method,
                ..Usage::default()
            },
            next_look: can_look.then_some(now + SHORTEST_PAUSE),
            last_look: now,
            ..Self::default()
        }
    }

    /// A tree that has outgrown a limit is watched during its stop too, since it may go on growing.
    pub fn deadline(&self, is_run_open: bool) -> Option<Duration> {
        (self.next_look).filter(|_| is_run_open || self.reached.is_some())
    }

    /// Measuring exactly makes the kernel walk every page. It is done in its turn, and sooner only
    /// if the cheap figure has grown by enough to have passed the limit.
    pub fn wants_exact_memory(&self, resident: u64, now: Duration) -> bool {
        let (exact, resident_then) = self.measured;
        let estimate = exact.saturating_add(resident.saturating_sub(resident_then));
        self.threshold(EndedBy::Memory)
            .is_some_and(|most| estimate > most || now >= self.next_measuring)
    }

    /// Returns the limit that the tree has reached. `now` is the end of the look.
    pub fn note(&mut self, look: Look, now: Duration) -> Option<EndedBy> {
        let usage = &mut self.usage;
        usage.longest_gap = usage.longest_gap.max(now.saturating_sub(self.last_look));
        usage.peak_processes = usage.peak_processes.max(look.processes);
        self.last_look = look.began;
        if let Some((bytes, cost)) = look.memory {
            usage.peak_memory = usage.peak_memory.max(bytes);
            self.measured = (bytes, look.resident);
            self.next_measuring = now + cost * PAUSE_PER_COST;
        }
        if look.work.is_none() || look.work != self.work {
            (self.work, self.quiet_since) = (look.work, now);
        }
        let idle_at = (usage.limits.idle.filter(|_| self.reached.is_none()))
            .and_then(|limit| self.quiet_since.checked_add(limit));
        let is_idle = idle_at.is_some_and(|at| at <= look.began);
        let next_look = now + self.pause_after(look.cost);
        let idle_at = idle_at.map(|at| at.max(now + SHORTEST_PAUSE));
        self.next_look = Some(idle_at.map_or(next_look, |at| at.min(next_look)));

        let amounts = [
            (EndedBy::Processes, look.processes),
            (EndedBy::Memory, look.memory.unwrap_or_default().0),
        ];
        let is_over =
            |&(limit, amount): &(_, u64)| self.threshold(limit).is_some_and(|it| amount > it);
        let exceeded = amounts.into_iter().find(is_over);
        let was_suspected = self.suspected.take();
        match exceeded {
            None => is_idle.then_some(EndedBy::Idle),
            // A look is not one instant. It can count a process that exits and also its successor,
            // or a page for a child that exits and then again for the parent. So a second look,
            // made at once, has to agree.
            Some((limit, _)) if was_suspected.is_none() => {
                (self.suspected, self.next_look) = (Some(limit), Some(now));
                None
            }
            Some((limit, amount)) => {
                self.reached = Some((limit, amount));
                Some(limit)
            }
        }
    }

    /// The kernel has refused the tree more of this. So the tree had all that its limit allows,
    /// even if no look saw that.
    pub fn note_refusal(&mut self, limit: EndedBy) {
        self.note_peak(limit, self.threshold(limit).unwrap_or_default());
    }

    pub fn note_peak(&mut self, limit: EndedBy, amount: u64) {
        let peak = match limit {
            EndedBy::Memory => &mut self.usage.peak_memory,
            _ => &mut self.usage.peak_processes,
        };
        *peak = amount.max(*peak);
    }

    /// The amount above which the tree is to be stopped, or above which its stop is to be hurried.
    fn threshold(&self, limit: EndedBy) -> Option<u64> {
        let limits = &self.usage.limits;
        match (self.reached, limit) {
            // There is room for what an orderly exit needs, such as a few helper processes.
            (Some((reached, amount)), _) if reached == limit => {
                Some(amount.saturating_add((amount / 4).max(8)))
            }
            (_, EndedBy::Memory) => limits.memory,
            _ => limits.processes,
        }
    }

    fn pause_after(&self, cost: Duration) -> Duration {
        let limits = &self.usage.limits;
        let wanted = match limits.idle {
            // A tree that is known to be growing is worth any cost.
            _ if self.reached.is_some() || self.suspected.is_some() => return SHORTEST_PAUSE,
            Some(idle) if !limits.bounds_size() => idle / 10,
            _ => Duration::ZERO,
        };
        (wanted.max(cost * PAUSE_PER_COST)).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}

/// The members that have memory of their own. Until its exec, a child of `vfork` runs in its
/// parent's memory, and the system shows all of that for both. A child of `fork` differs from its
/// parent in size, since the pages of mapped files are not copied.
pub fn with_own_memory<'a>(members: &[&'a ProcessInfo]) -> Vec<&'a ProcessInfo> {
    let sizes = HashMap::<_, _>::from_iter(members.iter().map(|it| (it.id.pid, it.resident_bytes)));
    let borrows = |it: &ProcessInfo| {
        it.has_run_exec == Some(false) && sizes.get(&it.ppid) == Some(&it.resident_bytes)
    };
    members.iter().copied().filter(|it| !borrows(it)).collect()
}

/// The last member of each name, with the number of members that have this name.
pub fn count_by_name(members: &[&ProcessInfo]) -> Vec<(Identity, u64)> {
    let mut groups = HashMap::new();
    for member in members {
        let group = groups.entry(&member.name).or_insert((member.id, 0));
        *group = (member.id, group.1 + 1);
    }
    groups.into_values().collect()
}

pub fn biggest(mut amounts: Vec<(Identity, u64)>) -> Vec<(Identity, u64)> {
    amounts.sort_by_key(|&(id, amount)| (Reverse(amount), id.pid));
    amounts.truncate(MOST_BIG_USERS);
    amounts
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn watch(limits: UsageLimits) -> UsageWatch {
        UsageWatch::new(limits, LimitMethod::Polling, Duration::ZERO)
    }

    #[test]
    fn without_a_limit_nothing_is_polled() {
        assert_eq!(watch(UsageLimits::default()).deadline(true), None);
    }

    #[test]
    fn work_or_doubt_starts_the_idle_time_again() {
        let mut watch = watch(UsageLimits {
            idle: Some(2 * SECOND),
            ..UsageLimits::default()
        });
        let seen = [
            Some(1),
            Some(1),
            Some(2),
            Some(2),
            None,
            Some(2),
            Some(2),
            Some(2),
        ];
        let idle_at = (0..).zip(seen).find(|&(second, work)| {
            let look = Look {
                began: second * SECOND,
                work: work.map(|work| vec![(Identity::hidden(7), work)]),
                ..Look::default()
            };
            watch.note(look, second * SECOND).is_some()
        });
        assert_eq!(idle_at, Some((7, Some(2))));
    }

    #[test]
    fn two_looks_in_a_row_must_agree_and_later_only_growth_counts() {
        let mut watch = watch(UsageLimits {
            processes: Some(100),
            ..UsageLimits::default()
        });
        let reached = [101, 100, 101, 120, 150, 150, 151, 151].map(|processes| {
            let look = Look {
                processes,
                ..Look::default()
            };
            watch.note(look, SECOND).is_some()
        });
        assert_eq!(
            reached,
            [false, false, false, true, false, false, false, true]
        );
    }

    #[test]
    fn dear_work_is_done_seldom_unless_the_limit_is_near() {
        let mut watch = watch(UsageLimits {
            memory: Some(1000),
            ..UsageLimits::default()
        });
        let look = Look {
            cost: SECOND / 250,
            resident: 5000,
            memory: Some((600, SECOND / 25)),
            ..Look::default()
        };
        watch.note(look, Duration::ZERO);
        assert_eq!(watch.deadline(true), Some(SECOND));
        assert!(!watch.wants_exact_memory(5400, SECOND));
        assert!(watch.wants_exact_memory(5401, SECOND));
        assert!(watch.wants_exact_memory(5000, 10 * SECOND));
    }

    #[test]
    fn a_child_of_vfork_has_no_memory_of_its_own() {
        let process = |pid, resident_bytes, has_run_exec| ProcessInfo {
            resident_bytes,
            has_run_exec: Some(has_run_exec),
            ..ProcessInfo::hidden(Identity::hidden(pid), pid.min(2) - 1)
        };
        let all = [(1, 90, true), (2, 90, false), (3, 80, false), (4, 90, true)]
            .map(|(pid, size, has_run_exec)| process(pid, size, has_run_exec));
        let counted = with_own_memory(&all.each_ref());
        assert_eq!(
            Vec::from_iter(counted.iter().map(|it| it.id.pid)),
            [1, 3, 4]
        );
    }
}
