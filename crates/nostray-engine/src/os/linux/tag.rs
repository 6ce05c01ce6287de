//! Marks processes in their soft `RLIMIT_LOCKS`: the kernel ignores it, every descendant inherits
//! it, and `/proc` shows it to anyone.

use std::collections::HashSet;
use std::io;
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use super::{facilities, pidfd, procfs};
use crate::model::Identity;
use crate::os::unix::random;

const NUMBER_BITS: u32 = 28;
const HIGHEST_TAG: u64 = (1 << 63) - 1;
const PASSES: usize = 4;

static HARD_LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| getrlimit(Resource::Locks).maximum);

/// Whether tags can be set and read. gVisor refuses to change the limit, and a hard limit may be
/// lower than a tag.
pub fn is_possible() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let unchanged = getrlimit(Resource::Locks);
        !facilities::is_refused("tag")
            && unchanged.maximum.is_none_or(|hard| hard >= HIGHEST_TAG)
            && prlimit(None, Resource::Locks, unchanged).is_ok()
            && procfs::open(format_args!("self/limits")).err() != Some(Errno::NOENT)
    });
    *ANSWER
}

/// The upper bits of one tree's tags: random, so that nested guards do not mistake each other's.
#[derive(Clone, Copy)]
pub struct Tags(u64);

impl Tags {
    pub fn new() -> Self {
        Self((random() >> 2 | 1 << 62) >> NUMBER_BITS)
    }

    /// The caller must know that `pid` has not been recycled.
    pub fn set_by_pid(self, pid: Pid, number: u32) -> io::Result<()> {
        let number = if number >> NUMBER_BITS == 0 {
            number
        } else {
            0
        };
        let current = Some(self.0 << NUMBER_BITS | u64::from(number));
        prlimit(
            Some(pid),
            Resource::Locks,
            Rlimit {
                current,
                maximum: *HARD_LIMIT,
            },
        )?;
        Ok(())
    }

    pub fn number_of(self, pid: u32) -> Option<u32> {
        let limits = procfs::read(format_args!("{pid}/limits")).ok()?;
        let soft = procfs::line_after(&limits, "Max file locks")?
            .split(' ')
            .next()?;
        let tag: u64 = soft.parse().ok()?;
        (tag >> NUMBER_BITS == self.0).then_some((tag & ((1 << NUMBER_BITS) - 1)) as u32)
    }

    /// Every process of the machine that has one of these tags, oldest first.
    pub fn tagged_processes(self) -> io::Result<Vec<Identity>> {
        let has_tag = |pid| self.number_of(pid).is_some();
        let (mut tagged, mut looked_at) = (Vec::new(), HashSet::new());
        // A tagged process may fork and exit during a pass, so the next one looks at the newcomers.
        for _ in 0..PASSES {
            let newcomers = Vec::from_iter(
                procfs::all_pids()?
                    .into_iter()
                    .filter(|&pid| looked_at.insert(pid)),
            );
            if newcomers.is_empty() {
                break;
            }
            // The pid may be recycled between the tag and the identity, so the tag is read again.
            // If it is recycled after the identity was taken, that identity matches nobody.
            let identified = newcomers
                .into_iter()
                .filter(|&pid| has_tag(pid))
                .filter_map(|pid| pidfd::read_process(pid).ok()?);
            tagged.extend(
                identified
                    .map(|process| process.id)
                    .filter(|id| has_tag(id.pid)),
            );
        }
        tagged.sort_by_key(|id| (id.start, id.serial, id.pid));
        Ok(tagged)
    }
}
