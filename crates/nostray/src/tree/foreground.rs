//! The `nostray` command as an owner: it stands in for the root, in signals and in exit status.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;

use crate::keeper::{Overseer, Purpose, Unkept, serve_command, stop_unattended};
use crate::policy::{EndedBy, Ladder, Outcome, Verdict, Windows};
use crate::process::Process;
use crate::protocol::{Conclusion, Notice, Order, Waiting, encode, take_notices};
use crate::sys::{self, Backstop, Link, Relay, RootSpec, TerminalModes, Wake};

pub struct Job {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub windows: Windows,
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
pub fn run(job: Job, foreground: Arc<dyn Foreground>) -> Result<Conclusion, RunError> {
    // A report is due even if this process is killed.
    if let Some(status) = job.full_report.then(sys::run_in_deputy).flatten() {
        return Ok(Conclusion::like(status));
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
    let mut relay = Relay::begin();
    let terminal = TerminalModes::save();
    let backstop = Backstop::arm();
    let has_backstop = backstop.is_some();
    let (root_spec, overseer) = (spec.clone(), Arc::clone(&foreground));
    let Job {
        windows,
        announce,
        describe,
        full_report,
        ..
    } = job;
    let split = sys::split_keeper(&relay, move |side| {
        let purpose = Purpose::Command {
            overseer: &*overseer,
            announce,
            describe,
            full_report,
        };
        serve_command(side, root_spec, windows, purpose, &*overseer, has_backstop);
    });
    let cause = match split.map(|link| attend(&link, &mut relay, &*foreground, &spec.keep_open)) {
        Ok(LastWord::Concluded(conclusion, ended_by)) => {
            // A root that exits by itself, as `stty` does, may mean its changes to last.
            if let Some(terminal) = terminal.filter(|_| ended_by != EndedBy::Exit) {
                terminal.restore();
            }
            return Ok(conclusion);
        }
        Ok(LastWord::CommandFailed(error)) => return Err(RunError::Command(error)),
        Ok(LastWord::None { root }) => {
            let outcome =
                stop_without_keeper(root, backstop, &*foreground, Ladder::unasked(&windows));
            terminal.into_iter().for_each(TerminalModes::restore);
            return Ok(foreground.conclude(&outcome, &[]));
        }
        Ok(LastWord::GuardFailed(cause)) | Err(cause) => cause,
    };
    if job.require_guard {
        return Err(RunError::Guard(cause));
    }
    foreground.runs_unguarded(&cause, &Outcome::empty(Verdict::Unguarded, EndedBy::Exit));
    sys::run_unguarded(&spec, &relay)
        .map(Conclusion::like)
        .map_err(RunError::Command)
}

enum LastWord {
    Concluded(Conclusion, EndedBy),
    CommandFailed(io::Error),
    GuardFailed(io::Error),
    /// The keeper was killed.
    None {
        root: Option<Process>,
    },
}

/// Passes signals to the keeper and takes its news, until it has exited.
fn attend(
    link: &Link,
    relay: &mut Relay,
    foreground: &dyn Foreground,
    keep_open: &[i32],
) -> LastWord {
    let mut last_word = LastWord::None { root: None };
    let mut news = Vec::new();
    let mut is_open = true;
    while is_open && matches!(last_word, LastWord::None { .. }) {
        if let Ok(Wake::Signal(caught)) = relay.wait(link) {
            // A keeper that cannot be reached has ended, and the news will say how.
            let _ = link.send(&encode(&Order::Relay(caught)), None);
            continue;
        }
        is_open = link.read_news(&mut news);
        let mut suspended = None;
        for notice in take_notices(&mut news) {
            match notice {
                Notice::Started { root } => {
                    last_word = LastWord::None { root: Some(root) };
                    relay.listen(link, keep_open);
                }
                Notice::RootSuspended(signal) => suspended = Some(signal),
                Notice::RootResumed => suspended = None,
                Notice::Waiting(waiting) => foreground.waiting(&waiting),
                Notice::Concluded(conclusion, cause) => {
                    last_word = LastWord::Concluded(conclusion, cause)
                }
                Notice::CommandFailed(error) => last_word = LastWord::CommandFailed(error.into()),
                Notice::GuardFailed(error) => last_word = LastWord::GuardFailed(error.into()),
                Notice::Finished(_) | Notice::Detached => {}
            }
        }
        if let Some(signal) = suspended {
            relay.suspend(signal, link);
        }
    }
    link.reap(None);
    last_word
}

fn stop_without_keeper(
    root: Option<Process>,
    backstop: Option<Backstop>,
    judge: &dyn Foreground,
    ladder: Ladder,
) -> Outcome {
    let cause = EndedBy::KeeperLost;
    if let Some(Ok(inherited)) =
        backstop.map(|backstop| backstop.take_over(root.map_or(0, |root| root.pid())))
    {
        return stop_unattended(inherited, judge, cause, ladder);
    }
    let known = root.map(|root| {
        stop_unattended(
            Unkept::new(sys::ThisMachine, root, &[]),
            judge,
            cause,
            ladder,
        )
    });
    Outcome {
        verdict: Verdict::Unconfirmed,
        ..known.unwrap_or(Outcome::empty(Verdict::Unconfirmed, cause))
    }
}

pub fn exit(conclusion: Conclusion) -> ! {
    match conclusion {
        Conclusion::Code(code) => sys::exit(code),
        Conclusion::Status(raw) => sys::exit_like(sys::status_from_raw(raw)),
    }
}

/// A status as its exit code, or as the number of the signal that caused it.
pub fn exit_code(status: ExitStatus) -> (Option<i32>, Option<i32>) {
    (
        status.code(),
        sys::fatal_signal(status, false).map(sys::signal_number),
    )
}
