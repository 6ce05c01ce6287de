//! Carries out the steps that a cleanup has taken off its stack.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::thread;

use nostray::Outcome;

use super::{CleanupError, Failure, Stage, StepResult};
use crate::{budget, text};

pub struct Step {
    pub stage: Stage,
    pub name: String,
    pub action: Action,
}

pub type Action = Box<dyn FnOnce(Caller) -> StepResult + Send>;

/// The thread that blocks until the cleanup is over. An async step must not depend on it.
pub type Caller = thread::ThreadId;

pub fn run(mut steps: Vec<Step>) -> Result<(), CleanupError> {
    steps.reverse();
    steps.sort_by_key(|step| step.stage);
    let mut failures = Vec::new();
    for step in steps {
        let unconfirmed = unconfirmed(&failures);
        let result = if step.stage == Stage::Directories && !unconfirmed.is_empty() {
            Err(format!("kept, because {unconfirmed} may still be running"))
        } else {
            attempt(step.action)
        };
        if let Err(cause) = result {
            let (stage, name) = (step.stage, step.name);
            failures.push(Failure { stage, name, cause });
        }
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(CleanupError { failures })
    }
}

fn unconfirmed(failures: &[Failure]) -> String {
    let names: Vec<_> = failures
        .iter()
        .filter(|failure| failure.stage == Stage::Processes)
        .map(|failure| format!("{:?}", failure.name))
        .collect();
    names.join(", ")
}

/// Runs the action on a thread of its own, which is left behind if it outlasts the budget.
fn attempt(action: Action) -> Result<(), String> {
    let caller = thread::current().id();
    let (done, result) = mpsc::channel();
    let work = move || {
        let result = match panic::catch_unwind(AssertUnwindSafe(|| action(caller))) {
            Ok(result) => result.map_err(|error| text::with_sources(&*error)),
            Err(payload) => {
                let message = text::panic_message(&*payload).unwrap_or("no message");
                Err(format!("panicked: {message}"))
            }
        };
        let _ = done.send(result);
    };
    thread::Builder::new()
        .name("cleanup".to_owned())
        .spawn(work)
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    let budget = budget::configured_or_default();
    result
        .recv_timeout(budget)
        .unwrap_or_else(|_| Err(budget::expiry(budget)))
}

pub fn confirm(outcome: &Outcome) -> StepResult {
    if outcome.verdict.is_gone() {
        return Ok(());
    }
    let survivors = text::members(outcome.survivors());
    Err(format!("not confirmed gone{survivors}").into())
}
