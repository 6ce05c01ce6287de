//! A home directory that is thrown away.

use std::fs;
use std::path::{Component, PathBuf};

use nostray::Command;

use crate::files::temp_dir::Scratch;
use crate::os::make_ours;
use crate::status::Failure;

/// Variables that name a place inside the home, as nostray-test's `Home` has them.
const PLACES: [(&str, &str); 7] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_RUNTIME_DIR", ".run"),
    ("APPDATA", "AppData/Roaming"),
    ("LOCALAPPDATA", "AppData/Local"),
];

/// Variables that would lead a shell back to the real home, or belie the terminal's size.
const DROPPED: [&str; 6] = ["ZDOTDIR", "HISTFILE", "ENV", "BASH_ENV", "COLUMNS", "LINES"];

/// Dropping it removes it.
pub struct Home(Scratch);

impl Home {
    pub fn create() -> Result<Self, Failure> {
        let create = || {
            let home = Self(Scratch::create("nostray-home-")?);
            make_ours(home.0.path())?;
            for (_, place) in PLACES {
                fs::create_dir_all(home.place(place))?;
                make_ours(&home.place(place))?;
            }
            // Without it zsh greets a new user with a menu, which would take what is typed.
            fs::write(home.0.path().join(".zshrc"), "").map(|()| home)
        };
        create().map_err(|error| Failure::new(format!("cannot make a home directory: {error}")))
    }

    /// With this system's separators.
    fn place(&self, place: &str) -> PathBuf {
        self.0.path().join(PathBuf::from_iter(place.split('/')))
    }

    pub fn move_in(&self, command: &mut Command) {
        command.envs([("HOME", self.0.path()), ("USERPROFILE", self.0.path())]);
        command.envs(PLACES.map(|(name, place)| (name, self.place(place))));
        let mut components = self.0.path().components();
        if let Some(Component::Prefix(drive)) = components.next() {
            command.env("HOMEDRIVE", drive.as_os_str());
            command.env("HOMEPATH", components.as_path());
        }
        command.env("TERM", "xterm-256color");
        for name in DROPPED {
            command.env_remove(name);
        }
    }
}
