//! The stop machine on a virtual clock.

mod filters;
mod limits;
mod parents_first;
mod settle;
mod steps;
mod until_empty;
mod verdicts;

use super::*;
use crate::model::{Class, Ending, Entry, Fate, Freezing, Input, Judgement, Proof};
use crate::model::{Signal, Timeouts, Wait};

const SUCCESS: Event = Event::RootExited(RootExit::Success);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn id(pid: u32) -> Identity {
    Identity {
        pid,
        start: 1,
        serial: 0,
    }
}

fn member(pid: u32, class: Class) -> Entry {
    Entry {
        id: id(pid),
        parent: None,
        alive: true,
        age: ms(1000),
        class,
        settle: None,
        is_starting: false,
        input: Input::Other,
        freezing: Freezing::No,
    }
}

fn suspect(pid: u32) -> Entry {
    member(pid, Class::Suspect)
}

fn zombie(pid: u32) -> Entry {
    Entry {
        alive: false,
        ..suspect(pid)
    }
}

fn plan() -> Plan {
    let timeouts = Timeouts {
        settle: ms(500),
        grace: ms(2000),
        confirm_within: ms(5000),
        timeout: None,
    };
    Plan::new(timeouts, Proof::Kernel)
}

fn asked() -> StopSteps {
    StopSteps {
        failure_is_crash: true,
        ..StopSteps::unasked(&plan().timeouts)
    }
}

fn stop(steps: StopSteps) -> Event {
    Event::Stop(EndedBy::Stop, steps)
}

/// Answers every listing with `view`, and logs the other actions with their times.
struct Rig {
    machine: StopMachine,
    now: Duration,
    view: View,
    /// Whether the system can deliver the polite signal.
    is_supported: bool,
    /// The pids of members yet to be born. One is added to `view` before each listing.
    newcomers: std::ops::Range<u32>,
    events: u32,
    log: Vec<(Duration, Action)>,
}

impl Rig {
    fn new(plan: Plan, entries: &[Entry]) -> Self {
        let view = View {
            entries: entries.to_vec(),
            complete: true,
            ..View::default()
        };
        Self {
            machine: StopMachine::new(plan, ms(0)),
            now: ms(0),
            view,
            is_supported: true,
            newcomers: 0..0,
            events: 0,
            log: Vec::new(),
        }
    }

    fn after_exit(entries: &[Entry]) -> Self {
        let mut rig = Self::new(plan(), entries);
        rig.feed(SUCCESS);
        rig
    }

    fn feed(&mut self, event: Event) -> &mut Self {
        self.events += 1;
        assert!(self.events < 2000, "the machine spins");
        for action in self.machine.step(event, self.now) {
            let action = match action {
                Action::KillAll(members) => Action::Signal(members, vec![Signal::Kill]),
                other => other,
            };
            if action == Action::List {
                (self.view.entries).extend(self.newcomers.next().map(suspect));
                self.feed(Event::Listed(self.view.clone()));
                continue;
            }
            let sends = matches!(action, Action::Signal(..));
            self.log.push((self.now, action));
            if sends {
                let is_supported = self.is_supported;
                self.feed(Event::Signalled { is_supported });
            }
        }
        self
    }

    fn show(&mut self, entries: &[Entry]) -> &mut Self {
        self.view.entries = entries.to_vec();
        self
    }

    fn until(&mut self, millis: u64) -> &mut Self {
        while let Some(deadline) = self.machine.deadline().filter(|&at| at <= ms(millis)) {
            self.now = self.now.max(deadline);
            self.feed(Event::Tick);
        }
        self.now = ms(millis);
        self
    }

    fn first(&self, wanted: &Action) -> Option<u128> {
        self.log
            .iter()
            .find(|(_, action)| action == wanted)
            .map(|(at, _)| at.as_millis())
    }

    /// When the pid was first sent the signal.
    fn sent(&self, pid: u32, signal: Signal) -> Option<u128> {
        let sends = |action: &Action| matches!(action, Action::Signal(to, signals) if to.contains(&id(pid)) && signals.contains(&signal));
        self.log
            .iter()
            .find(|(_, action)| sends(action))
            .map(|(at, _)| at.as_millis())
    }

    fn recorded(&self) -> Vec<(u32, Judgement)> {
        let records = self.log.iter().filter_map(|(_, action)| match action {
            Action::Record(members) => Some(members),
            _ => None,
        });
        records
            .flatten()
            .map(|(id, judgement)| (id.pid, *judgement))
            .collect()
    }

    fn summary(&self) -> Option<&Summary> {
        self.log.iter().find_map(|(_, action)| match action {
            Action::Finish(summary) => Some(summary),
            _ => None,
        })
    }

    fn confirmed(&mut self) -> Summary {
        self.feed(Event::Empty).summary().unwrap().clone()
    }
}
