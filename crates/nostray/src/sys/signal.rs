use serde::{Deserialize, Serialize};

use super::family::NAMED_SIGNALS;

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

/// Its number on this system, or 0 if it has none.
pub fn signal_number(signal: Signal) -> i32 {
    match signal {
        Signal::Other(number) => number,
        _ => NAMED_SIGNALS
            .iter()
            .find(|(named, _)| *named == signal)
            .map_or(0, |&(_, number)| number),
    }
}

pub fn signal_from_number(number: i32) -> Signal {
    NAMED_SIGNALS
        .iter()
        .find(|(_, named)| *named == number)
        .map_or(Signal::Other(number), |&(signal, _)| signal)
}
