//! Tells services and desktop applications from orphans that nobody looks after.

use std::io;

use super::libproc::{self, about};
use super::records::{UniqueIds, terminated};
use super::{read_process, variable_reader};
use crate::model::{ProcessInfo, Role};

pub const KEEPER_ADOPTS_ORPHANS: bool = false;

/// launchd puts a job's label here. A terminal's processes have `0` or an application's label.
const LABEL_VARIABLE: &str = "XPC_SERVICE_NAME";

const SERVICE_FOLDERS: [&str; 3] = ["/System/", "/usr/libexec/", "/usr/sbin/"];

/// Python and Xcode's tools are inside application bundles, and are run from shells.
const TOOL_FOLDERS: [&str; 2] = ["/Python.app/", ".app/Contents/Developer/usr/"];

/// This user's running processes.
pub fn own_processes() -> io::Result<Vec<ProcessInfo>> {
    let user = rustix::process::geteuid().as_raw();
    let is_ours = |pid| {
        about::<libc::proc_bsdinfo>(pid).is_ok_and(|it| it.pbi_uid == user && it.pbi_ruid == user)
    };
    let pids = libproc::all_pids()?.into_iter();
    let all = pids.filter_map(|pid| read_process(pid).ok()?);
    Ok(Vec::from_iter(
        all.filter(|seen| seen.is_alive() && is_ours(seen.id.pid)),
    ))
}

pub fn role_of(process: &ProcessInfo) -> Role {
    let program = program_of(process.id.pid);
    // What a CI job starts has the label of the CI's agent, as the job itself has.
    let is_in_job = variable_reader(process)(LABEL_VARIABLE).is_some_and(|label| {
        let is_callers = std::env::var(LABEL_VARIABLE).is_ok_and(|ours| ours == label);
        label != "0" && !label.starts_with("application.") && !is_callers
    });
    if is_in_job || SERVICE_FOLDERS.iter().any(|it| program.starts_with(it)) {
        Role::Service
    } else if program.contains(".app/") && !TOOL_FOLDERS.iter().any(|it| program.contains(it)) {
        Role::Application
    } else {
        Role::Other
    }
}

/// Whether launchd is its parent, and did not start it.
pub fn looks_abandoned(process: &ProcessInfo) -> bool {
    let ids = [process.id.pid, 1].map(about::<UniqueIds>);
    process.ppid == 1
        && matches!(ids, [Ok(own), Ok(launchd)] if own.parent_serial != launchd.serial)
}

/// Empty if it cannot be read.
fn program_of(pid: u32) -> String {
    let mut path = [0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer has the size that is given.
    unsafe { libc::proc_pidpath(pid as i32, path.as_mut_ptr().cast(), path.len() as u32) };
    String::from_utf8_lossy(terminated(&path)).into_owned()
}
