//! How a keeper's life begins and ends: for the library, and for the `nostray` command.

use std::io;

use super::{Keeper, Overseer, Purpose};
use crate::known::TestJudge;
use crate::policy::{Judge, Windows};
use crate::process::Process;
use crate::protocol::{Launch, Notice, Reply, Started, decode, encode};
use crate::sys::{
    self, Enclosure, Identity, Incoming, KeeperSide, RootSpec, StartError, Switchboard,
};

sys::keeper_entry!(pub ENTRY = serve_library);

fn serve_library(mut side: KeeperSide) {
    let launch = await_launch(&mut side);
    if let Some(takeover) = launch.as_ref().and_then(|launch| launch.takeover.as_ref()) {
        sys::leave_session();
        side.notify(&encode(&Notice::Finished(super::take_over(takeover))));
    } else if let Some(launch) = launch {
        match sys::start_root(launch.root, &mut side) {
            Ok(enclosure) => {
                let started = Started {
                    root: root_of(&enclosure),
                    keeper: Process::current().ok(),
                };
                side.reply(&encode(&Reply::Started(Ok(started))));
                let judge: &dyn Judge = match launch.runs_tests {
                    true => &TestJudge::new(&launch.patterns, launch.windows.settle),
                    false => &launch.patterns,
                };
                let keeper = Keeper::new(
                    enclosure,
                    &mut side,
                    judge,
                    launch.windows,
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

fn await_launch(side: &mut KeeperSide) -> Option<Launch> {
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
    mut side: KeeperSide,
    root: RootSpec,
    windows: Windows,
    purpose: Purpose<'_>,
    overseer: &dyn Overseer,
    has_backstop: bool,
) {
    let news = match sys::start_root(root, &mut side) {
        Ok(enclosure) => {
            let root = if has_backstop {
                Process(Identity::hidden(enclosure.root_pid().unwrap_or_default()))
            } else {
                root_of(&enclosure)
            };
            side.notify(&encode(&Notice::Started { root }));
            let ended = Keeper::new(enclosure, &mut side, overseer, windows, purpose).run();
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
fn root_of(enclosure: &impl Enclosure) -> Process {
    let pid = enclosure.root_pid().unwrap_or_default();
    Process::of(pid).unwrap_or(Process(Identity::hidden(pid)))
}
