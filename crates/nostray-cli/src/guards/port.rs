//! Who listens on a port, and under which guard.

use std::io;

use nostray::Process;
use nostray_engine::inspect::ancestors;
use nostray_engine::model::{Listeners, Transport};
use nostray_engine::os;

use super::client::Client;
use super::record::Record;
use crate::status::Failure;

pub struct PortUse {
    pub port: u16,
    pub transport: Transport,
    /// A worker that shares the socket of a listener above it is left out.
    pub listeners: Vec<Listener>,
    /// Somebody else listens too, who cannot be seen.
    pub has_hidden: bool,
}

pub struct Listener {
    pub process: Process,
    /// The innermost guard that it is under.
    pub guard: Option<Record>,
    pub test: Option<String>,
}

impl PortUse {
    /// `guards` are the running ones, the oldest first.
    pub fn find(port: u16, guards: &[Record]) -> Result<Self, Failure> {
        // A UDP socket with the number of a TCP server's port has nothing to do with that server.
        for transport in [Transport::Tcp, Transport::Udp] {
            let (holders, has_hidden) = holders(port, transport)
                .map_err(|error| Failure::new(format!("cannot look at port {port}: {error}")))?;
            let is_top = |it: &&Process| !ancestors(**it).iter().any(|it| holders.contains(it));
            let tops = holders.iter().filter(is_top);
            let listeners = Vec::from_iter(tops.map(|&top| Listener::place(top, guards)));
            if !listeners.is_empty() {
                return Ok(Self {
                    port,
                    transport,
                    listeners,
                    has_hidden,
                });
            } else if has_hidden {
                return Err(Failure::new(format!(
                    "port {port} is held by a process that is hidden from you, \
                     such as one of another user or of another container"
                )));
            }
        }
        Err(Failure::new(format!("nothing listens on port {port}")))
    }

    /// The guard of the listeners, if they all have the same.
    pub fn guard(&self) -> Option<&Record> {
        let mut guards = self.listeners.iter().map(|it| it.guard.as_ref());
        let first = guards.next()??;
        (guards.all(|other| other.is_some_and(|other| other.id == first.id))).then_some(first)
    }

    /// Looks again. A failed query counts as a listener.
    pub fn is_free(&self) -> bool {
        os::listeners(self.port, self.transport)
            .is_ok_and(|it| it.pids.is_empty() && !it.has_hidden)
    }
}

/// The processes that hold the port's sockets, and whether there are hidden ones too.
fn holders(port: u16, transport: Transport) -> io::Result<(Vec<Process>, bool)> {
    let Listeners {
        pids,
        mut has_hidden,
    } = os::listeners(port, transport)?;
    let mut holders = Vec::new();
    for pid in pids.into_iter().filter(|&pid| pid != std::process::id()) {
        // The pid may have gone to a stranger since the search, so the port is read once more.
        match Process::of(pid).and_then(|process| Ok((process, process.describe()?))) {
            Ok((process, about)) if about.ports.contains(&port) => holders.push(process),
            Err(error) if error.kind() != io::ErrorKind::NotFound => has_hidden = true,
            _ => {}
        }
    }
    Ok((holders, has_hidden))
}

impl Listener {
    fn place(process: Process, guards: &[Record]) -> Self {
        let guard_of = |above| guards.iter().find(|it| it.keeper == Some(above));
        let above = ancestors(process).into_iter().find_map(guard_of);
        // Only on Linux does an orphan stay below its keeper. Elsewhere the guards have to be asked.
        let asked = above.map_or(guards, std::slice::from_ref);
        let answers = asked.iter().zip(Client::processes_of_each(asked));
        // A guard inside another is the younger of the two.
        let found = answers.rev().find_map(|(guard, members)| {
            let entry = members
                .ok()?
                .into_iter()
                .find(|it| it.pid == process.pid())?;
            Some((guard, entry.test))
        });
        let (guard, test) = found.unzip();
        Self {
            process,
            guard: guard.or(above).cloned(),
            test: test.flatten().or_else(|| process.describe().ok()?.test),
        }
    }
}
