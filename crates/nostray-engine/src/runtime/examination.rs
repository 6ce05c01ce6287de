//! The launcher's examination of a tree that has reached a limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant};

use super::foreground::FrontEnd;
use super::launcher::{self, Inbox, UNAWAITED};
use crate::model::{CaughtSignal, Signal};
use crate::os::{self, KeeperConnection, SignalForwarder};
use crate::protocol::control::Request;
use crate::protocol::launcher::Examination;

/// The interval at which the calling thread turns from signals to the findings.
const TICK: Duration = Duration::from_millis(5);

/// How long an abandoned examination is given to end its debuggers, if the keeper has died.
const WIND_UP_WITHIN: Duration = Duration::from_secs(3);

const ENDING_SIGNALS: [Signal; 4] = [
    Signal::Hangup,
    Signal::Interrupt,
    Signal::Quit,
    Signal::Terminate,
];

/// Has the front end examine the tree, and sends the keeper each finding as it comes. The work is done
/// on a thread that is abandoned when the time is up, when the user interrupts, or when the keeper no
/// longer waits for it. The keeper's events are left in `inbox`.
pub fn examine(
    examination: Examination,
    front_end: &Arc<dyn FrontEnd>,
    forwarder: &SignalForwarder,
    connection: &KeeperConnection,
    inbox: &mut Inbox,
    pass_on: impl Fn(CaughtSignal),
) {
    let deadline = Instant::now() + examination.within;
    let (front_end, (sender, results)) = (Arc::clone(front_end), mpsc::channel());
    let is_abandoned = Arc::new(AtomicBool::new(false));
    let threads_copy = Arc::clone(&is_abandoned);
    let _ = std::thread::Builder::new().spawn(move || {
        os::limit_blocking_reads();
        let publish = |findings| drop(sender.send(findings));
        front_end.examine(&examination, &threads_copy, &publish);
    });
    let mut interrupt = None;
    while Instant::now() < deadline && interrupt.is_none() {
        // A keeper that waits sends no event. One that has died has left the tree to this process.
        inbox.fill(connection);
        if inbox.has_ended || !inbox.events.is_empty() {
            break;
        }
        match results.try_recv() {
            Ok(findings) => {
                launcher::send(connection, UNAWAITED, &Request::Found { findings }, None)
            }
            Err(TryRecvError::Disconnected) => break,
            Err(TryRecvError::Empty) => match forwarder.wait_for_signal(TICK) {
                Some(caught) if ENDING_SIGNALS.contains(&caught.signal) => interrupt = Some(caught),
                Some(caught) => pass_on(caught),
                None => {}
            },
        }
    }
    is_abandoned.store(true, Ordering::Relaxed);
    launcher::send(connection, UNAWAITED, &Request::Examined, None);
    interrupt.into_iter().for_each(pass_on);
    // This process can prove the tree gone only by having no child, and a debugger's guard is one.
    while inbox.has_ended && results.recv_timeout(WIND_UP_WITHIN).is_ok() {}
}
