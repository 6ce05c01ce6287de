//! The root of a run with servers: it starts them, runs the command, stops them, and exits as the
//! command did.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nostray::{Process, Signal};
use nostray_engine::model::identity_of;
use nostray_engine::os::{self, SignalForwarder};
use nostray_engine::runtime::{Exit, ReadyCheck};

use super::super::ready::not_ready;
use super::server::Server;
use super::{PLAN_VARIABLE, Plan};
use crate::status::Failure;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn supervise(command: &[OsString]) -> Result<Exit, Failure> {
    let plan = std::env::var(PLAN_VARIABLE).unwrap_or_default();
    let plan: Plan = serde_json::from_str(&plan)
        .map_err(|_| Failure::new("only `nostray run --with` gives --as-supervisor"))?;
    let mut supervisor = Supervisor {
        signals: SignalForwarder::for_supervisor()?,
        interrupt: None,
        servers: Vec::new(),
        command: None,
    };
    let exit = supervisor.run(&plan, command);
    // A later server may need an earlier one until it has gone.
    supervisor.servers.iter_mut().rev().for_each(Server::stop);
    exit
}

struct Supervisor {
    signals: SignalForwarder,
    /// The run is being ended. The servers may have had the same signal, so their end is no news.
    interrupt: Option<Signal>,
    servers: Vec<Server>,
    command: Option<Process>,
}

impl Supervisor {
    fn run(&mut self, plan: &Plan, command: &[OsString]) -> Result<Exit, Failure> {
        for spec in &plan.servers {
            self.servers.push(Server::start(spec, plan)?);
            for check in &spec.checks {
                self.await_newest(check)?;
            }
            self.take_signals(Duration::ZERO);
            if let Some(signal) = self.interrupt {
                return Ok(Exit::Code(128 + os::signal_number(signal)));
            }
        }
        let (program, args) = (command.split_first()).ok_or_else(|| Failure::new("no command"))?;
        let spawned = (Command::new(program).args(args).env_remove(PLAN_VARIABLE)).spawn();
        let mut child = spawned.map_err(|error| Failure::to_run(program, &error))?;
        self.command = Process::of(child.id()).ok();
        loop {
            // The servers are looked at second, so that the death that made the command fail is seen.
            let status = child.try_wait()?;
            if let Some(index) = self.dead_server() {
                self.end_command(&mut child, plan.grace)?;
                return Err(self.servers[index].ended_early());
            } else if let Some(status) = status {
                return Ok(Exit::Like(status));
            }
            self.take_signals(POLL_INTERVAL);
        }
    }

    /// It also returns if the run is interrupted.
    fn await_newest(&mut self, check: &ReadyCheck) -> Result<(), Failure> {
        let newest = self.servers.len() - 1;
        let waited = check.wait(|| {
            self.take_signals(Duration::ZERO);
            match self.dead_server().is_some() || self.interrupt.is_some() {
                true => Err(io::Error::from(ErrorKind::Interrupted)),
                false => self.servers[newest].tree.handle().look_at_port(check),
            }
        });
        match (waited, self.dead_server()) {
            (_, Some(index)) => Err(self.servers[index].ended_early()),
            (Err(cause), None) if self.interrupt.is_none() => {
                let server = &mut self.servers[newest];
                let failure = not_ready(&server.title, check, &cause, server.ports());
                server.stop_and_show_output();
                Err(failure)
            }
            _ => Ok(()),
        }
    }

    fn dead_server(&mut self) -> Option<usize> {
        let index = (self.servers.iter()).position(|it| !it.tree.root().is_running())?;
        // A signal that goes to many processes may reach a server a moment before this one.
        let began = Instant::now();
        while self.interrupt.is_none() && began.elapsed() < POLL_INTERVAL {
            self.take_signals(POLL_INTERVAL);
        }
        self.interrupt.is_none().then_some(index)
    }

    /// Passes signals on to the command, apart from those that the terminal has given it too.
    fn take_signals(&mut self, mut wait: Duration) {
        use Signal::{Hangup, Interrupt, Quit, Terminate};
        while let Some(caught) = self.signals.wait_for_signal(std::mem::take(&mut wait)) {
            if matches!(caught.signal, Hangup | Interrupt | Quit | Terminate) {
                self.interrupt = Some(caught.signal);
            }
            if !caught.from_terminal {
                self.signal_command(caught.signal);
            }
        }
    }

    fn signal_command(&self, signal: Signal) -> bool {
        (self.command).is_some_and(|command| os::signal(identity_of(command), signal).is_ok())
    }

    /// The guard stops the command's descendants, once this process has exited.
    fn end_command(&self, child: &mut Child, grace: Duration) -> io::Result<()> {
        if self.signal_command(Signal::Terminate) {
            self.command.inspect(|it| _ = it.wait_gone(grace));
        }
        child.kill()
    }
}
