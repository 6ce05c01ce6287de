//! Tells services and desktop applications from orphans that nobody looks after.

use std::io;
use std::time::Duration;

use super::inspect::{read_files, variable_reader};
use super::time_limit::{self, Part};
use super::{facilities, procfs, read_process};
use crate::model::{ProcessInfo, Role};
use crate::os::session_of;

pub const KEEPER_ADOPTS_ORPHANS: bool = true;

/// Besides process 1, these adopt orphans: the user's systemd, and WSL's helpers.
const ADOPTERS: [&str; 3] = ["systemd", "init", "Relay"];

/// These adopt orphans too, and have one child of their own: a container's main program.
const CONTAINER_INITS: [&str; 4] = ["tini", "docker-init", "dumb-init", "catatonit"];
const MAIN_PROGRAM_STARTS_WITHIN: Duration = Duration::from_secs(1);

const DISPLAY_LIBRARIES: [&str; 3] = ["/libX11.so", "/libxcb.so", "/libwayland-client.so"];

/// This user's running processes, without those of containers.
pub fn own_processes() -> io::Result<Vec<ProcessInfo>> {
    if !facilities::has_proc() {
        return Err(io::Error::other("/proc does not show them"));
    }
    let user = rustix::process::geteuid().as_raw().to_string();
    let namespace = procfs::pid_space().namespace;
    let is_ours = |pid: u32| {
        let status = procfs::read(format_args!("{pid}/status")).unwrap_or_default();
        let users = procfs::line_after(&status, "Uid:");
        let link = move || std::fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
        users.is_some_and(|users| users.split_whitespace().all(|it| it == user))
            && read_files(pid, link).is_none_or(|it| it.as_os_str() == &*namespace)
    };
    let pids = procfs::all_pids()?.into_iter();
    let all = pids.filter_map(|pid| read_process(pid).ok()?);
    Ok(Vec::from_iter(
        all.filter(|seen| seen.is_alive() && is_ours(seen.id.pid)),
    ))
}

pub fn role_of(process: &ProcessInfo) -> Role {
    let pid = process.id.pid;
    let unit = unit_of(pid);
    // What a CI job starts is in the service of the CI's agent, as the job itself is.
    let is_in_service = is_service(&unit) && unit != unit_of(std::process::id());
    if is_in_service || variable_reader(process)("SYSTEMD_EXEC_PID") == Some(pid.to_string()) {
        return Role::Service;
    }
    let read_maps = move || procfs::read(format_args!("{pid}/maps"));
    let maps = time_limit::read(pid, Part::Memory, read_maps).unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    match DISPLAY_LIBRARIES.iter().any(|it| maps.contains(it)) {
        true => Role::Application,
        false => Role::Other,
    }
}

/// Whether it seems to have lost the parent that started it.
pub fn looks_abandoned(process: &ProcessInfo) -> bool {
    let Ok(Some(parent)) = read_process(process.ppid) else {
        return false;
    };
    // WSL adds a number in parentheses to the name.
    let name = parent.name.split('(').next().unwrap_or_default();
    let is_adopted = if CONTAINER_INITS.contains(&name) {
        parent.age.saturating_sub(process.age) > MAIN_PROGRAM_STARTS_WITHIN
    } else {
        parent.id.pid == 1 || ADOPTERS.contains(&name)
    };
    // An application's unit has its helpers, and also whatever is run in its terminals.
    let is_helper =
        || is_application(&unit_of(process.id.pid)) && variable_reader(process)("TERM").is_none();
    // Process 1 of a container may be a shell, whose own children share its session.
    is_adopted && session_of(process.id.pid) != session_of(parent.id.pid) && !is_helper()
}

fn unit_of(pid: u32) -> String {
    let groups = procfs::read(format_args!("{pid}/cgroup")).unwrap_or_default();
    unit_in(&String::from_utf8_lossy(&groups)).into()
}

/// The innermost unit of systemd or OpenRC in a process's list of cgroups, or nothing.
fn unit_in(groups: &str) -> &str {
    let is_managers = |line: &&str| line.starts_with("0::") || line.contains(":name=");
    let is_unit = |name: &&str| {
        name.ends_with(".service") || name.ends_with(".scope") || name.starts_with("openrc.")
    };
    let mut lines = groups.lines().filter(is_managers);
    (lines.find_map(|line| line.rsplit('/').find(is_unit))).unwrap_or_default()
}

fn is_service(unit: &str) -> bool {
    !unit.is_empty() && !unit.ends_with(".scope") && !is_application(unit)
}

fn is_application(unit: &str) -> bool {
    unit.starts_with("app-") || unit.starts_with("snap.") && unit.ends_with(".scope")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_unit_tells_a_service_from_an_application_and_a_terminal() {
        let (service, application, neither) = ((true, false), (false, true), (false, false));
        for (groups, expected) in [
            ("0::/system.slice/cron.service", service),
            ("0::/system.slice/db.service/workers", service),
            ("0::/system.slice/snap.lxd.daemon.service", service),
            ("0::/user@7.service/app.slice/sync.service", service),
            ("0::/openrc.sshd", service),
            ("2:cpu:/a.scope\n1:name=systemd:/a.service\n0::/", service),
            ("0::/user@7.service/app-gnome-code-81.scope", application),
            ("0::/user@7.service/app-kate@1f.service", application),
            ("0::/user@7.service/app-a.slice/vte-spawn-1f.scope", neither),
            ("0::/user.slice/session-3.scope", neither),
            ("0::/", neither),
        ] {
            let unit = unit_in(groups);
            let found = (is_service(unit), is_application(unit));
            assert_eq!(found, expected, "{groups}");
        }
    }
}
