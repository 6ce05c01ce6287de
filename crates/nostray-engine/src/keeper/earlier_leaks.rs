//! What the scopes that have ended found, as far as it bears on later ones.

use std::collections::HashMap;
use std::rc::Rc;

use super::scopes::ScopeInfo;
use crate::model::{Description, Fate, Identity, Judgement, Outcome};
use crate::protocol::scope::ScopeId;

#[derive(Default)]
pub struct EarlierLeaks {
    /// The last scope to leave each command line behind.
    scopes: HashMap<String, Rc<ScopeInfo>>,
    newest_scope: Option<ScopeId>,
    /// For each worker, the last process that was stopped after one of its scopes.
    stopped: HashMap<Identity, Description>,
}

impl EarlierLeaks {
    pub fn add(&mut self, worker: Identity, scope: &Rc<ScopeInfo>, outcome: &Outcome) {
        let found = outcome.processes.iter();
        // Parents are listed first, and are what a person would recognise, so they are added last.
        for member in found.filter(|it| it.verdict != Judgement::Spared).rev() {
            let description = &member.description;
            if description.argv.is_empty() {
                continue;
            }
            (self.scopes).insert(without_numbers(&description.argv), Rc::clone(scope));
            self.newest_scope = self.newest_scope.max(Some(scope.id));
            if member.fate != Fate::Running {
                self.stopped.insert(worker, description.clone());
            }
        }
    }

    pub fn newest_scope(&self) -> Option<ScopeId> {
        self.newest_scope
    }

    pub fn scope_of(&self, argv: &[String]) -> Option<&Rc<ScopeInfo>> {
        self.scopes.get(&without_numbers(argv))
    }

    pub fn take_last_stopped(&mut self, worker: Identity) -> Option<Description> {
        self.stopped.remove(&worker)
    }
}

/// A pool gives each of its workers another index, port or descriptor.
fn without_numbers(argv: &[String]) -> String {
    argv.join(" ").replace(|it: char| it.is_ascii_digit(), "")
}
