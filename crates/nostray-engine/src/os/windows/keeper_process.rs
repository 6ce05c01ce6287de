//! A second process for the `nostray` command, where its report must be written even if it is killed.
//!
//! A keeper that is a thread dies with its owner. So the command, the *principal*, runs its own
//! command line again and waits. That *deputy* does the whole run, with the principal as an owner.

use std::env;
use std::process::ExitStatus;
use std::sync::LazyLock;

use super::process::read_process;
use super::root::run_to_end;
use crate::model::{Identity, RootSpec};

/// The principal's pid and start time.
pub(super) const MARKER: &str = "NOSTRAY_DEPUTY_OF";

/// Does this run in a deputy. `None` if this process has to do it: it is one, or none can start.
pub fn run_in_keeper_process() -> Option<ExitStatus> {
    if launcher().is_some() {
        return None;
    }
    let this = read_process(std::process::id()).ok()??.id;
    let marker = format!("{} {}", this.pid, this.start);
    let spec = RootSpec {
        program: env::current_exe().ok()?.into(),
        args: env::args_os().skip(1).collect(),
        env: vec![(MARKER.into(), Some(marker.into()))],
        ..RootSpec::default()
    };
    run_to_end(&spec).ok()
}

/// The process whose deputy this one is.
pub fn launcher() -> Option<Identity> {
    static LAUNCHER: LazyLock<Option<Identity>> = LazyLock::new(|| {
        let marker = env::var(MARKER).ok()?;
        let (pid, start) = marker.split_once(' ')?;
        let (pid, start, serial) = (pid.parse().ok()?, start.parse().ok()?, 0);
        // A marker from further up is not meant for this process.
        (read_process(std::process::id()).ok()??.ppid == pid).then_some(Identity {
            pid,
            start,
            serial,
        })
    });
    *LAUNCHER
}
