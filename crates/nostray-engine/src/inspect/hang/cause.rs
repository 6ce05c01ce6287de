//! Picks the likely cause of a hang. It follows the waits from the command down, so that a daemon
//! that nobody waits for is not blamed.

use std::collections::{HashMap, HashSet};

use super::{Evidence, WaitingFor};
use crate::model::State;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// The process to look at first.
    pub pid: u32,
    /// Its wait, or with `is_holder` the wait of `waiter`.
    pub state: WaitingFor,
    /// It holds open the pipe that `waiter` reads, though `waiter` is not above it in the tree.
    pub is_holder: bool,
    /// A process that is known to wait for it.
    pub waiter: Option<u32>,
}

struct Graph<'a> {
    evidence: &'a [Evidence],
    states: &'a [Vec<WaitingFor>],
    places: HashMap<u32, usize>,
    children: HashMap<u32, Vec<usize>>,
}

/// `states` has an entry for each of `evidence`. The search starts from the pids in `start`.
pub fn likeliest(
    evidence: &[Evidence],
    states: &[Vec<WaitingFor>],
    start: &[u32],
) -> Option<Cause> {
    let graph = Graph::new(evidence, states);
    let near = graph.reached_from(start, |_| true);
    // A process that sleeps or talks to a server may have children that it does not wait for.
    let awaited = graph.reached_from(start, |state| {
        use WaitingFor::*;
        matches!(state, Events | Signal | Something | Unknown | Input { .. })
    });
    let last = Vec::from_iter(awaited.iter().copied().filter(|&it| graph.is_last(it)));
    let find = |places: &[usize], is_wanted: &dyn Fn(usize, &WaitingFor) -> bool| {
        places.iter().find_map(|&place| {
            let state = states[place].iter().find(|state| is_wanted(place, state))?;
            Some(graph.cause(place, state))
        })
    };
    let held_pipe = |is_uncertain| {
        near.iter()
            .find_map(|&it| graph.held_pipe(it, is_uncertain))
    };
    let is_open_input = |place, state: &WaitingFor, is_waiting: fn(&WaitingFor) -> bool| {
        matches!(state, WaitingFor::Input { descriptor: 0, is_uncertain: false, writers }
            if writers.iter().any(|&writer| graph.waits_for(writer, place, is_waiting)))
    };
    let is_exit = |state: &WaitingFor| matches!(state, WaitingFor::Child { .. });
    let is_pipe = |state: &WaitingFor| matches!(state, WaitingFor::Input { .. });
    let is_listening = |place: usize| evidence[place].has_ports;

    None.or_else(|| find(&near, &|_, it| matches!(it, WaitingFor::Lock { .. })))
        .or_else(|| find(&near, &|_, it| *it == WaitingFor::Continuation))
        .or_else(|| find(&near, &|_, it| matches!(it, WaitingFor::Cpu { .. })))
        // In a pipeline every writer is blocked, and the last one is nearest to the cause.
        .or_else(|| find(&near, &|place, it| graph.is_last_full_pipe(place, it)))
        .or_else(|| find(&last, &|_, it| *it == WaitingFor::Terminal))
        .or_else(|| held_pipe(false))
        .or_else(|| find(&near, &|place, it| is_open_input(place, it, is_exit)))
        .or_else(|| find(&near, &|_, it| *it == WaitingFor::Kernel))
        .or_else(|| find(&last, &|place, _| is_listening(place)))
        .or_else(|| held_pipe(true))
        // An idle helper such as esbuild reads its input too, so a port says more than that.
        .or_else(|| {
            let is_server = |place| is_listening(place) && graph.has_only_readers_below(place);
            find(&awaited, &|place, it| {
                is_server(place) && *it == WaitingFor::Events
            })
        })
        .or_else(|| find(&near, &|place, it| is_open_input(place, it, is_pipe)))
        .or_else(|| find(&awaited, &|_, it| matches!(it, WaitingFor::Work { .. })))
        .or_else(|| find(&last, &|_, it| *it < WaitingFor::Something))
}

impl<'a> Graph<'a> {
    fn new(evidence: &'a [Evidence], states: &'a [Vec<WaitingFor>]) -> Self {
        let (mut places, mut children) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (place, seen) in evidence.iter().enumerate() {
            places.insert(seen.pid, place);
            let is_child = !seen.is_orphan && seen.state != State::Zombie;
            if let Some(parent) = seen.parent.filter(|_| is_child) {
                children.entry(parent).or_default().push(place);
            }
        }
        Self {
            evidence,
            states,
            places,
            children,
        }
    }

    fn children_of(&self, place: usize) -> &[usize] {
        (self.children.get(&self.evidence[place].pid)).map_or(&[], Vec::as_slice)
    }

    fn places_of(&self, pids: &'a [u32]) -> impl Iterator<Item = usize> {
        pids.iter().filter_map(|pid| self.places.get(pid).copied())
    }

    /// The processes that those in `start` wait for, the nearest first. A process that is not known
    /// to wait for certain children is taken to wait for all, if `may_wait` says so of its state.
    fn reached_from(&self, start: &[u32], may_wait: fn(&WaitingFor) -> bool) -> Vec<usize> {
        let first = start.iter().filter_map(|pid| self.places.get(pid));
        let mut reached = Vec::from_iter(first.copied());
        let mut listed: HashSet<usize> = reached.iter().copied().collect();
        let mut next = 0;
        while let Some(&place) = reached.get(next) {
            next += 1;
            let states = &self.states[place];
            let named = states.iter().flat_map(|state| self.places_of(state.pids()));
            let named = named.filter(|&other| !self.is_detached(other, place));
            let is_exact = matches!(states[0], WaitingFor::Child { .. }) || !may_wait(&states[0]);
            let unnamed = self.children_of(place).iter().filter(|_| !is_exact);
            let all = named.chain(unnamed.copied());
            reached.extend(all.filter(|&other| listed.insert(other)));
        }
        reached
    }

    /// The nearest orphan or outsider at or above a process.
    fn family_of(&self, mut place: usize) -> Option<usize> {
        loop {
            let seen = &self.evidence[place];
            if seen.is_orphan || seen.is_outside {
                return Some(place);
            }
            place = *self.places.get(&seen.parent?)?;
        }
    }

    /// Whether `place` belongs to an orphan or an outsider, and `from` does not belong to that one.
    fn is_detached(&self, place: usize, from: usize) -> bool {
        (self.family_of(place)).is_some_and(|family| self.family_of(from) != Some(family))
    }

    /// Whether a process waits for none of its children, nor for the output of a sibling.
    fn is_last(&self, place: usize) -> bool {
        let is_sibling = |other: usize| self.evidence[other].parent == self.evidence[place].parent;
        let is_inside = |other: usize| !self.is_detached(other, place);
        match &self.states[place][0] {
            WaitingFor::Timer | WaitingFor::Socket | WaitingFor::Thread => true,
            WaitingFor::Child { .. } | WaitingFor::Reaping => false,
            WaitingFor::Input { writers, .. }
                if (self.places_of(writers)).any(|it| is_sibling(it) && is_inside(it)) =>
            {
                false
            }
            _ => self.children_of(place).is_empty(),
        }
    }

    fn is_last_full_pipe(&self, place: usize, state: &'_ WaitingFor) -> bool {
        let is_full = |state: &WaitingFor| matches!(state, WaitingFor::FullPipe { .. });
        let passes_it_on = |reader: &u32| {
            let reader = self.places.get(reader).copied();
            reader.is_some_and(|reader| {
                let next = &self.states[reader][0];
                is_full(next) && !next.pids().contains(&self.evidence[place].pid)
            })
        };
        is_full(state) && !state.pids().iter().any(passes_it_on)
    }

    fn has_only_readers_below(&self, place: usize) -> bool {
        (self.children_of(place).iter()).all(|&child| {
            matches!(
                self.states[child][0],
                WaitingFor::Input { descriptor: 0, .. }
            )
        })
    }

    /// Whether the process with the pid `waiter` has such a wait for `place` or for its ancestor.
    fn waits_for(&self, waiter: u32, place: usize, is_wanted: fn(&WaitingFor) -> bool) -> bool {
        let above = |&place: &usize| self.places.get(&self.evidence[place].parent?).copied();
        let states = self.places.get(&waiter).map(|&waiter| &self.states[waiter]);
        let mut waits = states
            .into_iter()
            .flatten()
            .filter(|state| is_wanted(state));
        waits.any(|state| {
            std::iter::successors(Some(place), above)
                .any(|it| state.pids().contains(&self.evidence[it].pid))
        })
    }

    /// A pipe that `reader` reads, whose writers are all orphans or outside the tree. The standard
    /// input does not count, since whoever started the command may hold that.
    fn held_pipe(&self, reader: usize, uncertain: bool) -> Option<Cause> {
        self.states[reader].iter().find_map(|state| {
            let WaitingFor::Input {
                is_uncertain,
                descriptor,
                writers,
            } = state
            else {
                return None;
            };
            let holder = self.places_of(writers).next()?;
            let is_stray = |it: usize| self.is_detached(it, reader) && !self.evidence[it].is_keeper;
            let is_held = *is_uncertain == uncertain
                && (*descriptor != 0 || !self.evidence[holder].is_outside)
                && self.places_of(writers).all(is_stray);
            is_held.then(|| Cause {
                pid: self.evidence[holder].pid,
                state: state.clone(),
                is_holder: true,
                waiter: Some(self.evidence[reader].pid),
            })
        })
    }

    fn cause(&self, place: usize, state: &WaitingFor) -> Cause {
        let is_certain = |state: &WaitingFor| {
            use WaitingFor::*;
            matches!(
                state,
                Child { .. }
                    | Input {
                        is_uncertain: false,
                        descriptor: 1..,
                        ..
                    }
            )
        };
        let is_waiting = |&waiter: &u32| {
            waiter != self.evidence[place].pid && self.waits_for(waiter, place, is_certain)
        };
        let candidates = state.pids().iter().copied();
        Cause {
            pid: self.evidence[place].pid,
            state: state.clone(),
            is_holder: false,
            waiter: (candidates.chain(self.evidence[place].parent)).find(is_waiting),
        }
    }
}
