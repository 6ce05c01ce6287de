//! How a keeper's life begins and ends: for the library, and for the `nostray` command.

use std::io;

use crate::keeper::{Keeper, Overseer, Purpose};
use crate::known::LeakRules;
use crate::model::Process;
use crate::model::{Classifier, Timeouts};
use crate::model::{Identity, Incoming, KeeperIo, RootSpec, StartError, Tracker};
use crate::os;
use crate::os::NativeKeeperIo;
use crate::protocol::{Launch, Notice, Reply, Started, decode, encode};

os::keeper_entry!(pub ENTRY = serve_library);

fn serve_library(mut side: NativeKeeperIo) {
    let launch = await_launch(&mut side);
    if let Some(takeover) = launch.as_ref().and_then(|launch| launch.takeover.as_ref()) {
        os::leave_session();
        side.notify(&encode(&Notice::Finished(crate::runtime::take_over(
            takeover,
        ))));
    } else if let Some(launch) = launch {
        match os::start_root(launch.root, &mut side) {
            Ok(tracker) => {
                let started = Started {
                    root: root_of(&tracker),
                    keeper: Process::current().ok(),
                };
                side.reply(&encode(&Reply::Started(Ok(started))));
                let classifier: &dyn Classifier = match launch.runs_tests {
                    true => &LeakRules::for_tests(&launch.patterns, launch.timeouts.settle),
                    false => &launch.patterns,
                };
                let keeper = Keeper::new(
                    tracker,
                    &mut side,
                    classifier,
                    launch.timeouts,
                    Purpose::Library,
                );
                let news = keeper
                    .run()
                    .map_or(Notice::Detached, |(outcome, _)| Notice::Finished(outcome));
                side.notify(&encode(&news));
            }
            Err(StartError::Command(error)) => {
                side.reply(&encode(&Reply::Started(Err(error.into()))))
            }
            Err(StartError::Guard(error)) => {
                let error = io::Error::new(
                    io::ErrorKind::Unsupported,
                    format!("cannot guard the tree: {error}"),
                );
                side.reply(&encode(&Reply::Started(Err(error.into()))));
            }
        }
    }
    side.finish();
}

fn await_launch(side: &mut NativeKeeperIo) -> Option<Launch> {
    loop {
        match &side.wait(None)[..] {
            [] => {}
            [Incoming::Order(line)] => return decode(line).ok(),
            _ => return None,
        }
    }
}

/// An owner with a backstop needs only the root's pid, which saves reading its identity.
pub fn serve_command(
    mut side: NativeKeeperIo,
    root: RootSpec,
    timeouts: Timeouts,
    purpose: Purpose<'_>,
    overseer: &dyn Overseer,
    has_fallback_reaper: bool,
) {
    let news = match os::start_root(root, &mut side) {
        Ok(tracker) => {
            let root = if has_fallback_reaper {
                Process(Identity::hidden(tracker.root_pid().unwrap_or_default()))
            } else {
                root_of(&tracker)
            };
            side.notify(&encode(&Notice::Started { root }));
            let ended = Keeper::new(tracker, &mut side, overseer, timeouts, purpose).run();
            ended.map_or(Notice::Detached, |(outcome, unfinished)| {
                Notice::Concluded(overseer.conclude(&outcome, &unfinished), outcome.ended_by)
            })
        }
        Err(StartError::Command(error)) => Notice::CommandFailed(error.into()),
        Err(StartError::Guard(error)) => Notice::GuardFailed(error.into()),
    };
    side.notify(&encode(&news));
    side.finish();
}

/// Nobody has reaped the root yet, so its pid is still its own.
fn root_of(tracker: &impl Tracker) -> Process {
    let pid = tracker.root_pid().unwrap_or_default();
    Process::of(pid).unwrap_or(Process(Identity::hidden(pid)))
}
