//! Decides who is a member, on a system that gives orphans to launchd and does not say which child
//! a fork made.
//!
//! A process is a member if a member forked it. If its parent exited before the keeper saw either
//! of them, it is a member if a member made its session, or if it has one of the root's markers
//! and nothing shows it to be a stranger.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io;

use super::older_processes::OlderProcesses;
use crate::model::{Listing, ProcessInfo};
use crate::os::algorithms::xnu::{KernelIds, ProcessStatus, identity};
use crate::os::tracker_api::{LAUNCHD, Marker, MembershipApi, RootIds};

/// How often the system's processes are read again while members come and go.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    Member,
    Stranger,
    /// One of its ancestors was never seen, and it has no marker. Each round examines it again.
    Unknown,
}

/// A process that is no older than the root.
pub(super) struct KnownProcess {
    pid: u32,
    relation: Relation,
    /// The pid and serial of the member that made it, until another process takes that pid.
    parent: Option<(u32, u64)>,
    tag: Option<u32>,
    /// It could fork no more before the current round began.
    has_ended: bool,
}

pub struct Membership {
    root_serial: u64,
    launchd_serial: u64,
    /// Whether [`KernelIds::first_parent_version`] was right for the root, as it is from macOS 15.4.
    trusts_versions: bool,
    /// By serial. A dead process stays here until its children have been seen.
    pub(super) known: HashMap<u64, KnownProcess>,
    /// The serial of each version that was seen.
    pub(super) versions: HashMap<i32, u64>,
    older: OlderProcesses,
}

/// One reading of the system's processes.
#[derive(Default)]
struct Round {
    /// The processes that are no older than the root, oldest first.
    young: Vec<(u32, KernelIds)>,
    unreadable: HashSet<u32>,
    /// The pids that were listed, but were free when their ids were read.
    vanished: HashSet<u32>,
    /// Each with its serial.
    members: Vec<(u64, ProcessInfo)>,
    /// A query failed that might have shown a member.
    has_failed: bool,
    /// A process may have forked after the pids were listed, and no event will report that fork.
    needs_another: bool,
}

impl Membership {
    pub fn new(root: u32, ids: RootIds) -> Self {
        let first = KnownProcess {
            relation: Relation::Member,
            ..KnownProcess::new(root)
        };
        Self {
            root_serial: ids.root.serial,
            launchd_serial: ids.launchd_serial,
            trusts_versions: ids.root.first_parent_version == ids.keeper.version,
            known: HashMap::from([(ids.root.serial, first)]),
            versions: HashMap::from([(ids.root.version, ids.root.serial)]),
            older: OlderProcesses::default(),
        }
    }

    /// Without this, an orphan that runs an exec before it is seen cannot be traced to its parent.
    pub fn knows_first_parents(&self) -> bool {
        self.trusts_versions
    }

    /// The members, oldest first. Call it after each fork and exec too, before the new process
    /// loses its parent.
    pub fn list(&mut self, os: &dyn MembershipApi) -> io::Result<Listing> {
        let mut round = Round::default();
        for _ in 0..MAX_ROUNDS {
            round = self.read(os, &round.vanished)?;
            self.recognise(&mut round, os);
            self.note_absences(&mut round);
            if !round.needs_another {
                break;
            }
        }
        // An unreadable pid may stand for two members. Only the younger can still have it.
        let members = &mut round.members;
        members.sort_by_key(|(serial, member)| (member.id.pid, Reverse(*serial)));
        members.dedup_by_key(|(_, member)| member.id.pid);
        members.sort_by_key(|(serial, _)| *serial);
        Ok(Listing {
            complete: !round.needs_another && !round.has_failed,
            processes: Vec::from_iter(round.members.into_iter().map(|(_, member)| member)),
        })
    }

    /// Members that are seen from now on inherit the tag from their parents.
    pub fn tag(&mut self, serial: u64, tag: u32) {
        if let Some(member) = self.known.get_mut(&serial) {
            member.tag = Some(tag);
        }
    }

    pub fn tag_of(&self, serial: u64) -> Option<u32> {
        self.known.get(&serial)?.tag
    }

    fn read(
        &mut self,
        os: &dyn MembershipApi,
        vanished_before: &HashSet<u32>,
    ) -> io::Result<Round> {
        let mut round = Round::default();
        let mut pids = os.kernel().pids()?;
        self.older.forget_exited(os);
        pids.retain(|&pid| !self.older.contains(pid));
        for pid in pids {
            match os.kernel().ids(pid) {
                Ok(Some(ids)) if ids.serial < self.root_serial => self.older.note(pid, os),
                Ok(Some(ids)) => round.young.push((pid, ids)),
                Ok(None) => {
                    round.needs_another |= !vanished_before.contains(&pid);
                    round.vanished.insert(pid);
                }
                Err(error) => {
                    // A sandbox refuses to show what is outside it, and members are inside.
                    round.has_failed |= error.kind() != io::ErrorKind::PermissionDenied;
                    round.unreadable.insert(pid);
                }
            }
        }
        round.young.sort_by_key(|(_, ids)| ids.serial);
        Ok(round)
    }

    fn recognise(&mut self, round: &mut Round, os: &dyn MembershipApi) {
        let holders: HashMap<u32, u64> = (round.young.iter())
            .map(|(pid, ids)| (*pid, ids.serial))
            .collect();
        for &(pid, ids) in &round.young {
            self.versions.insert(ids.version, ids.serial);
            let mut process = (self.known.remove(&ids.serial)).unwrap_or(KnownProcess::new(pid));
            let was_member = process.relation == Relation::Member;
            if process.relation == Relation::Unknown {
                self.trace_descent(&mut process, &ids);
            }
            if process.relation != Relation::Stranger {
                let marker = (process.relation == Relation::Unknown).then(|| {
                    match self.is_in_members_session(pid, ids.serial, &holders, os) {
                        true => Relation::Member,
                        false => relation_by_markers(pid, os),
                    }
                });
                // The process is read after its markers. If it still has its pid, then the markers
                // were its own, and not those of a later holder of the pid.
                let is_same = |it: &ProcessStatus| os.kernel().serial_of(it.info.id) == ids.serial;
                let status = (os.kernel().read_process(pid)).map(|status| status.filter(is_same));
                if let (Some(relation), Ok(Some(_))) = (marker, &status) {
                    process.relation = relation;
                }
                let ends = status
                    .as_ref()
                    .is_ok_and(|status| status.as_ref().is_none_or(|status| status.is_exiting));
                round.needs_another |= ends && !process.has_ended;
                process.has_ended = ends;
                round.has_failed |= status.is_err();
                if process.relation == Relation::Member {
                    if !was_member {
                        // A fork before the watch raised no event, so the next round looks for it.
                        os.watch(pid);
                        round.needs_another = true;
                    }
                    process.parent.take_if(|(pid, serial)| {
                        holders.get(pid).is_some_and(|holder| holder != serial)
                    });
                    let member = match status {
                        Ok(status) => status.map(|status| process.with_first_parent(status.info)),
                        Err(_) => Some(process.unreadable(ids.serial)),
                    };
                    round
                        .members
                        .extend(member.map(|member| (ids.serial, member)));
                }
            }
            self.known.insert(ids.serial, process);
        }
    }

    fn trace_descent(&self, process: &mut KnownProcess, ids: &KernelIds) {
        let by_version = || {
            let serial = self.versions.get(&ids.first_parent_version)?;
            self.known
                .get_key_value(serial)
                .filter(|_| self.trusts_versions)
        };
        match self
            .known
            .get_key_value(&ids.parent_serial)
            .or_else(by_version)
        {
            Some((&serial, parent)) => {
                process.relation = parent.relation;
                if parent.relation == Relation::Member {
                    (process.parent, process.tag) = (Some((parent.pid, serial)), parent.tag);
                }
            }
            // A parent's serial that is launchd's proves nothing, because any orphan's exec sets it.
            None if ids.parent_serial == self.launchd_serial => {}
            None if ids.parent_serial < self.root_serial => process.relation = Relation::Stranger,
            None => {}
        }
    }

    /// A session can be entered only by birth, so everybody in it descends from its maker. It is
    /// named by the maker's pid, which is not given out while the session lasts. So the member
    /// with that pid is the maker, unless it died and a later holder of the pid made the session.
    fn is_in_members_session(
        &self,
        pid: u32,
        serial: u64,
        holders: &HashMap<u32, u64>,
        os: &dyn MembershipApi,
    ) -> bool {
        let Some(session) = os.session_of(pid) else {
            return false;
        };
        self.known.iter().any(|(&makers_serial, maker)| {
            (maker.pid, maker.relation) == (session, Relation::Member)
                && makers_serial < serial
                && (holders.get(&session) == Some(&makers_serial)
                    || !os.may_have_reused_pids(makers_serial, serial))
        })
    }

    fn note_absences(&mut self, round: &mut Round) {
        let present: HashSet<u64> = round
            .young
            .iter()
            .map(|(_, process)| process.serial)
            .collect();
        let may_hide_children = round.has_failed;
        self.known.retain(|&serial, process| {
            if present.contains(&serial) {
                return true;
            }
            if round.unreadable.contains(&process.pid) {
                if process.relation == Relation::Member {
                    round.members.push((serial, process.unreadable(serial)));
                    round.has_failed = true;
                }
                return true;
            }
            // If it had ended before this round, this round has shown all its children.
            let had_ended = std::mem::replace(&mut process.has_ended, true);
            round.needs_another |= !had_ended && process.relation != Relation::Stranger;
            !had_ended || may_hide_children
        });
        self.versions
            .retain(|_, serial| self.known.contains_key(serial));
    }
}

/// A program that launchd starts at a member's request, such as a browser, may get that member's
/// environment and responsibility. Its coalition, which is a new one, shows it to be a stranger.
fn relation_by_markers(pid: u32, os: &dyn MembershipApi) -> Relation {
    let markers = [Marker::Descriptor, Marker::Responsibility, Marker::Variable];
    match os.shares_coalition(pid) {
        Some(false) => Relation::Stranger,
        Some(true) if markers.into_iter().any(|marker| os.has_marker(pid, marker)) => {
            Relation::Member
        }
        _ => Relation::Unknown,
    }
}

impl KnownProcess {
    fn new(pid: u32) -> Self {
        Self {
            pid,
            relation: Relation::Unknown,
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
        self.with_first_parent(ProcessInfo::hidden(identity(self.pid, serial), LAUNCHD))
    }
}
