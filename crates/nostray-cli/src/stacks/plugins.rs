//! Asks the plugin in a test process for its stack. `docs/protocol.md` has the plugin's side.
//!
//! A hung process cannot be expected to read its connection, so this goes by files and signals.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nostray::Process;
use nostray_engine::os::directories::remove_directory;
use nostray_engine::os::{read_process, signal_from_number};

use super::{Deadline, MOST_PROCESSES, read_limited, send, stack};
use crate::report::hang::Stack;

pub const VARIABLE: &str = "NOSTRAY_STACKS";

/// The file whose creation asks the plugins that take no signal.
const REQUEST: &str = "ask";

/// The stacks count as whole once none has grown for this long.
const QUIET: Duration = Duration::from_millis(50);

/// The times of files and of processes come from coarse clocks.
const CLOCK_ERROR: Duration = Duration::from_millis(50);

/// The folder in which plugins offer their stacks. The first plugin creates it, so a run without
/// one leaves no trace.
pub struct StackFolder(pub PathBuf);

struct Offer {
    process: Process,
    file: PathBuf,
    signal: i32,
}

impl StackFolder {
    pub fn choose() -> Option<Self> {
        // Another user must not be able to guess the name, and a `RandomState` has secret keys.
        let name = format!("nostray-stacks-{:016x}", RandomState::new().hash_one(()));
        let path = std::path::absolute(std::env::temp_dir().join(name));
        path.ok().map(Self)
    }

    /// Asks those of `processes` that have offered a stack, and waits for them until `deadline`.
    pub fn collect(&self, processes: &[Process], deadline: Deadline<'_>) -> Vec<Stack> {
        let offers = self.offers(processes);
        if offers.is_empty() {
            return Vec::new();
        }
        let _ = File::create(self.0.join(REQUEST));
        for offer in offers.iter().filter(|offer| offer.signal != 0) {
            let _ = send(offer.process, signal_from_number(offer.signal), deadline);
        }
        let size = |offer: &Offer| fs::metadata(&offer.file).map_or(0, |file| file.len());
        let mut sizes = Vec::new();
        while Instant::now() + QUIET < deadline.at {
            std::thread::sleep(QUIET);
            let earlier = std::mem::replace(&mut sizes, offers.iter().map(size).collect());
            if earlier == sizes && !sizes.contains(&0) {
                break;
            }
        }
        let answer = |offer: &Offer| {
            let text = File::open(&offer.file).map(|file| read_limited(file).0);
            let text = text.ok().filter(|text| !text.is_empty());
            let text = text.ok_or_else(|| "it did not answer in time".into());
            stack(offer.process, "plugin", text)
        };
        offers.iter().map(answer).collect()
    }

    fn offers(&self, processes: &[Process]) -> Vec<Offer> {
        let offer = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (pid, signal) = name.split_once('.')?;
            let process = *processes.iter().find(|it| pid.parse() == Ok(it.pid()))?;
            // A file that is older than the process was left by an earlier holder of its pid.
            let made = entry
                .metadata()
                .ok()
                .filter(|it| it.is_file())?
                .modified()
                .ok()?;
            let file_age = made.elapsed().unwrap_or_default();
            let age = read_process(process.pid()).ok()??.age;
            (file_age <= age + CLOCK_ERROR).then_some(Offer {
                process,
                file: entry.path(),
                signal: signal.parse().ok()?,
            })
        };
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut offers = Vec::from_iter(entries.filter_map(offer));
        offers.sort_by_key(|offer| processes.iter().position(|&it| it == offer.process));
        offers.truncate(MOST_PROCESSES);
        offers
    }

    pub fn remove(&self) {
        let _ = remove_directory(&self.0);
    }
}
