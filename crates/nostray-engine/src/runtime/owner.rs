//! The owner's side of one tree, shared by its `Tree`, its handles, and their async twins.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::{ENTRY, stop_after_keeper_death};
use crate::model::Process;
use crate::model::Signal;
use crate::model::{EndedBy, Outcome, Patterns, StopSteps};
use crate::os;
use crate::os::{Channel, KeeperConnection, StreamSource, lock};
use crate::protocol::{Launch, Notice, Order, Reply, decode, encode, take_notices};

/// How much longer than the confirmation a drop waits, before it takes the keeper for stuck.
const KEEPER_SLACK: Duration = Duration::from_secs(10);

pub struct OwnedTree {
    pub link: KeeperConnection,
    pub root: Process,
    keeper: Option<Process>,
    patterns: Patterns,
    confirm_within: Duration,
    /// Held while a line is sent.
    sending: Mutex<()>,
    /// Held from a question to its reply.
    asking: Mutex<()>,
    state: Mutex<State>,
    end: OnceLock<End>,
}

#[derive(Default)]
struct State {
    news: Vec<u8>,
    is_keeper_reaped: bool,
    is_awaited: bool,
    /// Whom to kill if the keeper is.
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
        let link = os::launch_keeper(&ENTRY, streams)?;
        let reply = link
            .send(&encode(launch), None)
            .and_then(|()| link.read_reply());
        let started = match reply.ok().flatten().and_then(|line| decode(&line).ok()) {
            Some(Reply::Started(started)) => started.map_err(io::Error::from),
            _ => Err(io::Error::new(
                io::ErrorKind::Unsupported,
                concat!(
                    "the keeper did not answer: it was killed, or is not nostray ",
                    env!("CARGO_PKG_VERSION")
                ),
            )),
        };
        let started = started.inspect_err(|_| link.reap(None))?;
        Ok(Arc::new(Self {
            link,
            root: started.root,
            keeper: started
                .keeper
                .filter(|keeper| keeper.pid() != std::process::id()),
            patterns: launch.patterns.clone(),
            confirm_within: launch.timeouts.confirm_within,
            sending: Mutex::default(),
            asking: Mutex::default(),
            state: Mutex::default(),
            end: OnceLock::new(),
        }))
    }

    /// A keeper that cannot be reached has ended, and the news will say how.
    fn send(&self, order: &Order, input: Option<Channel>) {
        let _turn = lock(&self.sending);
        let _ = self.link.send(&encode(order), input);
    }

    /// `None` if the keeper has ended.
    fn ask(&self, order: &Order, input: Option<Channel>) -> io::Result<Option<Reply>> {
        let _turn = lock(&self.asking);
        self.send(order, input);
        self.link
            .read_reply()?
            .map(|line| decode(&line))
            .transpose()
    }

    pub fn members(&self) -> io::Result<Vec<Process>> {
        if let Some(Reply::Members(members)) = self.ask(&Order::Members, None)? {
            let members = members?;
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

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        match self.ask(&Order::SignalRoot(signal), None)? {
            Some(Reply::Signalled(result)) => Ok(result?),
            _ => self.wait().map(drop),
        }
    }

    /// From now on the root's exit ends the tree.
    pub fn begin_wait(&self) {
        if !std::mem::replace(&mut lock(&self.state).is_awaited, true) {
            self.send(&Order::Await, None);
        }
    }

    /// Returns at once, unless the stop lacks the kill: then with its outcome, if it gave up.
    pub fn begin_stop(
        &self,
        mut steps: StopSteps,
        farewell: Vec<u8>,
        input: Option<Channel>,
    ) -> io::Result<Option<Outcome>> {
        if input.is_none() {
            (steps.farewell, steps.end_of_input) = (None, None);
        }
        let order = Order::Stop { steps, farewell };
        if steps.kill {
            self.send(&order, input);
        } else if let Some(Reply::GaveUp(outcome)) = self.ask(&order, input)? {
            return Ok(Some(outcome));
        }
        Ok(None)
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
        let farewell = Vec::new();
        self.send(&Order::Stop { steps, farewell }, None);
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
        self.send(&Order::Detach, None);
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
            self.link.await_news(left)?;
        }
    }

    /// Reads the news, and returns the end once the keeper is gone. If that was killed, the first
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

    /// Reads the news, and reaps the keeper after its last.
    pub fn has_keeper_ended(&self) -> bool {
        let mut state = lock(&self.state);
        if !state.is_keeper_reaped && !self.link.read_news(&mut state.news) {
            self.link.reap(self.keeper.map(|keeper| keeper.0));
            state.is_keeper_reaped = true;
            for notice in take_notices(&mut state.news) {
                let _ = match notice {
                    Notice::Finished(outcome) => self.end.set(End::Finished(outcome)),
                    Notice::Detached => self.end.set(End::Detached),
                    _ => Ok(()),
                };
            }
        }
        state.is_keeper_reaped
    }

    fn kill_known(&self) -> Outcome {
        let (known, steps) = (lock(&self.state).known.clone(), self.immediate_stop());
        stop_after_keeper_death(Some(self.root), &known, None, &self.patterns, steps)
    }
}
