//! Why a tree hangs, as a report and `nostray why` give it. Command lines in it are always masked.

mod drawing;
mod stack_lines;
mod wording;

use nostray_engine::inspect::hang::{Diagnosis, Examined};
use serde::{Deserialize, Serialize};

use self::wording::Wording;
use crate::output::mask;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hang {
    /// The likely cause in one sentence, if the system showed enough.
    pub cause: Option<String>,
    /// The processes that the sentence is about, the one to look at first.
    pub pids: Vec<u32>,
    /// Each after its parent.
    pub processes: Vec<HungProcess>,
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stack {
    pub pid: u32,
    /// `plugin`, the dumper's name, or `SIGQUIT`.
    pub source: String,
    pub text: Option<String>,
    /// Why there is no text.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HungProcess {
    pub pid: u32,
    pub ppid: u32,
    pub name: String,
    pub argv: Vec<String>,
    pub ports: Vec<u16>,
    pub test: Option<String>,
    pub orphan: bool,
    /// It is not in the tree, but holds a lock or a pipe that the tree waits for.
    pub outside: bool,
    pub waiting_for: WaitingFor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WaitingFor {
    pub kind: String,
    pub text: String,
    /// The processes that could end the wait.
    pub pids: Vec<u32>,
    /// The file of a lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl From<Diagnosis> for Hang {
    fn from(mut diagnosis: Diagnosis) -> Self {
        for process in &mut diagnosis.processes {
            let about = &mut process.row.description;
            mask::mask_process(&mut about.name, &mut about.argv);
        }
        let wording = Wording::new(&diagnosis.processes);
        let entry = |process: &Examined| {
            let about = process.row.description.clone();
            HungProcess {
                pid: about.pid,
                ppid: about.ppid,
                name: about.name,
                argv: about.argv,
                ports: about.ports,
                test: about.test,
                orphan: process.row.is_adopted,
                outside: process.is_outside,
                waiting_for: wording.waiting_for(&process.waiting_for),
            }
        };
        let cause = diagnosis.cause.as_ref();
        let mut pids = Vec::from_iter(cause.map(|cause| cause.pid));
        for pid in cause.iter().flat_map(|cause| wording::others_in(cause)) {
            pids.extend((!pids.contains(&pid)).then_some(pid));
        }
        Self {
            cause: cause.map(|cause| wording.sentence(cause)),
            pids,
            stacks: Vec::new(),
            processes: diagnosis.processes.iter().map(entry).collect(),
        }
    }
}
