//! The processes that are no leftovers, whatever the evidence says.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use nostray::{Description, Process};
use nostray_engine::inspect::{Row, ancestors, is_keeper};
use nostray_engine::model::{ProcessApi, ProcessInfo, Role, identity_of};
use nostray_engine::os::{self, System};
use nostray_engine::text::program_name;

use crate::guards::background::is_started;
use crate::guards::{Client, Record, State};

/// These leave their parent on purpose, and the user's other programs rely on them.
const RESIDENTS: [&str; 20] = [
    "abduco",
    "chrome_crashpad_handler",
    "dbus-daemon",
    "dbus-launch",
    "dirmngr",
    "dtach",
    "emacs",
    "gnome-keyring-daemon",
    "gpg-agent",
    "keyboxd",
    "mosh-server",
    "pipewire",
    "pulseaudio",
    "screen",
    "ssh-agent",
    "sshd",
    "tmux",
    "wsl",
    "xclip",
    "zellij",
];

const SHELLS: [&str; 9] = [
    "bash",
    "cmd",
    "dash",
    "fish",
    "nu",
    "powershell",
    "pwsh",
    "sh",
    "zsh",
];

/// A service that no manager claims still works in one of these folders, or in the root.
const SYSTEM_FOLDERS: [&str; 12] = [
    "/dev",
    "/etc",
    "/proc",
    "/run",
    "/sys",
    "/usr/lib",
    "/usr/sbin",
    "/var/cache",
    "/var/lib",
    "/var/log",
    "/var/spool",
    "/private/var/db",
];

/// The guards that still look after their processes, and the command that is asking.
pub struct Owners {
    /// The running guards' own processes.
    guards: HashSet<Process>,
    /// A guard that has detached its command stays until that ends, and looks after nothing.
    released: HashSet<Process>,
    /// The guards' members, where those cannot be known by their ancestors.
    members: HashSet<u32>,
    this: Process,
}

impl Owners {
    pub fn new(records: &[Record]) -> io::Result<Self> {
        let (running, over): (Vec<_>, Vec<_>) = (records.iter())
            .filter(|record| record.is_of_this_boot())
            .cloned()
            .partition(|record| record.state() == State::Running);
        let own_processes = |records: &[Record]| {
            let each = records.iter().flat_map(|it| [Some(it.guard), it.keeper]);
            HashSet::from_iter(each.flatten())
        };
        let asked = if os::KEEPER_ADOPTS_ORPHANS {
            &[]
        } else {
            &running[..]
        };
        let mut members = HashSet::new();
        for (guard, answer) in asked.iter().zip(Client::processes_of_each(asked)) {
            match answer {
                Ok(entries) => members.extend(entries.iter().map(|entry| entry.pid)),
                Err(_) if guard.keeper.is_some_and(|keeper| !keeper.is_running()) => {}
                Err(error) => {
                    return Err(io::Error::other(format!(
                        "cannot ask {} ({error}), so its processes cannot be told from strays",
                        guard.title()
                    )));
                }
            }
        }
        Ok(Self {
            guards: own_processes(&running),
            released: own_processes(&over),
            members,
            this: Process::current()?,
        })
    }

    /// Whether a guard is above this process.
    pub fn are_above(&self, process: Process) -> bool {
        ancestors(process).into_iter().any(|above| {
            let has_keepers_name = |seen| is_keeper(&seen, &os::command_line(&seen));
            self.guards.contains(&above)
                || !self.released.contains(&above) && reread(above).is_some_and(has_keepers_name)
        })
    }

    /// Whether this is a guard, a guard's member, or the command that is asking.
    pub fn include(&self, row: &Row) -> bool {
        row.is_keeper
            || row.process == self.this
            || is_started(&row.description.argv)
            || self.guards.contains(&row.process)
            || self.members.contains(&row.process.pid())
    }
}

/// Whether a service or a desktop application is among these, of which each follows its parent.
pub fn has_service_or_application(family: &[Row]) -> bool {
    // A browser that a test drives has no window, and neither have its helpers.
    let mut headless = Vec::new();
    family.iter().any(|row| {
        let mut words = row.description.argv.iter();
        let is_headless = row.parent.is_some_and(|parent| headless[parent])
            || words.any(|word| word.contains("-headless"));
        headless.push(is_headless);
        reread(row.process).is_some_and(|seen| match os::role_of(&seen) {
            Role::Service => true,
            Role::Application => !is_headless,
            Role::Other => false,
        })
    })
}

/// Whether an orphan, given with its descendants, seems to have been meant to outlive its parent.
pub fn is_meant_to_stay(family: &[Row]) -> bool {
    let folder = family.first().and_then(|top| top.description.cwd.as_ref());
    folder.is_none_or(|folder| is_system_folder(folder))
        || (family.iter()).any(|row| is_resident_or_prompt(&row.description))
}

fn is_system_folder(folder: &Path) -> bool {
    folder.parent().is_none()
        || SYSTEM_FOLDERS.iter().any(|it| folder.starts_with(it))
        || std::env::var_os("SystemRoot").is_some_and(|it| folder.starts_with(it))
}

fn is_resident_or_prompt(about: &Description) -> bool {
    let program = program_name(about.argv.first().unwrap_or(&about.name)).to_lowercase();
    // A login shell's name begins with a dash, and a title may go on after a colon.
    let program = program.trim_start_matches('-').split(':').next();
    let program = program.unwrap_or_default();
    let arguments = about.argv.get(1..).unwrap_or_default();
    let has_script = arguments.iter().any(|word| !word.starts_with('-'));
    let stays_open = (arguments.iter()).any(|it| matches!(&*it.to_lowercase(), "/k" | "-noexit"));
    RESIDENTS.contains(&program) || SHELLS.contains(&program) && (stays_open || !has_script)
}

fn reread(process: Process) -> Option<ProcessInfo> {
    System.reread_process(identity_of(process)).ok()?
}
