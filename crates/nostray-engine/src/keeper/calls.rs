//! The calls that have started processes in one scope, and which of them led to an orphan.
//!
//! Linux gives out pids in rising order. So a process that was born during a call has a pid above
//! the call's `before`, and no higher than its `after`.

use crate::model::Origin;
use crate::protocol::scope::Call;

const MOST_CALLS: usize = 4096;

#[derive(Default)]
pub struct Calls {
    calls: Vec<Call>,
    has_overflowed: bool,
}

impl Calls {
    pub fn add(&mut self, call: Call) {
        match self.calls.len() < MOST_CALLS {
            true => self.calls.push(call),
            false => self.has_overflowed = true,
        }
    }

    pub fn origin_of_child(&self, pid: u32) -> Option<Origin> {
        self.calls.iter().rfind(|it| it.pid == Some(pid))?.origin()
    }

    /// `session` is the pid that made the orphan's session.
    pub fn origin_of_orphan(&self, pid: u32, session: Option<u32>) -> Option<Origin> {
        let starts = Option::<Vec<u32>>::from_iter(self.calls.iter().map(|call| call.before))?;
        let ends_before_start = |call: &Call| call.after.is_some() && call.after < call.before;
        // Pids that have wrapped around say nothing about the order of births.
        if self.has_overflowed || has_wrapped(&starts) || self.calls.iter().any(ends_before_start) {
            return None;
        }
        // A daemon's second fork often comes after the call has returned, and during the next one.
        // Its session was made by the child of the first fork, whose pid is therefore the better guide.
        let first = starts.into_iter().min()?;
        let pid = session
            .filter(|session| first < *session && *session < pid)
            .unwrap_or(pid);
        let earlier = || self.calls.iter().filter(|call| call.before < Some(pid));
        let was_under_way = |call: &&Call| call.after.is_none_or(|after| pid <= after);
        // A call that used up only one pid had a child that never forked.
        let has_forked = |call: &&Call| call.after > call.before.map(|it| it.saturating_add(1));
        let mut candidates = Vec::from_iter(earlier().filter(was_under_way));
        if candidates.iter().all(|call| call.after.is_none()) {
            candidates.extend(earlier().filter(has_forked));
        }
        let origin = candidates.first()?.origin();
        origin.filter(|origin| {
            candidates
                .iter()
                .all(|it| it.origin().as_ref() == Some(origin))
        })
    }
}

/// Calls may be reported out of order, but not by as much as the smallest range of pids.
fn has_wrapped(starts: &[u32]) -> bool {
    const HALF_OF_THE_PIDS: u32 = 1 << 14;
    (starts.windows(2)).any(|pair| pair[0].saturating_sub(pair[1]) > HALF_OF_THE_PIDS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Calls;

    /// The calls are on the lines 1, 2 and so on.
    fn line_of(pid: u32, session: u32, calls: &[(u32, Option<u32>)]) -> Option<u32> {
        let mut all = Calls::default();
        for (line, (before, after)) in (1..).zip(calls) {
            let call = json!({ "file": "f", "line": line, "before": before, "after": after });
            all.add(serde_json::from_value(call).unwrap());
        }
        Some(all.origin_of_orphan(pid, Some(session))?.line)
    }

    #[test]
    fn an_orphan_comes_from_the_call_that_it_was_born_in() {
        let calls = [(10, Some(12)), (12, Some(15))];
        assert_eq!(
            [12, 14].map(|pid| line_of(pid, 1, &calls)),
            [Some(1), Some(2)]
        );
        assert_eq!(line_of(9, 1, &calls), None);
    }

    #[test]
    fn a_late_second_fork_is_placed_by_its_session() {
        assert_eq!(line_of(14, 12, &[(10, Some(12)), (12, Some(15))]), Some(1));
        assert_eq!(line_of(20, 1, &[(10, Some(12)), (12, Some(13))]), Some(1));
    }

    #[test]
    fn two_possible_lines_give_none() {
        assert_eq!(line_of(14, 1, &[(10, None), (12, Some(15))]), None);
        assert_eq!(line_of(20, 1, &[(10, Some(12)), (12, Some(15))]), None);
        assert_eq!(line_of(20, 1, &[(10, Some(12)), (12, None)]), None);
        assert_eq!(line_of(302, 1, &[(32760, None), (300, Some(305))]), None);
    }
}
