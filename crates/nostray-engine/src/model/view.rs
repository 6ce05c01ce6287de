//! The members as the stop machine sees them.

use std::time::Duration;

use super::Class;
use super::Identity;

/// A member, as far as the stop policy needs to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: Identity,
    pub alive: bool,
    pub age: Duration,
    pub class: Class,
    pub settle: Option<Duration>,
    /// It was judged by a command line that an exec may be about to replace.
    pub is_starting: bool,
    pub input: Input,
}

/// What a member's standard input is, which tells a filter from other members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Input {
    #[default]
    Other,
    /// A pipe that is the standard output or error of another member.
    Fed,
    /// A pipe whose writers have all gone.
    Ended {
        /// The member is computing, has read or written since the last listing, or waits for room
        /// in its own output.
        is_delivering: bool,
    },
}

/// A listing with its members judged.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub entries: Vec<Entry>,
    pub complete: bool,
    /// A member has been found outside the keeper's subtree, so the kernel's proof cannot come.
    pub has_lost_proof: bool,
}

impl View {
    pub fn alive(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.alive)
    }

    pub fn only(&self, is_wanted: impl Fn(&Entry) -> bool) -> Self {
        let entries = self.entries.iter().copied().filter(is_wanted).collect();
        Self { entries, ..*self }
    }

    pub fn has(&self, class: Class) -> bool {
        self.alive().any(|entry| entry.class == class)
    }
}
