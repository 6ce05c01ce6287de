//! What goes into the stop policy, and what comes out.

use std::collections::HashSet;
use std::time::Duration;

use super::Forgiven;
use crate::model::{EndedBy, Ending, Fate, Judgement, StopSteps, Verdict, View, Wait};
use crate::model::{Identity, Signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootExit {
    Success,
    Failure,
    /// Killed by it, or exited with the code that shells give for it.
    Signalled(Signal),
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The deadline has come.
    Tick,
    RootExited(RootExit),
    Departed(u32),
    /// Answers [`Action::List`]. A failed listing has the known members, and is incomplete.
    Listed(View),
    /// The kernel's proof.
    Empty,
    /// Follows [`Action::Signal`], so that a window starts only once the signals are out.
    Signalled,
    /// Comes instead, where the polite signal could be sent to nobody.
    Unheard,
    FarewellWritten,
    /// The owner waits for the tree.
    Awaited,
    /// The owner was sent a signal.
    Interrupted(Signal),
    Stop(EndedBy, StopSteps),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    List,
    /// Describe these members for the report, and keep their rulings from now on.
    Record(Vec<(Identity, Judgement)>),
    /// Keep the rulings of these spared members, whatever titles they give themselves.
    Pin(Vec<Identity>),
    RecordZombies(Vec<Identity>),
    /// Give each member these signals, in this order.
    Signal(Vec<Identity>, Vec<Signal>),
    /// Suspend these members, so that they fork no more.
    Freeze(Vec<Identity>),
    WriteFarewell,
    CloseInput,
    Announce {
        wait: Wait,
        left: Duration,
        members: Vec<Identity>,
    },
    /// A stop without the kill has left survivors. The policy is ready for another.
    GiveUp(Summary),
    Finish(Summary),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub verdict: Verdict,
    pub ending: Ending,
    pub ended_by: EndedBy,
    pub elapsed: Duration,
    pub forgiven: Forgiven,
    pub interrupt: Option<Signal>,
    pub killed: HashSet<Identity>,
    pub running: HashSet<Identity>,
}

impl Summary {
    pub fn fate(&self, member: Identity) -> Fate {
        if self.running.contains(&member) {
            Fate::Running
        } else if self.killed.contains(&member) {
            Fate::Killed
        } else {
            Fate::Terminated
        }
    }
}
