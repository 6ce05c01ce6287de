//! Checks for tests whose subject is cleanup. None of them waits.

use std::borrow::Borrow;
use std::io;

use nostray::Process;
use nostray_engine::text::mask::masked_text;

use crate::{guard, text};

/// Panics if any of these processes is running at this instant.
#[track_caller]
pub fn assert_gone(processes: impl IntoIterator<Item = impl Borrow<Process>>) {
    let processes = processes.into_iter().map(|process| *process.borrow());
    let running = processes.filter(|process| process.is_running()).collect();
    assert_none("still running", Ok(running));
}

/// Panics if a live descendant has `marker` in its command line.
///
/// On Linux, under a guard, this includes orphans. Otherwise it cannot see a process whose parent
/// has exited. Tests that share a process share its descendants, so choose a marker that is unique
/// to the test, such as its temporary directory.
#[track_caller]
pub fn assert_none_holding(marker: &str) {
    let holders = Process::current().and_then(|this| {
        let mut holders = nostray::holding(guard::keeper().unwrap_or(this), marker)?;
        holders.retain(|holder| *holder != this);
        Ok(holders)
    });
    assert_none(&format!("holding {:?}", masked_text(marker)), holders);
}

/// Panics if a descendant has exited and its parent has not waited for it.
///
/// Use it under [`test`](crate::test) or nextest: in a shared process it would also see a child
/// that another test is about to wait for.
#[track_caller]
pub fn assert_no_zombies() {
    let zombies = Process::current().and_then(nostray::unreaped);
    assert_none("exited but never waited for", zombies);
}

#[track_caller]
fn assert_none(state: &str, found: io::Result<Vec<Process>>) {
    match found {
        Ok(found) if found.is_empty() => {}
        Ok(found) => panic!(
            "{} {state}:{}",
            text::processes(found.len()),
            text::list(found.into_iter().map(text::describe))
        ),
        Err(error) => panic!("cannot list the processes {state}: {error}"),
    }
}
