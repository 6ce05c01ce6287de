//! Bounds a tree with a cgroup, where the current one has been delegated to nostray alone.
//!
//! A cgroup that hands controllers to its children may hold no process itself. So two are made in
//! the current one: `nostray-PID-guard` for the command and its keeper, and `nostray-PID-tree` for
//! the members. Afterwards everything is put back as it was.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::{facilities, procfs};
use crate::model::{EndedBy, Enforcer, LimitMethod, UsageLimits};

const MOUNT: &str = "/sys/fs/cgroup";
const CGROUP2_MAGIC: u32 = 0x6367_7270;

/// The entries of `memory.stat` that the kernel cannot free by dropping its caches.
const MEMORY_IN_USE: [&str; 6] = [
    "anon ",
    "shmem ",
    "kernel_stack ",
    "pagetables ",
    "slab_unreclaimable ",
    "sock ",
];

/// Removal is tried this often, since a process may fork or be exiting while it is moved out.
const REMOVAL_ATTEMPTS: u32 = 100;
const REMOVAL_PAUSE: Duration = Duration::from_millis(2);

/// Dropping it moves whoever still runs back to the delegated cgroup, and removes the two others.
pub struct Cgroup {
    delegated: PathBuf,
    guard: PathBuf,
    tree: PathBuf,
}

impl Cgroup {
    /// `launcher` is the `nostray` command, whose keeper is calling. `None` means polling.
    pub fn create(limits: &UsageLimits, launcher: u32) -> Option<Self> {
        let ours = [launcher, std::process::id()];
        let cgroup = Self::named_after(launcher, available(&ours)?);
        for leaf in [&cgroup.guard, &cgroup.tree] {
            fs::create_dir(leaf).ok()?;
        }
        for pid in ours {
            move_into(&cgroup.guard, pid).ok()?;
        }
        write(&cgroup.delegated, "cgroup.subtree_control", "+memory +pids").ok()?;
        if let Some((limit, ceiling)) = limits.memory.zip(limits.memory_ceiling()) {
            // Above `memory.high` the kernel slows the members down, and kills nobody.
            cgroup.set_limit("memory.high", limit)?;
            cgroup.set_limit("memory.max", ceiling)?;
            // A kernel without swap has no such file.
            let _ = cgroup.set_limit("memory.swap.max", 0);
        }
        if let Some(limit) = limits.processes {
            cgroup.set_limit("pids.max", task_ceiling(limit))?;
        }
        Some(cgroup)
    }

    fn named_after(launcher: u32, delegated: PathBuf) -> Self {
        Self {
            guard: delegated.join(format!("nostray-{launcher}-guard")),
            tree: delegated.join(format!("nostray-{launcher}-tree")),
            delegated,
        }
    }

    /// The limit is read back, since a machine that mixes both versions of cgroups may ignore it.
    fn set_limit(&self, file: &str, limit: u64) -> Option<()> {
        write(&self.tree, file, &limit.to_string()).ok()?;
        (read(&self.tree, file)?.trim().parse::<u64>().ok()? <= limit).then_some(())
    }

    pub fn admit(&self, root: u32) -> io::Result<()> {
        move_into(&self.tree, root)
    }

    fn remove(&self) -> io::Result<()> {
        dissolve(&self.tree, &self.guard)?;
        write(&self.delegated, "cgroup.subtree_control", "-memory -pids")?;
        dissolve(&self.guard, &self.delegated)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for _ in (0..REMOVAL_ATTEMPTS).take_while(|_| self.remove().is_err()) {
            std::thread::sleep(REMOVAL_PAUSE);
        }
    }
}

impl Enforcer for Cgroup {
    fn method(&self) -> LimitMethod {
        LimitMethod::Cgroup
    }

    fn memory(&self) -> Option<u64> {
        let entries = read(&self.tree, "memory.stat")?;
        let amounts = MEMORY_IN_USE.map(|label| number_after(&entries, label));
        Some(amounts.into_iter().flatten().sum())
    }

    /// A refused fork is left out: older kernels count it here even if an outer cgroup refused it.
    fn refusal(&self) -> Option<EndedBy> {
        let events = read(&self.tree, "memory.events.local")?;
        (number_after(&events, "oom ")? > 0).then_some(EndedBy::Memory)
    }

    fn kill(&self) {
        // Linux before 5.14 has no such file. Each member has been sent the kill in any case.
        let _ = write(&self.tree, "cgroup.kill", "1");
    }
}

/// `pids.max` counts threads, so it can only be a last defence against a fork storm.
fn task_ceiling(processes: u64) -> u64 {
    const MOST_PIDS: u64 = 1 << 22;
    (processes.saturating_mul(32).saturating_add(4096)).min(MOST_PIDS)
}

/// How this process would hold a tree to a limit on memory or processes. It changes nothing.
pub fn limit_method() -> LimitMethod {
    match available(&[std::process::id()]) {
        _ if !facilities::has_proc() => LimitMethod::None,
        Some(_) => LimitMethod::Cgroup,
        None => LimitMethod::Polling,
    }
}

/// For the `nostray` command, whose keeper was killed before it could remove the cgroups.
pub fn remove_keepers_cgroups() {
    let launcher = std::process::id();
    let guard = current().filter(|it| it.ends_with(format!("nostray-{launcher}-guard")));
    if let Some(delegated) = guard.as_deref().and_then(Path::parent) {
        drop(Cgroup::named_after(launcher, delegated.into()));
    }
}

fn current() -> Option<PathBuf> {
    let memberships = procfs::read(format_args!("self/cgroup")).ok()?;
    let path = Path::new(MOUNT).join(procfs::line_after(&memberships, "0::/")?);
    (rustix::fs::statfs(&path).ok()?.f_type as u32 == CGROUP2_MAGIC).then_some(path)
}

/// The current cgroup, if it is delegated, is not in use for anything else, and holds only `ours`.
fn available(ours: &[u32]) -> Option<PathBuf> {
    if facilities::is_refused("cgroup") || !facilities::has_proc() {
        return None;
    }
    let cgroup = current().filter(|it| is_delegated(it))?;
    let controllers = read(&cgroup, "cgroup.controllers")?;
    let has = |wanted| controllers.split_whitespace().any(|it| it == wanted);
    let inside = processes_in(&cgroup);
    let is_ours = inside.len() == ours.len() && inside.iter().all(|pid| ours.contains(pid));
    let is_unused = read(&cgroup, "cgroup.subtree_control")?.trim().is_empty();
    // The machine's top cgroup has no type.
    let is_ordinary = read(&cgroup, "cgroup.type")?.trim() == "domain";
    (has("memory") && has("pids") && is_ours && is_unused && is_ordinary).then_some(cgroup)
}

/// A cgroup is delegated to a user by making that user its owner. Root owns all the others, and so
/// goes by the mark that systemd puts on a delegated one.
fn is_delegated(cgroup: &Path) -> bool {
    let is_marked = |name| {
        let mut value = [0; 1];
        rustix::fs::getxattr(cgroup, name, &mut value).is_ok() && value == *b"1"
    };
    let may_write = rustix::fs::access(cgroup, rustix::fs::Access::WRITE_OK).is_ok();
    may_write
        && match rustix::process::geteuid().as_raw() {
            0 => is_marked("user.delegate") || is_marked("trusted.delegate"),
            user => fs::metadata(cgroup).is_ok_and(|it| it.uid() == user),
        }
}

/// Moves the processes of a cgroup, and of any that a member made inside it, and removes them all.
fn dissolve(cgroup: &Path, heir: &Path) -> io::Result<()> {
    let entries = match fs::read_dir(cgroup) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for inner in entries
        .flatten()
        .map(|it| it.path())
        .filter(|it| it.is_dir())
    {
        dissolve(&inner, heir)?;
    }
    for pid in processes_in(cgroup) {
        // It may have exited. If it has not, the removal fails.
        let _ = move_into(heir, pid);
    }
    fs::remove_dir(cgroup)
}

/// A process of another PID namespace is listed as 0.
fn processes_in(cgroup: &Path) -> Vec<u32> {
    let pids = read(cgroup, "cgroup.procs").unwrap_or_default();
    pids.lines().filter_map(|pid| pid.parse().ok()).collect()
}

fn move_into(cgroup: &Path, pid: u32) -> io::Result<()> {
    write(cgroup, "cgroup.procs", &pid.to_string())
}

fn read(cgroup: &Path, file: &str) -> Option<String> {
    fs::read_to_string(cgroup.join(file)).ok()
}

fn write(cgroup: &Path, file: &str, text: &str) -> io::Result<()> {
    fs::write(cgroup.join(file), text)
}

fn number_after(text: &str, label: &str) -> Option<u64> {
    procfs::line_after(text.as_bytes(), label)?.parse().ok()
}
