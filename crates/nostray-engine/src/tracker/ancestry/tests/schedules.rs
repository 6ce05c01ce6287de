//! The invariants, while members and strangers act at random between any two of the tracker's calls.
//! `NOSTRAY_SEEDS` picks the schedules.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use fastrand::Rng;

use super::*;
use crate::keeper::tests::schedules::seeds;

/// There are so few pids that they are soon given out again, the server's among them. At most half
/// are in use, by processes and sessions, which keeps the promise of `BIRTHS_WITHOUT_REUSE`.
const PIDS: Range<u32> = 48..104;
const MOST_PROCESSES: usize = 14;

struct Crowd {
    rng: Rng,
    last_pid: u32,
}

impl Crowd {
    fn next_pid(&mut self, mac: &Mac) -> u32 {
        let processes = mac.processes.borrow();
        let is_free = |pid: &u32| {
            !processes.contains_key(pid) && processes.values().all(|it| it.session != *pid)
        };
        self.last_pid = (self.last_pid + 1..PIDS.end)
            .chain(PIDS)
            .find(is_free)
            .unwrap();
        self.last_pid
    }

    fn act(&mut self, mac: &Mac) {
        let pids = Vec::from_iter(mac.processes.borrow().keys().copied());
        let has_room = pids.len() < MOST_PROCESSES;
        let pid = self.rng.choice(pids).unwrap();
        match self.rng.u8(..10) {
            _ if pid == KEEPER => {}
            _ if mac.get(pid).unwrap().is_exiting => mac.vanish(pid),
            0..5 if has_room => {
                let child = self.next_pid(mac);
                mac.fork(pid, child);
                // What launchd starts for a member may get its markers, but has another coalition.
                if pid == LAUNCHD && self.rng.bool() {
                    give_markers(mac, child);
                    mac.edit(child, |service| service.shares_coalition = Some(false));
                }
            }
            _ if pid == LAUNCHD => {}
            5 => mac.exec(pid),
            6 => mac.edit(pid, |process| process.session = pid),
            7 => mac.edit(pid, |process| process.is_exiting = true),
            8 => mac.exit(pid),
            _ => mac.vanish(pid),
        }
    }
}

/// Each with the pid of its parent.
fn live_members(mac: &Mac) -> Vec<(Identity, u32)> {
    let processes = mac.processes.borrow();
    let members = (processes.iter())
        .filter(|(_, it)| !it.is_exiting && mac.members.borrow().contains(&it.ids.serial));
    Vec::from_iter(members.map(|(&pid, process)| (mac.id(pid), process.ppid)))
}

/// Returns how many members were listed.
fn check(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let (mac, mut membership) = if rng.bool() { start() } else { before_15_4(0) };
    let has_markers = rng.bool();
    mac.members.borrow_mut().insert(mac.id(ROOT).serial);
    if has_markers {
        give_markers(&mac, ROOT);
    }
    let (bustle, failures) = (rng.f32().powi(2) * 0.4, [0.0, 0.02][rng.usize(..2)]);
    let crowd = Rc::new(RefCell::new(Crowd {
        rng: rng.fork(),
        last_pid: ROOT,
    }));
    let act = move |mac: &Mac| crowd.borrow_mut().act(mac);
    let (mut dice, act_between_calls) = (rng.fork(), act.clone());
    *mac.schedule.borrow_mut() = Some(Box::new(move |mac, call| {
        while dice.f32() < bustle {
            act_between_calls(mac);
        }
        let can_fail = !matches!(call, Call::Watch(_) | Call::HasMarker(_));
        match can_fail && dice.f32() < failures {
            true => Err(ErrorKind::OutOfMemory.into()),
            false => Ok(()),
        }
    }));

    let mut seen = HashSet::<Identity>::new();
    for _ in 0..4 {
        (0..rng.usize(..60)).for_each(|_| act(&mac));
        let before = HashSet::<Identity>::from_iter(live_members(&mac).iter().map(|it| it.0));
        let Ok(listing) = membership.list(&mac) else {
            continue;
        };
        let listed = HashSet::<Identity>::from_iter(listing.processes.iter().map(|it| it.id));
        let is_member = |id: &Identity| mac.members.borrow().contains(&id.serial);
        assert!(listed.iter().all(is_member), "a stranger is listed");
        for (id, ppid) in live_members(&mac) {
            let is_traceable = has_markers || seen.contains(&id) || seen.contains(&mac.id(ppid));
            let is_due = listing.complete && before.contains(&id) && is_traceable;
            assert!(!is_due || listed.contains(&id), "{id:?} is missed");
        }
        if has_markers && listing.complete && running(&listing).is_empty() {
            assert!(live_members(&mac).is_empty(), "the tree is not empty");
        }
        seen.extend(&listed);
        // Only the fallback by pid can hit a stranger, and only if a pid is reused within one call.
        if let Some(target) = rng.choice(&listing.processes) {
            let _ = signal(&mac, target.id, Signal::Terminate);
            let hit = mac.signalled.take();
            assert!(
                hit.iter().all(|&serial| serial == target.id.serial),
                "a stranger is signalled"
            );
        }
    }
    seen.len()
}

#[test]
fn invariants_hold_under_every_schedule() {
    let replayable = |seed| {
        std::panic::catch_unwind(|| check(seed))
            .unwrap_or_else(|_| panic!("replay with NOSTRAY_SEEDS={seed}"))
    };
    let listed: usize = seeds().map(replayable).sum();
    assert!(seeds().count() < 100 || listed > seeds().count());
}
