//! The members as the stop machine sees them.

use std::time::Duration;

use super::{Class, Identity};

/// A member, as far as the stop machine needs to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: Identity,
    /// Its parent, if that is a member.
    pub parent: Option<Identity>,
    pub alive: bool,
    pub age: Duration,
    pub class: Class,
    /// Replaces the run's settle for this member.
    pub settle: Option<Duration>,
    /// Its class rests on a command line that an exec may be about to replace.
    pub is_starting: bool,
    pub input: Input,
    pub freezing: Freezing,
}

impl Entry {
    /// Whether it is stopped with the bulk of the tree: it is neither spared nor a janitor.
    pub fn is_ordinary(&self) -> bool {
        matches!(self.class, Class::Suspect | Class::Allowed)
    }
}

/// Whether a member has been sent SIGSTOP and is not suspended yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Freezing {
    #[default]
    No,
    Running,
    /// It is waiting for something in the kernel.
    Blocked,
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

/// A listing whose members have been classified.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub entries: Vec<Entry>,
    pub complete: bool,
    /// A member has been found outside the keeper's subtree, so the kernel's proof cannot come.
    pub has_lost_proof: bool,
    /// There may be members that no listing will ever show, so the tree cannot be called gone.
    pub may_have_lost_members: bool,
}

impl View {
    pub fn alive(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.alive)
    }

    pub fn alive_ids(&self) -> Vec<Identity> {
        self.alive().map(|entry| entry.id).collect()
    }

    pub fn only(&self, is_wanted: impl Fn(&Entry) -> bool) -> Self {
        let entries = self.entries.iter().copied().filter(is_wanted).collect();
        Self { entries, ..*self }
    }

    pub fn has(&self, class: Class) -> bool {
        self.alive().any(|entry| entry.class == class)
    }
}
