//! Terminal sessions.

mod asynchronous;
#[cfg(unix)]
mod closing;
mod session;
#[cfg(unix)]
mod shells;
#[cfg(unix)]
mod streams;

use std::io::Read;
use std::time::Duration;

use nostray::terminal::{Close, Size, Terminal};
use nostray_suite::{FOREVER, TestDir};

const SHORT: Duration = Duration::from_millis(50);

/// Every step of a close with short waits, for a member that ignores them.
fn quick_close() -> Close {
    patient_close().hang_up_wait(SHORT).grace(SHORT)
}

/// Every step of a close with endless waits, so that a step ends only when the tree reacts to it.
fn patient_close() -> Close {
    let close = Close::graceful().hang_up_wait(FOREVER);
    close.grace(FOREVER).confirm_within(FOREVER)
}

/// The fixture on a terminal, once it has reached its `ready` step.
#[track_caller]
fn open(dir: &TestDir, steps: &str) -> Terminal {
    let terminal = dir
        .stray(steps)
        .command()
        .spawn_terminal(Size::default())
        .unwrap();
    dir.wait_ready();
    terminal
}

#[track_caller]
fn rest_of(mut terminal: impl Read) -> String {
    let mut shown = Vec::new();
    terminal.read_to_end(&mut shown).unwrap();
    String::from_utf8_lossy(&shown).into_owned()
}

/// Wine runs a program on a pseudoconsole, but carries neither its input nor its output.
fn carries_text() -> bool {
    !(cfg!(windows) && std::env::var_os("WINELOADER").is_some())
}

const WINE: &str = "Wine's pseudoconsoles carry no text";
