//! Who is a member, on a system that gives orphans to process 1 and does not say whom a fork made.
//!
//! A process is a member if a member made it. Where its parent left before anyone looked, it is
//! one if it carries something of the root's and nothing shows it to be a stranger.

pub mod arguments;
mod kernel;
mod signal;
#[cfg(test)]
mod simulation;
mod subtrees;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io;

pub use kernel::{Clue, Kernel, Look, Numbers, Tracker, identity};
pub use signal::signal;
pub use subtrees::subtrees;

use crate::model::{Identity, Listing, ProcessInfo};

/// How often the system's processes are read again while members come and go.
const MAX_ROUNDS: usize = 8;

const ADOPTER: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kin {
    Member,
    Stranger,
    /// Its ancestry ends in a gap, and it shows no clue. It is asked again at each round.
    Unknown,
}

/// A process that is no older than the root.
struct SeenProcess {
    pid: u32,
    kin: Kin,
    /// The pid and serial of the member that made it, until another process takes that pid.
    parent: Option<(u32, u64)>,
    tag: Option<u32>,
    /// It could fork no more before the current round began.
    has_ended: bool,
}

pub struct AncestryTracker {
    root_serial: u64,
    adopter_serial: u64,
    /// Whether [`Numbers::first_parent_version`] passed its test.
    trusts_versions: bool,
    /// By serial. The dead stay until their children have been seen.
    known: HashMap<u64, SeenProcess>,
    /// The serial of each version that was seen.
    versions: HashMap<i32, u64>,
}

/// One reading of the system's processes.
#[derive(Default)]
struct Round {
    /// Those no older than the root, oldest first.
    young: Vec<(u32, Numbers)>,
    unreadable: HashSet<u32>,
    /// Those that were listed, but gone when asked about.
    vanished: HashSet<u32>,
    members: Vec<ProcessInfo>,
    /// A query failed that might have shown a member.
    has_failed: bool,
    /// Somebody may have forked after the pids were listed, with nothing left to tell of it.
    is_unsteady: bool,
}

impl AncestryTracker {
    /// For a root that `keeper` has forked, and that has not run yet.
    pub fn new(keeper: u32, root: u32, os: &impl Tracker) -> io::Result<Self> {
        let numbers = |pid| {
            os.kernel()
                .numbers(pid)?
                .ok_or(io::Error::from(io::ErrorKind::NotFound))
        };
        let (keepers, roots) = (numbers(keeper)?, numbers(root)?);
        if roots.parent_serial != keepers.serial || roots.serial <= keepers.serial {
            return Err(io::Error::other(
                "the system's unique ids do not show ancestry",
            ));
        }
        os.watch(root);
        let first = SeenProcess {
            kin: Kin::Member,
            ..SeenProcess::new(root)
        };
        Ok(Self {
            root_serial: roots.serial,
            adopter_serial: numbers(ADOPTER).map_or(1, |adopter| adopter.serial),
            trusts_versions: roots.first_parent_version == keepers.version,
            known: HashMap::from([(roots.serial, first)]),
            versions: HashMap::from([(roots.version, roots.serial)]),
        })
    }

    /// The members, oldest first. Call it after each fork and exec too, while the trail is fresh.
    pub fn list(&mut self, os: &impl Tracker) -> io::Result<Listing> {
        let mut round = Round::default();
        for _ in 0..MAX_ROUNDS {
            round = self.read(os, &round.vanished)?;
            self.recognise(&mut round, os);
            self.note_absences(&mut round);
            if !round.is_unsteady {
                break;
            }
        }
        // An unreadable pid may stand for two members. Only the younger can still have it.
        let members = &mut round.members;
        members.sort_by_key(|member| (member.id.pid, Reverse(member.id.serial)));
        members.dedup_by_key(|member| member.id.pid);
        members.sort_by_key(|member| member.id.serial);
        Ok(Listing {
            complete: !round.is_unsteady && !round.has_failed,
            processes: round.members,
        })
    }

    /// Members that are seen from now on inherit the tag from their parents.
    pub fn tag(&mut self, member: Identity, tag: u32) {
        if let Some(member) = self.known.get_mut(&member.serial) {
            member.tag = Some(tag);
        }
    }

    pub fn tag_of(&self, member: Identity) -> Option<u32> {
        self.known.get(&member.serial)?.tag
    }

    fn read(&self, os: &impl Tracker, vanished_before: &HashSet<u32>) -> io::Result<Round> {
        let mut round = Round::default();
        for pid in os.kernel().pids()? {
            match os.kernel().numbers(pid) {
                Ok(Some(numbers)) if numbers.serial < self.root_serial => {}
                Ok(Some(numbers)) => round.young.push((pid, numbers)),
                Ok(None) => {
                    round.is_unsteady |= !vanished_before.contains(&pid);
                    round.vanished.insert(pid);
                }
                Err(error) => {
                    // A sandbox refuses to show what is outside it, and members are inside.
                    round.has_failed |= error.kind() != io::ErrorKind::PermissionDenied;
                    round.unreadable.insert(pid);
                }
            }
        }
        round.young.sort_by_key(|(_, numbers)| numbers.serial);
        Ok(round)
    }

    fn recognise(&mut self, round: &mut Round, os: &impl Tracker) {
        let holders: HashMap<u32, u64> = (round.young.iter())
            .map(|(pid, numbers)| (*pid, numbers.serial))
            .collect();
        for &(pid, numbers) in &round.young {
            self.versions.insert(numbers.version, numbers.serial);
            let mut process = (self.known.remove(&numbers.serial)).unwrap_or(SeenProcess::new(pid));
            let was_member = process.kin == Kin::Member;
            if process.kin == Kin::Unknown {
                self.trace_descent(&mut process, &numbers);
            }
            if process.kin != Kin::Stranger {
                let clue = (process.kin == Kin::Unknown).then(|| kin_by_clues(pid, os));
                // This look comes after the clues: if the process still has its pid, they were its own.
                let look = os
                    .kernel()
                    .look(pid)
                    .map(|look| look.filter(|look| look.info.id.serial == numbers.serial));
                if let (Some(kin), Ok(Some(_))) = (clue, &look) {
                    process.kin = kin;
                }
                let ends = matches!(
                    &look,
                    Ok(None)
                        | Ok(Some(Look {
                            is_ending: true,
                            ..
                        }))
                );
                round.is_unsteady |= ends && !process.has_ended;
                process.has_ended = ends;
                round.has_failed |= look.is_err();
                if process.kin == Kin::Member {
                    if !was_member {
                        // A fork before the watch raised no event, so the next round looks for it.
                        os.watch(pid);
                        round.is_unsteady = true;
                    }
                    process.parent.take_if(|(pid, serial)| {
                        holders.get(pid).is_some_and(|holder| holder != serial)
                    });
                    round.members.extend(match look {
                        Ok(look) => look.map(|look| process.with_first_parent(look.info)),
                        Err(_) => Some(process.unreadable(numbers.serial)),
                    });
                }
            }
            self.known.insert(numbers.serial, process);
        }
    }

    fn trace_descent(&self, process: &mut SeenProcess, numbers: &Numbers) {
        let by_version = || {
            let serial = self.versions.get(&numbers.first_parent_version)?;
            self.known
                .get_key_value(serial)
                .filter(|_| self.trusts_versions)
        };
        match self
            .known
            .get_key_value(&numbers.parent_serial)
            .or_else(by_version)
        {
            Some((&serial, parent)) => {
                process.kin = parent.kin;
                if parent.kin == Kin::Member {
                    (process.parent, process.tag) = (Some((parent.pid, serial)), parent.tag);
                }
            }
            // The adopter's serial says nothing: an orphan's exec puts it in place of the parent's.
            None if numbers.parent_serial == self.adopter_serial => {}
            None if numbers.parent_serial < self.root_serial => process.kin = Kin::Stranger,
            None => {}
        }
    }

    fn note_absences(&mut self, round: &mut Round) {
        let present: HashSet<u64> = round.young.iter().map(|(_, seen)| seen.serial).collect();
        let may_hide_children = round.has_failed;
        self.known.retain(|&serial, process| {
            if present.contains(&serial) {
                return true;
            }
            if round.unreadable.contains(&process.pid) {
                if process.kin == Kin::Member {
                    round.members.push(process.unreadable(serial));
                    round.has_failed = true;
                }
                return true;
            }
            // If it had ended before this round, this round has shown all its children.
            let had_ended = std::mem::replace(&mut process.has_ended, true);
            round.is_unsteady |= !had_ended && process.kin != Kin::Stranger;
            !had_ended || may_hide_children
        });
        self.versions
            .retain(|_, serial| self.known.contains_key(serial));
    }
}

/// What launchd starts for a member, such as a browser, may get its environment and be its
/// responsibility, but has a coalition of its own.
fn kin_by_clues(pid: u32, os: &impl Tracker) -> Kin {
    let clues = [Clue::Descriptor, Clue::Responsibility, Clue::Marker];
    match os.shares_coalition(pid) {
        Some(false) => Kin::Stranger,
        Some(true) if clues.into_iter().any(|clue| os.shows(pid, clue)) => Kin::Member,
        _ => Kin::Unknown,
    }
}

impl SeenProcess {
    fn new(pid: u32) -> Self {
        Self {
            pid,
            kin: Kin::Unknown,
            parent: None,
            tag: None,
            has_ended: false,
        }
    }

    fn with_first_parent(&self, info: ProcessInfo) -> ProcessInfo {
        let ppid = self.parent.map_or(info.ppid, |(pid, _)| pid);
        ProcessInfo { ppid, ..info }
    }

    fn unreadable(&self, serial: u64) -> ProcessInfo {
        self.with_first_parent(ProcessInfo::hidden(identity(self.pid, serial), ADOPTER))
    }
}
