//! The library's side of one tree. A `Tree` and its handles, blocking or async, share one of these.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use super::launcher::{self, Inbox, UNAWAITED};
use super::{ENTRY, ReadyCheck, stop_after_keeper_death};
use crate::model::{EndedBy, Outcome, Patterns, Process, Readiness, Signal, StopSteps};
use crate::os::{self, Channel, KEEPER_CHECK_INTERVAL, KeeperConnection, StreamSource, lock};
use crate::protocol::control::{self, Request, SignalName};
use crate::protocol::encode;
use crate::protocol::launcher::{Answer, Event, Launch};

/// How much longer than the confirmation a drop waits, before it takes the keeper to be stuck.
const KEEPER_SLACK: Duration = Duration::from_secs(10);

/// Any thread may read the connection, and so take an answer out of it just before the thread that
/// asked goes to sleep. That thread therefore looks for its answer at this interval too.
const ANSWER_CHECK_INTERVAL: Duration = Duration::from_millis(10);

pub struct OwnedTree {
    pub connection: KeeperConnection,
    pub root: Process,
    keeper: Option<Process>,
    patterns: Patterns,
    confirm_within: Duration,
    /// The id of the last request. It is locked while a request is sent.
    last_id: Mutex<u64>,
    state: Mutex<State>,
    end: OnceLock<End>,
}

struct State {
    inbox: Inbox,
    is_keeper_reaped: bool,
    is_awaited: bool,
    /// When the keeper was last sent SIGCONT.
    continued_at: Instant,
    /// The members to kill if the keeper is killed.
    known: Vec<Process>,
}

#[derive(Clone)]
pub enum End {
    Finished(Outcome),
    Detached,
}

impl End {
    pub fn into_outcome(self) -> io::Result<Outcome> {
        match self {
            Self::Finished(outcome) => Ok(outcome),
            Self::Detached => Err(io::Error::other("the tree was detached")),
        }
    }

    /// A tree that had ended by itself has nothing to lose by a detach.
    pub fn into_detached(self, root: Process) -> io::Result<Process> {
        match self {
            Self::Finished(outcome)
                if outcome.ended_by != EndedBy::Exit || !outcome.processes.is_empty() =>
            {
                Err(io::Error::other(
                    "the tree was stopped before it could be detached",
                ))
            }
            _ => Ok(root),
        }
    }
}

impl OwnedTree {
    pub fn launch(launch: &Launch, streams: [StreamSource; 3]) -> io::Result<Arc<Self>> {
        let (connection, mut inbox) = start_keeper(launch, streams)?;
        let unsupported = |cause: String| io::Error::new(io::ErrorKind::Unsupported, cause);
        let started = match (!inbox.events.is_empty()).then(|| inbox.events.remove(0)) {
            Some(Event::Started(started)) => Ok((started.root, started.keeper)),
            Some(Event::CommandFailed(cause)) => Err(cause.into()),
            Some(Event::GuardFailed(cause)) => Err(unsupported(format!(
                "cannot guard the tree: {}",
                io::Error::from(cause)
            ))),
            _ => Err(unsupported(format!(
                "the keeper did not answer: it was killed, or is not nostray {}",
                env!("CARGO_PKG_VERSION")
            ))),
        };
        let (root, keeper) = started.inspect_err(|_| connection.reap(None))?;
        Ok(Arc::new(Self {
            connection,
            root,
            keeper: keeper.filter(|keeper| keeper.pid() != std::process::id()),
            patterns: launch.patterns.clone(),
            confirm_within: launch.timeouts.confirm_within,
            last_id: Mutex::new(UNAWAITED),
            state: Mutex::new(State {
                inbox,
                is_keeper_reaped: false,
                is_awaited: false,
                continued_at: Instant::now(),
                known: Vec::new(),
            }),
            end: OnceLock::new(),
        }))
    }

    fn send(&self, request: &Request, input: Option<Channel>) {
        let _turn = lock(&self.last_id);
        launcher::send(&self.connection, UNAWAITED, request, input);
    }

    /// `None` if the keeper ended before the request reached it.
    fn ask(&self, request: &Request, input: Option<Channel>) -> io::Result<Option<Answer>> {
        let mut last_id = lock(&self.last_id);
        *last_id += 1;
        let id = *last_id;
        launcher::send(&self.connection, id, request, input);
        drop(last_id);
        loop {
            let mut state = self.receive();
            let answer = state
                .inbox
                .answers
                .extract_if(.., |answer| answer.id == id)
                .next();
            match answer {
                Some(Answer {
                    failure: Some(failure),
                    ..
                }) => return Err(failure.into()),
                None if !state.inbox.has_ended => drop(state),
                answer => return Ok(answer),
            }
            self.connection.wait_readable(Some(ANSWER_CHECK_INTERVAL))?;
        }
    }

    pub fn members(&self) -> io::Result<Vec<Process>> {
        if let Some(Answer { members, .. }) = self.ask(&Request::Processes, None)? {
            lock(&self.state).known.clone_from(&members);
            return Ok(members);
        }
        let left = self
            .wait()?
            .processes
            .into_iter()
            .map(|member| member.process);
        Ok(left.filter(Process::is_running).collect())
    }

    pub fn look_at_port(&self, check: &ReadyCheck) -> io::Result<Readiness> {
        let answer = self.ask(&check.request()?, None)?;
        let readiness = answer.and_then(|answer| answer.readiness);
        Ok(readiness.unwrap_or_else(|| Readiness::ended(check.port)))
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        let signal = SignalName::Name(signal.name());
        match self.ask(&Request::Signal { signal }, None)? {
            Some(_) => Ok(()),
            None => self.wait().map(drop),
        }
    }

    /// From now on the root's exit ends the tree.
    pub fn begin_wait(&self) {
        if !std::mem::replace(&mut lock(&self.state).is_awaited, true) {
            self.send(&Request::Wait, None);
        }
    }

    /// Returns at once, unless the stop lacks the kill. That one returns its outcome if it gives up.
    pub fn begin_stop(
        &self,
        mut steps: StopSteps,
        farewell: Vec<u8>,
        input: Option<Channel>,
    ) -> io::Result<Option<Outcome>> {
        if input.is_none() {
            (steps.farewell, steps.end_of_input) = (None, None);
        }
        let request = stop_request(steps, farewell);
        if steps.kill {
            self.send(&request, input);
            return Ok(None);
        }
        Ok(self.ask(&request, input)?.and_then(|answer| answer.outcome))
    }

    pub fn stop(
        &self,
        steps: StopSteps,
        farewell: Vec<u8>,
        input: Option<Channel>,
    ) -> io::Result<Outcome> {
        self.begin_stop(steps, farewell, input)?
            .map_or_else(|| self.wait(), Ok)
    }

    /// Begins a stop that ends in the kill. If it waits for the end of input, that is the caller's to bring about.
    pub fn begin_steps(&self, steps: StopSteps) {
        self.send(&stop_request(steps, Vec::new()), None);
    }

    pub fn immediate_stop(&self) -> StopSteps {
        StopSteps {
            polite: None,
            confirm_within: self.confirm_within,
            failure_is_crash: true,
            ..StopSteps::unasked(&crate::model::Timeouts::default())
        }
    }

    pub fn begin_detach(&self) {
        self.send(&Request::Detach, None);
    }

    /// Asks for the kill, unless the tree has ended. Returns whether there is anything to wait for.
    pub fn begin_drop(&self) -> bool {
        let is_over = self.end.get().is_some();
        if !is_over {
            self.begin_steps(self.immediate_stop());
        }
        !is_over
    }

    pub fn drop_ceiling(&self) -> Duration {
        self.confirm_within.saturating_add(KEEPER_SLACK)
    }

    /// Waits for the end of a tree that was dropped, within a bound.
    pub fn finish_drop(&self, ceiling: Duration) {
        if let (Ok(None), Some(keeper)) = (self.end_within(Some(ceiling)), self.keeper) {
            // It still knows the tree, so the members are noted before it goes.
            let listed = os::subtrees(&[keeper.0]).unwrap_or_default().processes;
            let members = listed.into_iter().skip(1).map(|seen| Process(seen.id));
            lock(&self.state).known.extend(members);
            let _ = os::signal(keeper.0, Signal::Kill);
            let _ = self.end_within(Some(KEEPER_SLACK));
        }
    }

    pub fn wait(&self) -> io::Result<Outcome> {
        self.await_end()?.into_outcome()
    }

    pub fn await_end(&self) -> io::Result<End> {
        loop {
            if let Some(end) = self.end_within(None)? {
                return Ok(end);
            }
        }
    }

    pub fn end_within(&self, timeout: Option<Duration>) -> io::Result<Option<End>> {
        let start = Instant::now();
        loop {
            let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            if let Some(end) = self.end() {
                return Ok(Some(end));
            } else if left == Some(Duration::ZERO) {
                return Ok(None);
            }
            let pause = left.unwrap_or(Duration::MAX).min(KEEPER_CHECK_INTERVAL);
            self.connection.wait_readable(Some(pause))?;
        }
    }

    /// Returns the end once the keeper is gone. If the keeper was killed, the first
    /// caller stops the tree and the others wait for it.
    pub fn end(&self) -> Option<End> {
        let end = || self.end.get_or_init(|| End::Finished(self.kill_known()));
        self.has_keeper_ended().then(end).cloned()
    }

    /// The end, if the keeper has told it or the stop without a keeper is over.
    #[cfg(feature = "tokio")]
    pub fn known_end(&self) -> Option<End> {
        self.end.get().cloned()
    }

    pub fn has_keeper_ended(&self) -> bool {
        self.receive().is_keeper_reaped
    }

    /// Reads what the keeper has sent, and reaps it after its last line.
    fn receive(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        if state.is_keeper_reaped {
            return state;
        }
        state.inbox.fill(&self.connection);
        if state.inbox.has_ended {
            self.connection.reap(self.keeper.map(|keeper| keeper.0));
            state.is_keeper_reaped = true;
            let _ = match state.inbox.events.pop() {
                Some(Event::Finished(finished)) => self.end.set(End::Finished(finished.outcome)),
                Some(Event::Detached(_)) => self.end.set(End::Detached),
                _ => Ok(()),
            };
        } else if let Some(keeper) = self.keeper
            && state.continued_at.elapsed() >= KEEPER_CHECK_INTERVAL
        {
            // Somebody may have sent the keeper SIGSTOP, and a library cannot catch SIGCHLD to learn that.
            state.continued_at = Instant::now();
            let _ = os::signal(keeper.0, Signal::Continue);
        }
        state
    }

    fn kill_known(&self) -> Outcome {
        let (known, steps) = (lock(&self.state).known.clone(), self.immediate_stop());
        stop_after_keeper_death(Some(self.root), &known, None, &self.patterns, steps)
    }
}

/// Starts a keeper for the library, and waits for its first event or its end.
pub(super) fn start_keeper(
    launch: &Launch,
    streams: [StreamSource; 3],
) -> io::Result<(KeeperConnection, Inbox)> {
    let connection = os::launch_keeper(&ENTRY, streams)?;
    // A keeper that cannot be reached has ended, which the reading will show.
    let _ = connection.send(&encode(launch), None);
    let mut inbox = Inbox::default();
    while inbox.events.is_empty() && !inbox.has_ended {
        let _ = connection.wait_readable(None);
        inbox.fill(&connection);
    }
    Ok((connection, inbox))
}

fn stop_request(steps: StopSteps, farewell: Vec<u8>) -> Request {
    Request::Stop(control::Stop {
        steps: Some(steps),
        farewell,
        ..control::Stop::default()
    })
}
