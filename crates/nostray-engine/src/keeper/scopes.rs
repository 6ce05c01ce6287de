//! The open scopes, and which of them is current in each worker.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::member_table::MemberRecord;
use crate::model::{ClientId, Identity};
use crate::protocol::scope::{Begin, ScopeId};

const MAX_OPEN_SCOPES: usize = 4096;

/// What a member remembers of its scope, even after that has ended.
pub struct ScopeInfo {
    pub id: ScopeId,
    pub name: String,
    pub is_test: bool,
    pub allow: Vec<String>,
}

pub struct Scope {
    pub label: Rc<ScopeInfo>,
    pub worker: Identity,
    /// Other code has run in its worker meanwhile, so it goes by `NOSTRAY_TEST`.
    pub is_shared: bool,
    /// The enclosure's birth mark at its beginning.
    pub born_at: Option<u64>,
    pub is_concurrent: bool,
    /// Another scope of this name has been open at the same time.
    pub has_namesake: bool,
    parent: Option<ScopeId>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Active,
    Paused,
    /// Its members are being reclaimed.
    Ending,
}

#[derive(Default)]
pub struct Scopes {
    open: BTreeMap<ScopeId, Scope>,
    clients: HashMap<ClientId, Identity>,
    /// Every worker with a connection or an open scope, and its current scope.
    workers: HashMap<Identity, Option<ScopeId>>,
    last_id: ScopeId,
    is_in_use: bool,
}

impl Scopes {
    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    pub fn next_id(&self) -> ScopeId {
        self.last_id.saturating_add(1)
    }

    pub fn get(&self, id: ScopeId) -> Option<&Scope> {
        self.open.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Scope> {
        self.open.values()
    }

    pub fn is_worker(&self, member: Option<&MemberRecord>) -> bool {
        member.is_some_and(|member| self.workers.contains_key(&member.seen.id))
    }

    pub fn worker_with_pid(&self, pid: u32) -> Option<Identity> {
        self.workers
            .keys()
            .copied()
            .find(|worker| worker.pid == pid)
    }

    pub fn current(&self, worker: Identity) -> Option<&Scope> {
        self.get((*self.workers.get(&worker)?)?)
    }

    pub fn worker_of(&self, client: ClientId) -> Option<Identity> {
        self.clients.get(&client).copied()
    }

    /// The innermost scopes that were still running code.
    pub fn unfinished(&self) -> Vec<String> {
        let active = || self.iter().filter(|scope| scope.state == State::Active);
        let innermost =
            active().filter(|scope| !active().any(|inner| inner.parent == Some(scope.label.id)));
        innermost.map(|scope| scope.label.name.clone()).collect()
    }

    pub fn connect(&mut self, client: ClientId, worker: Identity) {
        self.is_in_use = true;
        self.clients.insert(client, worker);
        self.workers.entry(worker).or_default();
    }

    /// The worker's scopes stay open, so that a killed runner's test is still named.
    pub fn disconnect(&mut self, client: ClientId) {
        if let Some(worker) = self.clients.remove(&client)
            && !self.clients.values().any(|&other| other == worker)
            && !self.iter().any(|scope| scope.worker == worker)
        {
            self.workers.remove(&worker);
        }
    }

    pub fn begin(
        &mut self,
        worker: Identity,
        begin: Begin,
        born_at: Option<u64>,
    ) -> Result<ScopeId, String> {
        if self.open.len() >= MAX_OPEN_SCOPES || self.last_id == ScopeId::MAX {
            return Err(format!("there are {MAX_OPEN_SCOPES} open scopes already"));
        }
        if let Some(parent) = begin.parent {
            self.owned(worker, parent)?;
        }
        let mut has_namesake = false;
        for namesake in self
            .open
            .values_mut()
            .filter(|scope| scope.label.name == begin.name)
        {
            (namesake.has_namesake, has_namesake) = (true, true);
        }
        self.last_id += 1;
        let (id, is_test, is_concurrent) = (self.last_id, begin.is_test(), begin.is_concurrent());
        let label = Rc::new(ScopeInfo {
            id,
            name: begin.name,
            is_test,
            allow: begin.allow.unwrap_or_default(),
        });
        let (parent, state) = (begin.parent, State::Active);
        self.open.insert(
            id,
            Scope {
                label,
                worker,
                is_shared: is_concurrent,
                born_at,
                parent,
                is_concurrent,
                has_namesake,
                state,
            },
        );
        self.elect(worker);
        Ok(id)
    }

    pub fn owned(&self, worker: Identity, id: ScopeId) -> Result<&Scope, String> {
        self.get(id)
            .filter(|scope| scope.worker == worker && scope.state != State::Ending)
            .ok_or_else(|| format!("this process has no open scope {id}"))
    }

    pub fn set_state(&mut self, worker: Identity, id: ScopeId, state: State) -> Result<(), String> {
        self.owned(worker, id)?;
        self.open.entry(id).and_modify(|scope| scope.state = state);
        self.elect(worker);
        Ok(())
    }

    /// Forgets a scope that has ended. Its children move up to its parent.
    pub fn remove(&mut self, id: ScopeId) {
        let Some(removed) = self.open.remove(&id) else {
            return;
        };
        for child in self
            .open
            .values_mut()
            .filter(|scope| scope.parent == Some(id))
        {
            child.parent = removed.parent;
        }
    }

    /// The current scope is the innermost one that is around, or inside, every other active one.
    fn elect(&mut self, worker: Identity) {
        let is_running = |scope: &Scope| {
            scope.worker == worker && scope.state == State::Active && !scope.is_concurrent
        };
        let around = |scope: &Scope| {
            let outer = std::iter::successors(scope.parent, |&id| self.get(id)?.parent);
            outer
                .into_iter()
                .find(|&id| self.get(id).is_some_and(is_running))
        };
        let mut inside = BTreeMap::<Option<ScopeId>, Vec<ScopeId>>::new();
        for scope in self.iter().filter(|scope| is_running(scope)) {
            inside
                .entry(around(scope))
                .or_default()
                .push(scope.label.id);
        }
        let mut current = None;
        while let Some(&[only]) = inside.get(&current).map(Vec::as_slice) {
            inside.remove(&current);
            current = Some(only);
        }
        for side_by_side in inside.into_values().flatten() {
            self.open
                .entry(side_by_side)
                .and_modify(|scope| scope.is_shared = true);
        }
        self.workers.insert(worker, current);
    }
}
