//! Makes a tree, its surroundings and its ending from a seed.

use fastrand::Rng;

use super::*;
use crate::keeper::simulator::OnSignal;
use crate::model::Signal;
use crate::model::{StopOrder, StopSteps};

pub struct Scenario {
    pub system: Simulated,
    pub config: KeeperConfig,
    /// When the owner dies, if no request, signal or timeout is to come as well.
    pub only_owner_dies_at: Option<Duration>,
    /// When the run ends at the latest, if the root does not exit first.
    pub trigger: Duration,
    /// The root's exit is all that happens to the keeper.
    pub is_left_alone: bool,
    /// Nobody forks or reaps, no rule applies and no query fails: the books can be balanced exactly.
    pub is_calm: bool,
    /// Every member can be found and killed in time.
    pub is_fair: bool,
}

/// Mostly short, so that things happen within one listing or one round of signals.
pub fn any_time(rng: &mut Rng) -> Duration {
    let ceiling = [200, 2000, 20_000, 200_000][rng.usize(..4)];
    Duration::from_micros(rng.u64(1..ceiling))
}

fn any_nature(rng: &mut Rng, is_calm: bool, is_fair: bool) -> Nature {
    let names = [
        "a",
        "b",
        "c",
        "d",
        "allowed",
        "allowed",
        "spared",
        "janitor",
        MENTIONS_SPARED,
    ];
    let on_signal = [
        OnSignal::Dies,
        OnSignal::Ignores,
        OnSignal::ExitsAfter(any_time(rng)),
        OnSignal::ForksAndDies,
    ];
    Nature {
        argv: names[rng.usize(..if is_calm { 4 } else { names.len() })],
        test: None,
        lifetime: rng.bool().then(|| any_time(rng)),
        on_signal: on_signal[rng.usize(..4)],
        forks_every: (rng.u8(..3) == 0).then(|| any_time(rng)),
        hops: rng.bool(),
        exit_takes: if rng.u8(..4) == 0 {
            any_time(rng) * if is_fair { 1 } else { 5 }
        } else {
            Duration::ZERO
        },
        reaps: !is_calm && rng.bool(),
        is_headless: rng.u8(..6) == 0,
        is_foreign: !is_fair && rng.u8(..8) == 0,
        children_exec: rng
            .bool()
            .then(|| (any_time(rng), names[rng.usize(..names.len())])),
        link_takes: any_time(rng) / 100 * rng.u32(..2),
        is_untagged: rng.u8(..3) == 0,
        ..Nature::default()
    }
}

impl Scenario {
    pub fn from_seed(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let is_calm = rng.u8(..4) == 0;
        let is_fair = is_calm || rng.bool();
        let mut kernel = Kernel::new(
            rng.u64(..),
            if is_calm || rng.u8(..4) > 0 {
                Proof::Kernel
            } else {
                Proof::Listing
            },
        );
        kernel.highest_pid = rng.u32(12..40);
        kernel.forks_left = if is_calm { 0 } else { rng.u32(..200) };
        kernel.failure_odds = if is_fair {
            0
        } else {
            [0, 1, 5, 50][rng.usize(..4)]
        };

        let trigger = any_time(rng);
        let timeouts = Timeouts {
            settle: any_time(rng) * rng.u32(..2),
            grace: any_time(rng) * rng.u32(..2),
            confirm_within: if is_fair { ms(1000) } else { any_time(rng) },
            timeout: None,
        };
        let ending = rng.u8(..7);
        let root = Nature {
            lifetime: if ending < 4 {
                Some(trigger)
            } else {
                rng.bool().then(|| any_time(rng))
            },
            hops: false,
            ..any_nature(rng, is_calm, is_fair)
        };
        let trigger = trigger + root.exit_takes;
        let mut family = vec![kernel.start_root(root)];
        for _ in 0..rng.u8(..8) {
            let parent = family[rng.usize(..family.len())];
            family.extend(kernel.spawn(parent.pid, any_nature(rng, is_calm, is_fair)));
        }
        for _ in 0..rng.u8(..3) {
            kernel.fork(family[rng.usize(..family.len())]);
        }
        for _ in 0..rng.u8(..4) {
            let busy = Nature {
                forks_every: Some(any_time(rng) / 10),
                reaps: true,
                ..any_nature(rng, false, true)
            };
            kernel.start_stranger(busy);
        }

        let stop_order = [StopOrder::Together, StopOrder::ParentsFirst][rng.usize(..2)];
        let unasked = StopSteps {
            order: stop_order,
            ..StopSteps::unasked(&timeouts)
        };
        let mut config = KeeperConfig {
            until_empty: rng.u8(..4) == 0,
            steps: Some(unasked),
            eof_wait: rng.bool().then(|| any_time(rng)),
            ..command(timeouts)
        };
        let steps = StopSteps {
            polite: rng.bool().then_some(Signal::Terminate),
            failure_is_crash: rng.bool(),
            ..unasked
        };
        let owner_dies = || hangs_up(LAUNCHER);
        match ending {
            0..3 => {}
            3 => kernel.schedule(
                any_time(rng),
                from_launcher(&Request::Forward(crate::model::CaughtSignal {
                    signal: Signal::Interrupt,
                    from_terminal: rng.bool(),
                    was_ignored: false,
                })),
            ),
            4 => config.timeouts.timeout = Some(trigger),
            5 => kernel.schedule(trigger, stop_request(steps, b"")),
            _ => kernel.schedule(trigger, owner_dies()),
        }
        // A run that outlasts its root needs something else to end it.
        let dies_too_at = (config.until_empty || rng.u8(..4) == 0).then(|| any_time(rng));
        if let Some(at) = dies_too_at {
            kernel.schedule(at, owner_dies());
        }
        let is_left_alone = ending < 3 && dies_too_at.is_none();
        let only_owner_dies_at = match ending {
            0..3 => dies_too_at,
            6 => Some(dies_too_at.map_or(trigger, |at| at.min(trigger))),
            _ => None,
        };
        let trigger = (dies_too_at.filter(|_| config.until_empty)).unwrap_or(trigger);
        Self {
            system: Simulated::new(kernel),
            config,
            only_owner_dies_at,
            trigger,
            is_left_alone,
            is_calm,
            is_fair,
        }
    }
}
