//! Terminal sessions that close completely.
//!
//! A [`Terminal`] is a [`Tree`](crate::Tree) on a pseudo-terminal of its own. Closing it ends every
//! member: a job in the foreground, a stopped one, one under `nohup`, and a daemon.
//!
//! ```no_run
//! use std::io::{Read, Write};
//!
//! use nostray::Command;
//! use nostray::terminal::{Close, Size};
//!
//! let mut terminal = Command::new("bash").spawn_terminal(Size::default())?;
//! terminal.write_all(b"nohup sleep 1000 &\r")?;
//! let outcome = terminal.close(Close::graceful())?; // hang up, wait; terminate, wait; kill; confirm
//! assert!(outcome.verdict.is_gone());
//! let mut last_output = Vec::new();
//! terminal.read_to_end(&mut last_output)?;
//! # Ok::<(), std::io::Error>(())
//! ```

pub(crate) mod blocking;
mod close;
mod session;
#[cfg(feature = "tokio")]
pub mod tokio;

pub use blocking::{Attachment, Terminal, close_all};
pub use close::Close;

/// The size of a terminal, in characters. The default is 80 by 24.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Size {
    /// Its width.
    pub columns: u16,
    /// Its height.
    pub rows: u16,
}

impl Size {
    /// A size of `columns` by `rows`. A terminal takes 1 to 32767 of each.
    pub const fn new(columns: u16, rows: u16) -> Self {
        Self { columns, rows }
    }

    fn checked(self) -> std::io::Result<(u16, u16)> {
        let Self { columns, rows } = self;
        if [columns, rows]
            .iter()
            .all(|side| (1..1 << 15).contains(side))
        {
            return Ok((columns, rows));
        }
        let cause = format!("a terminal cannot have {columns} columns and {rows} rows");
        Err(std::io::Error::new(std::io::ErrorKind::InvalidInput, cause))
    }
}

impl Default for Size {
    fn default() -> Self {
        Self::new(80, 24)
    }
}
