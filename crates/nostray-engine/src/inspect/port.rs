//! Whether the listeners on a TCP port belong to a tree.

use std::io;

use crate::model::{Listing, PortState, Process, Readiness, Transport};
use crate::os;
use crate::text::{command_line, mask::masked};

/// A message has this many characters of a stranger's command line at most.
const LONGEST_COMMAND: usize = 200;

/// Looks once. The port is ready only if every process that listens on it is among `members`, since
/// a stranger on IPv6 would otherwise answer in the place of a member on IPv4.
pub fn look_at_port(
    port: u16,
    is_forwarded: bool,
    members: impl FnOnce() -> io::Result<Listing>,
) -> io::Result<Readiness> {
    let answer = |state, message| Ok(Readiness { state, message });
    let found = os::listeners(port, Transport::Tcp)?;
    if found.pids.is_empty() && !found.has_hidden {
        return answer(
            PortState::Waiting,
            format!("nothing listens on port {port}"),
        );
    } else if is_forwarded {
        return answer(PortState::Ready, format!("port {port} has a listener"));
    }
    // The members are listed after the search. A member that was born in between is then in the
    // listing, and one that has exited in between fails the second look below.
    let members = members()?;
    let is_member = |pid: &u32| members.processes.iter().any(|it| it.id.pid == *pid);
    if !found.has_hidden && found.pids.iter().all(is_member) {
        return answer(
            PortState::Ready,
            format!("the command listens on port {port}"),
        );
    }
    // A socket also seems hidden if it was closed, or handed to a child, during the search.
    let again = os::listeners(port, Transport::Tcp)?;
    let is_stranger = |pid: &&u32| !is_member(pid) && again.pids.contains(pid);
    let holder = match found.pids.iter().find(is_stranger) {
        Some(&pid) if members.complete => format!("{}, which the command did not start", name(pid)),
        None if found.has_hidden && again.has_hidden => {
            "a process that is hidden from you, such as one of another user".into()
        }
        _ => return answer(PortState::Waiting, format!("port {port} is changing hands")),
    };
    answer(PortState::Taken, format!("port {port} is held by {holder}"))
}

fn name(pid: u32) -> String {
    match Process::of(pid).and_then(|process| process.describe()) {
        Ok(about) => {
            let line = command_line(&masked(&about.argv), &about.name);
            let line = String::from_iter(line.chars().take(LONGEST_COMMAND));
            format!("pid {pid} ({line})")
        }
        Err(_) => format!("pid {pid}"),
    }
}
