//! Starts the root inside its job.

use std::io;
use std::os::windows::io::AsHandle;
use std::process::ExitStatus;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, DETACHED_PROCESS,
    PROCESS_CREATION_FLAGS,
};

use super::handle::{has_code, wait_any};
use super::hangup::HangupWatch;
use super::job::Job;
use super::signal_forwarder::stand_aside;
use super::spawn::{Inheritance, Launch};
use super::streams::open_streams;
use super::{NativeKeeperIo, SignalForwarder, console, keeper_process};
use crate::model::{RootSpec, SOCKET_VARIABLE, StartError};
use crate::os::tracker_api::TrackerApi;

pub fn start_root(mut spec: RootSpec, side: &mut NativeKeeperIo) -> Result<TrackerApi, StartError> {
    let mut job = Job::new(&side.port).map_err(StartError::Guard)?;
    job.bound(&spec.limits);
    if spec.scopes {
        // Without the pipe, plugins stay inert and the run as a whole is still checked.
        let address = side.listen().map(Into::into);
        spec.env.push((SOCKET_VARIABLE.into(), address));
    }
    spec.env.push((keeper_process::MARKER.into(), None));
    for owner in spec
        .other_owners
        .iter()
        .copied()
        .chain(keeper_process::launcher())
    {
        side.watch_owner(owner).map_err(StartError::Guard)?;
    }
    if spec.is_owned_by_stdin {
        side.stdin_owner = HangupWatch::of_stdin(&side.port).map_err(StartError::Guard)?;
    }
    let launch = Launch::new(&spec).map_err(StartError::Command)?;
    // A group of its own is what a Ctrl-Break can be aimed at, but it turns Ctrl-C off. The
    // library's root gets the one, and the command's keeps the other.
    let (inheritance, flags) = match (spec.pseudoconsole, side.streams.take()) {
        (Some(console), _) => (Inheritance::Pseudoconsole(console), 0),
        (None, Some(sources)) => {
            let streams = open_streams(sources).map_err(StartError::Command)?;
            let window = if spec.no_window { CREATE_NO_WINDOW } else { 0 };
            (
                Inheritance::Streams(streams),
                CREATE_NEW_PROCESS_GROUP | window,
            )
        }
        (None, None) => (Inheritance::Everything, flags_for_same_console()),
    };
    let root = launch
        .start(&inheritance, &job.handles(), flags)
        .map_err(|error| blame(error, &launch))?;
    let (pid, root) = (root.pid, job.member(root));
    Ok(TrackerApi::Job(Box::new(job), pid, root))
}

/// A child shares this process's console. If there is none, Windows would open a window for it.
fn flags_for_same_console() -> PROCESS_CREATION_FLAGS {
    if console::is_detached() {
        DETACHED_PROCESS
    } else {
        0
    }
}

/// A job that cannot be nested fails with the same codes as a command that may not run. It was
/// the job if the process can be created without it; that one is killed before it runs.
fn blame(error: io::Error, launch: &Launch) -> StartError {
    let is_ambiguous = [
        ERROR_ACCESS_DENIED,
        ERROR_NOT_SUPPORTED,
        ERROR_INVALID_PARAMETER,
    ]
    .into_iter()
    .any(|code| has_code(&error, code));
    let nothing = Inheritance::Streams(vec![None, None, None]);
    match is_ambiguous.then(|| launch.start(&nothing, &[], CREATE_SUSPENDED)) {
        Some(Ok(trial)) => {
            let _ = trial.kill();
            StartError::Guard(io::Error::other(format!(
                "no process can be started in a job: {error}"
            )))
        }
        _ => StartError::Command(error),
    }
}

/// Runs the command to its end, for want of a guard.
pub fn run_unguarded(spec: &RootSpec, _: &SignalForwarder) -> io::Result<ExitStatus> {
    let mut spec = spec.clone();
    spec.env.push((keeper_process::MARKER.into(), None));
    run_to_end(&spec)
}

/// Runs a command in this process's place, as far as Windows can. An error means that it never ran.
pub(super) fn run_to_end(spec: &RootSpec) -> io::Result<ExitStatus> {
    let child =
        Launch::new(spec)?.start(&Inheritance::Everything, &[], flags_for_same_console())?;
    stand_aside();
    loop {
        // Neither call can fail on the handle of one's own child.
        let _ = wait_any(&[child.as_handle()], None);
        if let Ok(Some(status)) = child.exit_status() {
            return Ok(status);
        }
    }
}
