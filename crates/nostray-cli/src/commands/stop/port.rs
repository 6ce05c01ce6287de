//! What `nostray stop :PORT` checks before and after the stop.

use nostray::{Description, Process};
use nostray_engine::inspect::ancestors;
use nostray_engine::os;
use nostray_engine::text::{command_line, program_name};

use crate::guards::{Listener, PortUse};
use crate::output::console::{self, Stream, WARNING, cut};
use crate::output::mask;
use crate::status::Failure;

/// These listen for containers or virtual machines, often for all of them at once.
const FORWARDERS: [&str; 8] = [
    "docker-proxy",
    "com.docker.backend",
    "com.docker.vpnkit",
    "rootlesskit",
    "rootlessport",
    "gvproxy",
    "wslrelay",
    "OrbStack Helper",
];

/// These start a program again when it exits, or when a file changes.
const RESTARTERS: [&str; 15] = [
    "air",
    "cargo-watch",
    "entr",
    "forever",
    "node-dev",
    "nodemon",
    "pm2",
    "reflex",
    "runsv",
    "s6-supervise",
    "supervise",
    "supervisord",
    "ts-node-dev",
    "watchexec",
    "watchmedo",
];

/// With one of these arguments, a program such as `node`, `tsx` or `uvicorn` does the same.
const RESTART_OPTIONS: [&str; 3] = ["--watch", "watch", "--reload"];

/// A restarter may have a package manager and its shells between itself and the listener.
const MOST_LEVELS: usize = 4;

/// Refuses a listener that is more than the user can have meant, and warns of one that will be back.
pub fn check_listeners(port: &PortUse) -> Result<(), Failure> {
    for listener in &port.listeners {
        let pid = listener.process.pid();
        let about = listener.process.describe().ok();
        if let Some(about) = about.filter(|it| runs_one_of(it, 1, &FORWARDERS)) {
            return Err(Failure::new(format!(
                "port {} is forwarded to a container by {}; stop the container, \
                 or the forwarder itself with `nostray stop {pid}`",
                port.port,
                briefly(&about)
            )));
        } else if let Some(restarter) = restarter_of(listener) {
            console::say(
                WARNING,
                &format!("pid {pid} is likely to be started again by {restarter}"),
            );
        }
    }
    Ok(())
}

/// Returns whether the port is free, and says so if it is not.
pub fn check_free(port: &PortUse) -> bool {
    let is_free = port.is_free();
    if !is_free {
        let port = port.port;
        console::say(
            WARNING,
            &format!("port {port} is not free; `nostray ps :{port}` says who has it"),
        );
    }
    is_free
}

fn restarter_of(listener: &Listener) -> Option<String> {
    if is_service(listener.process) {
        return Some("systemd; `systemctl stop` ends a service".into());
    }
    let is_guard =
        |it: &Process| (listener.guard.as_ref()).is_some_and(|guard| guard.is_own_process(*it));
    let above = ancestors(listener.process).into_iter().take(MOST_LEVELS);
    let mut above = above
        .take_while(|it| !is_guard(it))
        .filter_map(|it| it.describe().ok());
    let found = above.find(|about| {
        let has_option = about
            .argv
            .iter()
            .skip(1)
            .any(|it| RESTART_OPTIONS.contains(&&**it));
        // A script's interpreter comes first, and the script second.
        has_option || runs_one_of(about, 2, &RESTARTERS)
    })?;
    Some(briefly(&found))
}

/// systemd gives the main process of a service its own pid in this variable.
fn is_service(process: Process) -> bool {
    let seen = os::read_process(process.pid()).ok().flatten();
    let value = seen.and_then(|seen| os::variable_reader(&seen)("SYSTEMD_EXEC_PID"));
    value == Some(process.pid().to_string())
}

/// Looks at the first `words` of the command line. PM2 writes its name and version over its own.
fn runs_one_of(about: &Description, words: usize, programs: &[&str]) -> bool {
    about.argv.iter().take(words).any(|word| {
        let name = if word.starts_with("PM2 ") {
            "pm2"
        } else {
            program_name(word)
        };
        programs.contains(&name.strip_suffix(".js").unwrap_or(name))
    })
}

fn briefly(about: &Description) -> String {
    let argv = mask::for_stream(Stream::Stderr, &about.argv);
    format!("pid {} ({})", about.pid, cut(&command_line(&argv, ""), 60))
}
