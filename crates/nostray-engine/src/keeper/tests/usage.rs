//! The limits on idleness, memory and processes, under the seeded schedules.

use std::sync::Mutex;

use fastrand::Rng;

use super::scenario::{Scenario, any_time};
use super::schedules::{check_scenario, under_every_seed};
use crate::model::{EndedBy, UsageLimits, Verdict};

static ENDINGS: Mutex<Vec<EndedBy>> = Mutex::new(Vec::new());

#[test]
fn invariants_hold_under_every_schedule_with_limits() {
    if under_every_seed(check).is_some() {
        for limit in [EndedBy::Idle, EndedBy::Memory, EndedBy::Processes] {
            assert!(ENDINGS.lock().unwrap().contains(&limit), "no {limit:?}");
        }
    }
}

fn check(seed: u64) -> Verdict {
    let rng = &mut Rng::with_seed(!seed);
    let limits = UsageLimits {
        idle: rng.bool().then(|| any_time(rng)),
        memory: rng.bool().then(|| rng.u64(1..12)),
        processes: rng.bool().then(|| rng.u64(1..12)),
    };
    let mut scenario = Scenario::from_seed(seed);
    scenario.config.limits = limits;
    // A limit is one more thing that may end the run.
    (scenario.is_left_alone, scenario.only_owner_dies_at) = (false, None);
    let outcome = check_scenario(&scenario);

    let kernel = scenario.system.kernel();
    let ever_born = kernel.members.len() as u64;
    let is_justified = match outcome.ended_by {
        EndedBy::Memory => limits.memory.is_some_and(|most| ever_born > most),
        EndedBy::Processes => limits.processes.is_some_and(|most| ever_born > most),
        EndedBy::Idle => limits.idle.is_some_and(|idle| kernel.now >= idle),
        _ => true,
    };
    assert!(is_justified, "{:?} under {limits:?}", outcome.ended_by);
    ENDINGS.lock().unwrap().push(outcome.ended_by);
    outcome.verdict
}
