//! The scopes of one worker that are running its code, as a tree, and the current one among them.

use std::collections::{BTreeSet, HashMap};

use crate::protocol::scope::ScopeId;

/// Paused, ending and concurrent scopes are not in it. A change costs the same however many scopes
/// stand side by side.
#[derive(Default)]
pub struct RunningScopes {
    /// The scopes directly inside each scope, and under `None` the outermost ones.
    inside: HashMap<Option<ScopeId>, BTreeSet<ScopeId>>,
    current: Option<ScopeId>,
}

impl RunningScopes {
    /// The scope that gets the worker's new children. It is found by going inward while there is
    /// exactly one way. Two scopes side by side end the search, since only `NOSTRAY_TEST` can tell
    /// their children apart.
    pub fn current(&self) -> Option<ScopeId> {
        self.current
    }

    pub fn directly_inside(&self, outer: Option<ScopeId>) -> impl Iterator<Item = ScopeId> {
        self.inside.get(&outer).into_iter().flatten().copied()
    }

    /// `inner` are the scopes directly inside `outer` that `scope` now encloses. Returns the scopes
    /// that have come to run beside another.
    pub fn add(
        &mut self,
        scope: ScopeId,
        outer: Option<ScopeId>,
        inner: BTreeSet<ScopeId>,
    ) -> Vec<ScopeId> {
        let former_fork = self.fork();
        let siblings = self.inside.entry(outer).or_default();
        for moved in &inner {
            siblings.remove(moved);
        }
        siblings.insert(scope);
        self.inside.insert(Some(scope), inner);
        let path = self.find_current();
        match self.fork() {
            None => Vec::new(),
            fork if fork == former_fork => {
                Vec::from_iter((!path.contains(&scope)).then_some(scope))
            }
            Some(fork) => self.all_inside(fork),
        }
    }

    pub fn remove(&mut self, scope: ScopeId, outer: Option<ScopeId>) {
        let inner = self.inside.remove(&Some(scope)).unwrap_or_default();
        let siblings = self.inside.entry(outer).or_default();
        siblings.remove(&scope);
        siblings.extend(inner);
        self.find_current();
    }

    /// The current scope, if there are scopes side by side in it.
    fn fork(&self) -> Option<Option<ScopeId>> {
        self.directly_inside(self.current)
            .next()
            .map(|_| self.current)
    }

    /// Returns the current scope and those around it.
    fn find_current(&mut self) -> Vec<ScopeId> {
        let mut path = Vec::new();
        while let Some(only) = self
            .inside
            .get(&path.last().copied())
            .filter(|it| it.len() == 1)
        {
            path.extend(only);
        }
        self.current = path.last().copied();
        path
    }

    fn all_inside(&self, outer: Option<ScopeId>) -> Vec<ScopeId> {
        let (mut all, mut pending) = (Vec::new(), Vec::from_iter(self.directly_inside(outer)));
        while let Some(scope) = pending.pop() {
            all.push(scope);
            pending.extend(self.directly_inside(Some(scope)));
        }
        all
    }
}
