//! Fork and exec, each in the two steps that a keeper can tell apart.

use std::time::Duration;

use super::{Happening, Kernel, Life, Nature};
use crate::model::Identity;

/// How long a process has no command line while its exec loads the new program.
const LOADING_TAKES: Duration = Duration::from_micros(300);

impl Kernel {
    /// Takes a pid, which moves the birth mark. No list shows the child until it is linked.
    pub(super) fn begin_fork(&mut self, parent: Identity) {
        let link_takes = self.processes[&parent.pid].nature.link_takes;
        match self.pid_for_child_of(parent) {
            Some(child) if link_takes.is_zero() => self.finish_fork(parent, child),
            Some(child) => self.schedule(link_takes, Happening::FinishFork { parent, child }),
            None => self.plan_next_fork(parent),
        }
    }

    /// A fork is abandoned if its caller has been killed or suspended meanwhile.
    pub(super) fn finish_fork(&mut self, parent: Identity, child: Identity) {
        self.unlinked.remove(&child.pid);
        if self.can_run(parent) {
            self.link_copy(parent, child);
            if self.processes[&parent.pid].nature.hops {
                self.die(parent);
            } else {
                self.plan_next_fork(parent);
            }
        }
    }

    /// Both steps of a fork at once.
    pub fn fork(&mut self, parent: Identity) -> Option<Identity> {
        let child = self.pid_for_child_of(parent)?;
        self.link_copy(parent, child);
        Some(child)
    }

    fn pid_for_child_of(&mut self, parent: Identity) -> Option<Identity> {
        if self.forks_left == 0 || self.processes[&parent.pid].is_blocked {
            return None;
        }
        self.forks_left -= 1;
        self.take_pid()
    }

    fn plan_next_fork(&mut self, parent: Identity) {
        let interval = self.processes[&parent.pid].nature.forks_every;
        if let Some(interval) = interval.filter(|_| self.forks_left > 0) {
            self.schedule(interval, Happening::Fork(parent));
        }
    }

    fn link_copy(&mut self, parent: Identity, child: Identity) {
        let mut nature = self.processes[&parent.pid].nature.clone();
        if let Some(time) = nature.awaits_exec.take() {
            self.processes
                .entry(parent.pid)
                .and_modify(|parent| parent.is_blocked = true);
            self.schedule(time, Happening::Unblock { child, parent });
        }
        let exec = nature.children_exec.take();
        if let Some((time, _)) = exec {
            nature = Nature {
                forks_every: None,
                ..nature
            };
            self.schedule(time, Happening::Exec(child));
        }
        let process = self.link(child, parent.pid, nature);
        process.has_run_exec = false;
        process.next_argv = exec.map(|(_, argv)| argv);
        self.histories.entry(child).and_modify(|history| {
            history.program = exec.map_or(history.program, |(_, argv)| argv);
            history.runs_exec = exec.is_some();
        });
    }

    /// The first call takes the old command line away, and the second brings the new one.
    pub(super) fn exec(&mut self, id: Identity) {
        let process = self.processes.get_mut(&id.pid);
        let Some(process) = process.filter(|it| it.id == id && it.life == Life::Alive) else {
            return;
        };
        if process.is_suspended {
            self.schedule(Duration::from_millis(3), Happening::Exec(id));
        } else if !process.has_run_exec {
            (process.has_run_exec, process.nature.argv) = (true, "");
            self.schedule(LOADING_TAKES, Happening::Exec(id));
        } else if let Some(argv) = process.next_argv.take() {
            process.nature.argv = argv;
        }
    }
}
