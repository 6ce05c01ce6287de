//! The `nostray` command as an owner: it stands in for the root, in signals and in exit status.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::entry::{Milestone, Presenter, keep};
use super::examination::examine;
use super::exit::{Exit, Watchdog, exit_after};
use super::launcher::{self, Inbox, UNAWAITED};
use super::stop_after_keeper_death;
use crate::keeper::KeeperConfig;
use crate::model::{
    CaughtSignal, Classifier, EndedBy, Outcome, Process, RootSpec, Signal, StartError, Verdict,
    empty_outcome, interrupt_of,
};
use crate::os::{
    self, FallbackReaper, KeeperConnection, SignalForwarder, SingleThreaded, TerminalModes,
};
use crate::protocol::control::Request;
use crate::protocol::launcher::{Event, Examination, Finished, Waiting};

/// A run that was cut short must end, so each of its outputs is waited for this long at most.
const LONGEST_WRITE: Duration = Duration::from_secs(5);

/// The status when a report could not be written: that of any failure of the command's own.
const UNSAVED: Exit = Exit::Code(crate::model::exit_code::OWN_FAILURE);

pub struct Job {
    pub root: RootSpec,
    pub keeper: KeeperConfig,
    /// The signals that begin a stop, and are not passed on.
    pub stop_on: Vec<Signal>,
    /// A report was asked for, which must be written even if this process is killed.
    pub writes_report: bool,
    /// A report goes to a stream, where writing can block.
    pub writes_stream: bool,
}

/// The command's part in a run. It is called in the command's own process, where a blocked terminal
/// delays no stop; only if that is killed does the keeper's process conclude and print instead.
pub trait FrontEnd: Classifier + Presenter + Send + Sync {
    /// Nothing has started yet, and an error refuses the run.
    fn claim_name(&self) -> io::Result<()>;

    /// Writes the report files. Returns how to exit, and what to print.
    fn conclude(&self, finished: &Finished) -> (Exit, String);

    /// What to print about a wait that has lasted a second.
    fn waiting(&self, waiting: &Waiting) -> String;

    /// Looks at a tree that has reached a limit. The last findings that are published in time come
    /// back in [`Finished::limits`]. It runs on a thread of its own, and may block. Once
    /// `is_abandoned` is set, it should end what it has started and disturb the tree no more.
    fn examine(
        &self,
        examination: &Examination,
        is_abandoned: &AtomicBool,
        publish: &dyn Fn(serde_json::Value),
    );

    /// Writes to standard error.
    fn print(&self, text: &str);

    /// Not even a keeper could be started. The command is about to run, in the place of this
    /// process where the system can do that.
    fn runs_unguarded(&self, cause: &io::Error, outcome: &Outcome);
}

/// Runs a job to its end. This process gives up its inherited descriptors, apart from standard
/// error, and keeps its signal handlers, so it should [exit](Exit::now) afterwards.
pub fn run(
    process: SingleThreaded,
    job: Job,
    front_end: Arc<dyn FrontEnd>,
) -> Result<Exit, StartError> {
    if let Some(status) = job.writes_report.then(os::run_in_keeper_process).flatten() {
        return Ok(Exit::Like(status));
    }
    let root = RootSpec {
        stands_in_for: Some(std::process::id()),
        ..job.root
    };
    let config = KeeperConfig {
        reports_suspension: true,
        awaits_acknowledgement: true,
        ..job.keeper
    };
    let mut forwarder = SignalForwarder::begin();
    front_end.claim_name().map_err(StartError::Control)?;
    let terminal = TerminalModes::save();
    let fallback_reaper = FallbackReaper::arm();
    let (keepers_root, keepers_front_end) = (root.clone(), Arc::clone(&front_end));
    let connection = os::split_keeper(process, &forwarder, move |io| {
        let front_end = &*keepers_front_end;
        if let Some(finished) = keep(io, keepers_root, config, front_end, Some(front_end)) {
            conclude_for_killed_launcher(&finished, front_end);
        }
    });
    let connection = match connection {
        Ok(connection) => connection,
        Err(cause) => return run_unguarded(cause, &root, &forwarder, &*front_end),
    };
    let mut started = None;
    let last_event = attend(
        &connection,
        &mut forwarder,
        &job.stop_on,
        &front_end,
        &mut started,
    );
    let has_keeper = matches!(last_event, Some(Event::Finished(_)));
    if !has_keeper {
        connection.reap(None);
        os::remove_keepers_cgroups();
    }
    let finished = match last_event {
        Some(Event::Finished(finished)) => *finished,
        Some(Event::Detached(status)) => return Ok(status.map_or(Exit::Code(0), Exit::Like)),
        Some(Event::StandingIn) => {
            front_end.print("nostray: the keeper was killed, and the detached command runs on\n");
            return Ok(Exit::Code(crate::model::exit_code::OWN_FAILURE));
        }
        Some(Event::CommandFailed(cause)) => return Err(StartError::Command(cause.into())),
        Some(Event::ControlFailed(cause)) => return Err(StartError::Control(cause.into())),
        Some(Event::GuardFailed(cause)) => {
            return run_unguarded(cause.into(), &root, &forwarder, &*front_end);
        }
        _ => stop_after_keeper_death(started, &[], fallback_reaper, &*front_end, config.steps())
            .into(),
    };
    if !has_keeper {
        front_end.note(Milestone::Ended(&finished));
    }
    // A root that exits by itself, as `stty` does, may mean its changes to the terminal to last.
    let was_stopped = finished.outcome.ended_by != EndedBy::Exit;
    terminal
        .filter(|_| was_stopped)
        .into_iter()
        .for_each(TerminalModes::restore);

    let limit = (was_stopped || interrupt_of(&finished.outcome).is_some()).then_some(LONGEST_WRITE);
    let mut watchdog = Watchdog::new(forwarder);
    if job.writes_stream {
        watchdog.arm(UNSAVED, limit);
    }
    let (exit, text) = front_end.conclude(&finished);
    launcher::send(&connection, UNAWAITED, &Request::Acknowledge, None);
    // This costs the run no time, since the keeper's exit is waited for anyway.
    front_end.note(Milestone::Concluded(&finished));
    if job.writes_stream || !text.is_empty() {
        watchdog.arm(exit, limit);
        front_end.print(&text);
    }
    if has_keeper {
        await_keepers_exit(&connection);
    }
    Ok(exit)
}

/// Passes signals to the keeper until it sends its last event. If it ends without one, the result is
/// `None`, or [`Event::StandingIn`] for a tree that was detached and so must not be stopped.
fn attend(
    connection: &KeeperConnection,
    forwarder: &mut SignalForwarder,
    stop_on: &[Signal],
    front_end: &Arc<dyn FrontEnd>,
    started: &mut Option<Process>,
) -> Option<Event> {
    let mut inbox = Inbox::default();
    let pass_on = |caught: CaughtSignal| {
        let request = match stop_on.contains(&caught.signal) {
            true => Request::StopOn(caught),
            false => Request::Forward(caught),
        };
        launcher::send(connection, UNAWAITED, &request, None);
    };
    let (mut suspended, mut is_detached) = (None, false);
    while !inbox.has_ended {
        if let Ok(Some(caught)) = forwarder.wait(connection) {
            pass_on(caught);
        }
        inbox.fill(connection);
        while !inbox.events.is_empty() {
            match inbox.events.remove(0) {
                Event::Started(event) => {
                    *started = Some(event.root);
                    front_end.note(Milestone::Announced(&event));
                    forwarder.listen(connection);
                }
                Event::RootSuspended(signal) => suspended = Some(signal),
                Event::RootResumed => suspended = None,
                Event::StandingIn => is_detached = true,
                Event::Waiting(waiting) => {
                    // A terminal under Ctrl-S blocks the write, and signals must still get through.
                    let (text, front_end) = (front_end.waiting(&waiting), Arc::clone(front_end));
                    let _ = std::thread::Builder::new().spawn(move || front_end.print(&text));
                }
                Event::Examine(it) => {
                    examine(it, front_end, forwarder, connection, &mut inbox, pass_on)
                }
                last => return Some(last),
            }
        }
        // A line that puts the suspension off may be only the answer to a signal that was passed on,
        // and not word of the root's resumption. So the next round tries again.
        suspended.take_if(|signal| forwarder.suspend(*signal, connection));
    }
    is_detached.then_some(Event::StandingIn)
}

/// The keeper stays for a moment if a control client is still connected.
fn await_keepers_exit(connection: &KeeperConnection) {
    while connection.read(&mut Vec::new()) && connection.wait_readable(None).is_ok() {}
    connection.reap(None);
}

/// Nobody is left who could end this process, so output that is stuck is given up.
fn conclude_for_killed_launcher(finished: &Finished, front_end: &dyn FrontEnd) {
    exit_after(LONGEST_WRITE * 3);
    let (_, text) = front_end.conclude(finished);
    front_end.note(Milestone::Concluded(finished));
    exit_after(LONGEST_WRITE / 2);
    front_end.print(&text);
}

/// `cause` is why there is no guard. A host that asked to own the tree could not do without one.
fn run_unguarded(
    cause: io::Error,
    root: &RootSpec,
    forwarder: &SignalForwarder,
    front_end: &dyn FrontEnd,
) -> Result<Exit, StartError> {
    if root.require_guard || root.control.is_some() {
        return Err(StartError::Guard(cause));
    }
    front_end.runs_unguarded(&cause, &empty_outcome(Verdict::Unguarded, EndedBy::Exit));
    os::run_unguarded(root, forwarder)
        .map(Exit::Like)
        .map_err(StartError::Command)
}
