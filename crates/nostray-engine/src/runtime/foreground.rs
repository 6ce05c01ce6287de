//! The `nostray` command as an owner: it stands in for the root, in signals and in exit status.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;

use super::{serve_command, stop_after_keeper_death};
use crate::keeper::{Overseer, Purpose};
use crate::model::Process;
use crate::model::{EndedBy, Outcome, StopSteps, Timeouts, Verdict};
use crate::model::{RootSpec, Wake};
use crate::os;
use crate::os::{FallbackReaper, KeeperConnection, SignalForwarder, TerminalModes};
use crate::protocol::{Exit, Notice, Order, Waiting, encode, take_notices};

pub struct Job {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub timeouts: Timeouts,
    pub owner: Option<Process>,
    pub require_guard: bool,
    /// Call [`Foreground::waiting`].
    pub announce: bool,
    /// Describe the members that are stopped. Without it they have little more than pids.
    pub describe: bool,
    /// Fill in the whole outcome even if the run was uneventful.
    pub full_report: bool,
    /// Close-on-exec descriptors that the reports go to. On Unix this process and the keeper close
    /// all others, apart from standard error, once the root has started.
    pub keep_open: Vec<i32>,
}

/// The calls that are made in the command's own process, where a blocked terminal delays no stop.
pub trait Foreground: Overseer {
    fn waiting(&self, waiting: &Waiting);

    /// Not even a keeper could be started. The command is about to run, in place of this process
    /// where the system can do that.
    fn runs_unguarded(&self, cause: &io::Error, outcome: &Outcome);
}

#[derive(Debug)]
pub enum RunError {
    Command(io::Error),
    /// There is no guard, and the job requires one.
    Guard(io::Error),
}

/// Runs a job to its end. The calling process must have one thread and no open file of its own
/// outside [`Job::keep_open`], and should end with [`exit`].
pub fn run(job: Job, foreground: Arc<dyn Foreground>) -> Result<Exit, RunError> {
    // A report is due even if this process is killed.
    if let Some(status) = job.full_report.then(os::run_in_keeper_process).flatten() {
        return Ok(Exit::like(status));
    }
    let spec = RootSpec {
        program: job.program,
        args: job.args,
        scopes: true,
        second_owner: job.owner.map(|owner| owner.0),
        require_guard: job.require_guard,
        keep_open: job.keep_open,
        stands_in_for: Some(std::process::id()),
        ..RootSpec::default()
    };
    let mut forwarder = SignalForwarder::begin();
    let terminal = TerminalModes::save();
    let fallback_reaper = FallbackReaper::arm();
    let has_fallback_reaper = fallback_reaper.is_some();
    let (root_spec, overseer) = (spec.clone(), Arc::clone(&foreground));
    let Job {
        timeouts,
        announce,
        describe,
        full_report,
        ..
    } = job;
    let split = os::split_keeper(&forwarder, move |side| {
        let purpose = Purpose::Command {
            overseer: &*overseer,
            announce,
            describe,
            full_report,
        };
        serve_command(
            side,
            root_spec,
            timeouts,
            purpose,
            &*overseer,
            has_fallback_reaper,
        );
    });
    let cause = match split.map(|link| attend(&link, &mut forwarder, &*foreground, &spec.keep_open))
    {
        Ok(KeeperResult::Concluded(exit, ended_by)) => {
            // A root that exits by itself, as `stty` does, may mean its changes to last.
            if let Some(terminal) = terminal.filter(|_| ended_by != EndedBy::Exit) {
                terminal.restore();
            }
            return Ok(exit);
        }
        Ok(KeeperResult::CommandFailed(error)) => return Err(RunError::Command(error)),
        Ok(KeeperResult::None { root }) => {
            let outcome = stop_after_keeper_death(
                root,
                &[],
                fallback_reaper,
                &*foreground,
                StopSteps::unasked(&timeouts),
            );
            terminal.into_iter().for_each(TerminalModes::restore);
            return Ok(foreground.conclude(&outcome, &[]));
        }
        Ok(KeeperResult::GuardFailed(cause)) | Err(cause) => cause,
    };
    if job.require_guard {
        return Err(RunError::Guard(cause));
    }
    foreground.runs_unguarded(
        &cause,
        &crate::model::empty_outcome(Verdict::Unguarded, EndedBy::Exit),
    );
    os::run_unguarded(&spec, &forwarder)
        .map(Exit::like)
        .map_err(RunError::Command)
}

enum KeeperResult {
    Concluded(Exit, EndedBy),
    CommandFailed(io::Error),
    GuardFailed(io::Error),
    /// The keeper was killed.
    None {
        root: Option<Process>,
    },
}

/// Passes signals to the keeper and takes its news, until it has exited.
fn attend(
    link: &KeeperConnection,
    forwarder: &mut SignalForwarder,
    foreground: &dyn Foreground,
    keep_open: &[i32],
) -> KeeperResult {
    let mut last_word = KeeperResult::None { root: None };
    let mut news = Vec::new();
    let mut is_open = true;
    while is_open && matches!(last_word, KeeperResult::None { .. }) {
        if let Ok(Wake::Signal(caught)) = forwarder.wait(link) {
            // A keeper that cannot be reached has ended, and the news will say how.
            let _ = link.send(&encode(&Order::Relay(caught)), None);
            continue;
        }
        is_open = link.read_news(&mut news);
        let mut suspended = None;
        for notice in take_notices(&mut news) {
            match notice {
                Notice::Started { root } => {
                    last_word = KeeperResult::None { root: Some(root) };
                    forwarder.listen(link, keep_open);
                }
                Notice::RootSuspended(signal) => suspended = Some(signal),
                Notice::RootResumed => suspended = None,
                Notice::Waiting(waiting) => foreground.waiting(&waiting),
                Notice::Concluded(exit, cause) => last_word = KeeperResult::Concluded(exit, cause),
                Notice::CommandFailed(error) => {
                    last_word = KeeperResult::CommandFailed(error.into())
                }
                Notice::GuardFailed(error) => last_word = KeeperResult::GuardFailed(error.into()),
                Notice::Finished(_) | Notice::Detached => {}
            }
        }
        if let Some(signal) = suspended {
            forwarder.suspend(signal, link);
        }
    }
    link.reap(None);
    last_word
}

pub fn exit(exit: Exit) -> ! {
    match exit {
        Exit::Code(code) => os::exit(code),
        Exit::Status(raw) => os::exit_like(crate::model::StatusExt::from_number(raw)),
    }
}

/// A status as its exit code, or as the number of the signal that caused it.
pub fn exit_code(status: ExitStatus) -> (Option<i32>, Option<i32>) {
    (
        status.code(),
        os::fatal_signal(status, false).map(os::signal_number),
    )
}
