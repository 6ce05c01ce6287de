//! Tells a user's default server from a private one.
//!
//! A client starts such a server on demand, and the user's other clients then find it at the same
//! address. "Default" means the address that a client would use in the guard's own environment, or
//! with nothing set. A server whose environment cannot be read is classified by its arguments alone.

use std::path::Path;

use crate::model::{Lookup, Question};

#[derive(Clone, Copy)]
pub enum Server {
    GnuPg,
    SshMaster,
    Tmux,
    Screen,
    Emacs,
    Adb,
}

/// Reads a variable of the guard's own environment.
type Ours<'a> = &'a dyn Fn(&str) -> Option<String>;

const ADB_PORT: &str = "5037";

impl Server {
    pub fn is_default(self, argv: &[String], ask: Lookup<'_>, ours: Ours<'_>) -> bool {
        let [title, arguments @ ..] = argv else {
            return false;
        };
        match self {
            Self::GnuPg => is_default_gnupg(arguments, ask, ours),
            // No socket is the default. One under `~/.ssh` comes from the user's own settings.
            Self::SshMaster => {
                (title.strip_prefix("ssh: ").zip(ours("HOME"))).is_some_and(|(socket, home)| {
                    Path::new(socket).starts_with(Path::new(&home).join(".ssh"))
                })
            }
            Self::Tmux => {
                // A server keeps the command line of the client that forked it.
                ask(Question::Name).as_deref() != Some("tmux: client")
                    && !names_tmux_socket(arguments)
                    && !is_changed("TMUX_TMPDIR", ask, ours)
                    && !is_changed("TMUX", ask, ours)
            }
            Self::Screen => !is_changed("SCREENDIR", ask, ours),
            Self::Emacs => {
                let folder = match variable("XDG_RUNTIME_DIR", ask) {
                    Some(_) => "XDG_RUNTIME_DIR",
                    None => "TMPDIR",
                };
                !names_emacs_socket(arguments) && !is_changed(folder, ask, ours)
            }
            Self::Adb => {
                let address = value_of("-L", arguments).or(value_of("-P", arguments));
                address.is_none_or(|address| {
                    let port = address.rsplit(':').next();
                    port == Some(ADB_PORT)
                        || port == ours("ANDROID_ADB_SERVER_PORT").as_deref()
                        || Some(address) == ours("ADB_SERVER_SOCKET").as_deref()
                })
            }
        }
    }
}

fn variable(name: &str, ask: Lookup<'_>) -> Option<String> {
    ask(Question::Variable(name)).filter(|value| !value.is_empty())
}

/// Whether the command gave the server a path of its own in this variable.
fn is_changed(name: &str, ask: Lookup<'_>, ours: Ours<'_>) -> bool {
    variable(name, ask)
        .is_some_and(|theirs| ours(name).is_none_or(|ours| Path::new(&ours) != Path::new(&theirs)))
}

/// The value in `OPTION VALUE` or in `OPTION=VALUE`.
fn value_of<'a>(option: &str, arguments: &'a [String]) -> Option<&'a str> {
    let mut places = arguments.iter().enumerate();
    places.find_map(|(place, argument)| match argument.strip_prefix(option)? {
        "" => arguments.get(place + 1).map(String::as_str),
        joined => joined.strip_prefix('='),
    })
}

fn is_default_gnupg(arguments: &[String], ask: Lookup<'_>, ours: Ours<'_>) -> bool {
    // With `--server` it serves one client, through its standard input.
    if !arguments.iter().any(|argument| argument == "--daemon") {
        return false;
    }
    let named = value_of("--homedir", arguments).map(String::from);
    let Some(home) = named.or_else(|| variable("GNUPGHOME", ask)) else {
        return !is_changed("HOME", ask, ours);
    };
    let defaults = [("GNUPGHOME", ""), ("HOME", ".gnupg"), ("APPDATA", "gnupg")];
    defaults.into_iter().any(|(name, below)| {
        ours(name).is_some_and(|folder| Path::new(&folder).join(below) == Path::new(&home))
    })
}

/// Reads the options before tmux's command, as `getopt` does. The command has options of its own:
/// the `-S` in `tmux new -d \; capture-pane -S 0` names no socket.
fn names_tmux_socket(arguments: &[String]) -> bool {
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(letters) = arguments.next().and_then(|it| it.strip_prefix('-')) {
        let Some(at) = letters.find(['c', 'f', 'L', 'S', 'T']) else {
            continue;
        };
        let (option, joined) = letters[at..].split_at(1);
        let value = Some(joined).filter(|it| !it.is_empty());
        let value = value.or_else(|| arguments.next());
        if option == "S" || (option == "L" && value != Some("default")) {
            return true;
        }
    }
    false
}

/// On macOS the daemon starts itself again, with its descriptors on a line before the name.
fn names_emacs_socket(arguments: &[String]) -> bool {
    let mut names = arguments.iter().filter_map(|argument| {
        let (_, value) = argument.strip_prefix('-')?.split_once("daemon=")?;
        value.rsplit('\n').next()
    });
    names.any(|name| !["", "server"].contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::known::{KnownKind, recognise};

    /// `theirs` and `ours` are environments, as `NAME=VALUE` words. Arguments are separated by `|`.
    fn is_default(line: &str, theirs: &str, ours: &str) -> bool {
        let get = |words: &str, name: &str| {
            let mut pairs = words.split(' ').filter_map(|word| word.split_once('='));
            pairs.find_map(|(key, value)| (key == name).then(|| value.to_owned()))
        };
        let argv = Vec::from_iter(line.split('|').map(String::from));
        let KnownKind::PerUser(server) = recognise(&argv).expect(line).1.kind else {
            panic!("{line} is no per-user server");
        };
        let ask: Lookup<'_> = &mut |question| match question {
            Question::Variable(name) => get(theirs, name),
            _ => None,
        };
        server.is_default(&argv, ask, &|name| get(ours, name))
    }

    #[test]
    fn server_at_the_default_address_is_shared() {
        for (line, theirs, ours) in [
            ("tmux|new|-d", "", ""),
            ("tmux|-f|-L|-Ldefault|new|;|capture-pane|-S|0", "", ""),
            ("tmux|new", "HOME=/other", "HOME=/h"),
            ("tmux|new", "TMUX_TMPDIR=/t/", "TMUX_TMPDIR=/t"),
            ("tmux|new", "TMUX_TMPDIR=", "TMUX_TMPDIR=/t"),
            ("SCREEN|-dmS|x", "", ""),
            ("gpg-agent|--homedir|/h/.gnupg|--daemon", "", "HOME=/h"),
            ("dirmngr|--daemon|--homedir=/g/", "", "GNUPGHOME=/g"),
            ("keyboxd|--daemon", "HOME=/h", "HOME=/h"),
            ("ssh: /h/.ssh/control/a [mux]", "", "HOME=/h"),
            (
                "emacs|--daemon",
                "XDG_RUNTIME_DIR=/r TMPDIR=/t",
                "XDG_RUNTIME_DIR=/r",
            ),
            ("Emacs|--bg-daemon=\n3,4\n", "", ""),
            ("adb|-L|tcp:5037|fork-server|server", "", ""),
            (
                "adb|-P|6000|fork-server|server",
                "",
                "ANDROID_ADB_SERVER_PORT=6000",
            ),
        ] {
            assert!(is_default(line, theirs, ours), "{line} with {theirs}");
        }
    }

    #[test]
    fn server_at_another_address_is_private() {
        for (line, theirs) in [
            ("tmux|-L|mine|new", ""),
            ("tmux|-f|/dev/null|-2uS/s|new", ""),
            ("tmux|new", "TMUX_TMPDIR=/t"),
            ("tmux|new", "TMUX=/s,1,0"),
            ("SCREEN|-dmS|x", "SCREENDIR=/s"),
            ("gpg-agent|--homedir|/g|--daemon", "HOME=/h"),
            ("gpg-agent|--daemon", "HOME=/h GNUPGHOME=/g"),
            ("gpg-agent|--daemon", "HOME=/other"),
            ("gpg-agent|--server", "HOME=/h"),
            ("ssh: /h/.ssh-other/a [mux]", ""),
            ("emacs|--daemon=mine", ""),
            ("emacs|--daemon", "TMPDIR=/t"),
            ("adb|-L|tcp:15037|fork-server|server", ""),
        ] {
            assert!(!is_default(line, theirs, "HOME=/h"), "{line} with {theirs}");
        }
    }
}
