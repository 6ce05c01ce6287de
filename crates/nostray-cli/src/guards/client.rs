//! Asks a running guard, through the control protocol.

use std::io::{self, BufRead, BufReader, Write};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use nostray::Process;
use nostray_engine::model::{PortState, Readiness};
use nostray_engine::os::{self, PeerStream};
use nostray_engine::protocol::control::Request;
use nostray_engine::protocol::encode_request;
use nostray_engine::runtime::ReadyCheck;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::folder::StateFolder;
use super::log::Log;
use super::record::{Record, State};
use crate::report::{ProcessEntry, Report};

/// A keeper answers at once, unless somebody has suspended it.
const PATIENCE: Duration = Duration::from_secs(5);

/// How many guards are asked at a time. Each takes a thread and a descriptor.
const MOST_AT_ONCE: usize = 64;

pub struct Client(BufReader<PeerStream>);

impl Client {
    /// Returns only a client whose keeper has answered.
    pub fn connect(record: &Record) -> io::Result<Self> {
        let record = record.clone();
        within(PATIENCE, move || Self::dial(&once_listening(record)?))
    }

    fn dial(record: &Record) -> io::Result<Self> {
        let (Some(keeper), Some(address)) = (record.keeper, &record.address) else {
            return Err(io::Error::other("it has no socket"));
        };
        let (stream, peer) = os::dial(address, &line_of(&Request::Status))?;
        // Anybody can take the address of a keeper that has gone. A keeper that still runs after
        // the connection was made had its pid then, so it is the peer that the kernel names.
        if !(peer.is_same_user && peer.pid == Some(keeper.pid()) && keeper.is_running()) {
            return Err(io::Error::other("another process has its socket"));
        }
        let mut client = Self(BufReader::new(stream));
        client.read_answer::<String>("state")?;
        Ok(client)
    }

    /// Waits for the answer, and returns one of its keys.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request, key: &str) -> io::Result<T> {
        self.0.get_mut().write_all(&line_of(request))?;
        self.read_answer(key)
    }

    fn read_answer<T: DeserializeOwned>(&mut self, key: &str) -> io::Result<T> {
        let mut line = Vec::new();
        if self.0.read_until(b'\n', &mut line)? == 0 {
            return Err(io::Error::other("it closed the connection"));
        }
        let answer: Value = serde_json::from_slice(&line)?;
        match answer["error"].as_str() {
            Some(cause) => Err(io::Error::other(cause.to_owned())),
            None => Ok(T::deserialize(&answer[key])?),
        }
    }

    pub fn processes(record: &Record) -> io::Result<Vec<ProcessEntry>> {
        let mut client = Self::connect(record)?;
        within(PATIENCE, move || {
            client.ask(&Request::Processes, "processes")
        })
    }

    /// A guard that runs but does not answer is waited for, like a port that nobody listens on.
    pub fn look_at_port(record: &Record, check: &ReadyCheck) -> io::Result<Readiness> {
        let request = check.request()?;
        let answer = Self::connect(record)
            .and_then(|mut client| within(PATIENCE, move || client.ask(&request, "readiness")));
        Ok(answer.unwrap_or_else(|error| match record.state() {
            State::Running => Readiness {
                state: PortState::Waiting,
                message: format!("its guard cannot be asked: {error}"),
            },
            _ => Readiness::ended(check.port),
        }))
    }

    /// The [`processes`](Self::processes) of each guard, so that guards that do not answer are
    /// waited for together.
    pub fn processes_of_each(records: &[Record]) -> Vec<io::Result<Vec<ProcessEntry>>> {
        let ask_together = |records: &[Record]| {
            thread::scope(|scope| {
                let ask =
                    |it| thread::Builder::new().spawn_scoped(scope, move || Self::processes(it));
                let asked = Vec::from_iter(records.iter().map(ask));
                Vec::from_iter(
                    asked
                        .into_iter()
                        .map(|it| it?.join().unwrap_or(Err(silent()))),
                )
            })
        };
        records
            .chunks(MOST_AT_ONCE)
            .flat_map(ask_together)
            .collect()
    }

    /// The guard's processes with their identities, which are safe to signal.
    ///
    /// An answer has only pids, and a pid may go to a stranger at any time. So the guard is asked
    /// twice. A process that had the pid before the second answer, and runs after it, is the one
    /// that the answer meant.
    pub fn members(record: &Record) -> io::Result<Vec<(Process, ProcessEntry)>> {
        let first = Self::processes(record)?.into_iter();
        let known = Vec::from_iter(first.filter_map(|entry| Process::of(entry.pid).ok()));
        let identify = |entry: ProcessEntry| {
            let process = known.iter().find(|process| process.pid() == entry.pid)?;
            process.is_running().then_some((*process, entry))
        };
        let second = Self::processes(record)?.into_iter();
        Ok(second.filter_map(identify).collect())
    }

    /// Sends a `stop` or a `wait`. It returns when the guard has also written its own reports and
    /// exited, unless that takes long.
    pub fn report_after(mut self, request: &Request, record: &Record) -> io::Result<Report> {
        let report = self.ask(request, "report");
        // The keeper stays for as long as a client is connected.
        drop(self);
        for process in record.keeper.iter().chain([&record.guard]) {
            process.wait_gone(PATIENCE);
        }
        record
            .logger
            .inspect(|it| _ = it.wait_gone(Log::LAST_WRITES));
        report
    }
}

fn line_of(request: &Request) -> Vec<u8> {
    [encode_request(1, request), b"\n".to_vec()].concat()
}

/// A named guard writes its record before it starts its keeper, and adds the address later.
fn once_listening(mut record: Record) -> io::Result<Record> {
    let (folder, began) = (StateFolder::find()?, Instant::now());
    while record.keeper.is_none() && record.state() == State::Running && began.elapsed() < PATIENCE
    {
        thread::sleep(Duration::from_millis(5));
        record = folder.load(&record.id).ok_or_else(silent)?;
    }
    Ok(record)
}

/// A thread is the one way to limit a wait on both sockets and Windows's pipes. One that is stuck
/// ends with the process.
fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work()))?;
    receiver.recv_timeout(limit).map_err(|_| silent())?
}

fn silent() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "no answer came")
}
