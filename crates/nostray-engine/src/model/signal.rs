use serde::{Deserialize, Serialize};

/// A signal, by a name that means the same on every system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Signal {
    /// `SIGHUP`.
    Hangup,
    /// `SIGINT`.
    Interrupt,
    /// `SIGQUIT`.
    Quit,
    /// `SIGTERM`.
    Terminate,
    /// `SIGKILL`.
    Kill,
    /// `SIGUSR1`.
    User1,
    /// `SIGUSR2`.
    User2,
    /// `SIGSTOP`.
    Stop,
    /// `SIGCONT`.
    Continue,
    /// Any other Unix signal, by its number.
    Other(i32),
}

const NAMES: [(Signal, &str); 9] = [
    (Signal::Hangup, "HUP"),
    (Signal::Interrupt, "INT"),
    (Signal::Quit, "QUIT"),
    (Signal::Terminate, "TERM"),
    (Signal::Kill, "KILL"),
    (Signal::User1, "USR1"),
    (Signal::User2, "USR2"),
    (Signal::Stop, "STOP"),
    (Signal::Continue, "CONT"),
];

impl Signal {
    /// Reads a name that every system knows, with or without `SIG`, in any case.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let name = name.strip_prefix("SIG").unwrap_or(&name);
        NAMES
            .iter()
            .find(|(_, known)| *known == name)
            .map(|&(signal, _)| signal)
    }

    /// Its name without `SIG`, or else its number.
    pub(crate) fn name(self) -> String {
        match (self, NAMES.iter().find(|(known, _)| *known == self)) {
            (Self::Other(number), _) => number.to_string(),
            (_, named) => named.map_or("", |(_, name)| name).into(),
        }
    }
}
