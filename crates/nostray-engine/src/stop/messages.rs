//! What goes into the stop machine, and what comes out.

use std::collections::HashSet;
use std::time::Duration;

use super::departures::Forgiven;
use crate::model::{EndedBy, Ending, Fate, Judgement, StopSteps, Verdict, View, Wait};
use crate::model::{Identity, Signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootExit {
    Success,
    Failure,
    /// The root was killed by this signal, or exited with the code that shells give for it.
    Signalled(Signal),
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The deadline has come.
    Tick,
    RootExited(RootExit),
    /// The member with this pid has exited.
    Departed(u32),
    /// Answers [`Action::List`]. A failed listing has the known members, and is incomplete.
    Listed(View),
    /// The kernel has proved that no member is left.
    Empty,
    /// Answers [`Action::Signal`] and [`Action::KillAll`], once the signals are out.
    Signalled {
        /// False if the system had no way to deliver them to any of the members.
        is_supported: bool,
    },
    FarewellWritten,
    /// The owner waits for the tree.
    Awaited,
    /// The owner was sent a signal.
    Interrupted(Signal),
    OwnerGone,
    Stop(EndedBy, StopSteps),
    /// The run has reached this limit. The machine keeps the time for [`EndedBy::Timeout`] itself.
    Limit(EndedBy),
    /// Answers [`Action::Examine`].
    Examined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    List,
    /// Describe these members for the report, and keep their classes from now on.
    Record(Vec<(Identity, Judgement)>),
    /// Take the recorded members that are to run on out of the last listing, and answer with the rest.
    Review,
    /// Keep the class of these spared members, whatever titles they give themselves.
    Pin(Vec<Identity>),
    RecordZombies(Vec<Identity>),
    /// Give each member these signals, in this order.
    Signal(Vec<Identity>, Vec<Signal>),
    /// Kill these members, who are all that the listing showed. If the system can kill the whole
    /// tree in one call, which no newcomer can outrun, do that instead.
    KillAll(Vec<Identity>),
    /// Suspend these members, so that they fork no more.
    Freeze(Vec<Identity>),
    Thaw(Vec<Identity>),
    /// Have the tree examined, within this time.
    Examine(Duration),
    WriteFarewell,
    CloseInput,
    Announce {
        wait: Wait,
        left: Duration,
        members: Vec<Identity>,
    },
    /// A stop without the kill has left survivors. The machine is ready for another.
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
