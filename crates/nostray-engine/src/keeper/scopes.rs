//! The open scopes, and which of them is current in each worker.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::member_table::MemberRecord;
use crate::model::{ConnectionId, Identity};
use crate::protocol::scope::{Begin, ScopeId};

const MAX_OPEN_SCOPES: usize = 4096;

/// What a member remembers of its scope, even after the scope has ended.
pub struct ScopeInfo {
    pub id: ScopeId,
    pub name: String,
    pub is_test: bool,
    pub allow: Vec<String>,
}

pub struct Scope {
    pub info: Rc<ScopeInfo>,
    pub worker: Identity,
    /// Another scope has been active beside it in its worker, so only `NOSTRAY_TEST` tells which
    /// children are its own.
    pub is_shared: bool,
    /// The tracker's spawn counter when the scope began.
    pub spawn_count: Option<u64>,
    pub is_concurrent: bool,
    /// Another scope of this name has been open at the same time.
    pub has_duplicate_name: bool,
    parent: Option<ScopeId>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Active,
    Paused,
    /// Its members are being stopped.
    Ending,
}

#[derive(Default)]
pub struct Scopes {
    open: BTreeMap<ScopeId, Scope>,
    clients: HashMap<ConnectionId, Identity>,
    /// The current scope of each worker that has a connection or an open scope.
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
        member.is_some_and(|member| self.workers.contains_key(&member.info.id))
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

    pub fn worker_of(&self, client: ConnectionId) -> Option<Identity> {
        self.clients.get(&client).copied()
    }

    /// The innermost scopes that were still running code.
    pub fn unfinished(&self) -> Vec<String> {
        let active = || self.iter().filter(|scope| scope.state == State::Active);
        let innermost =
            active().filter(|scope| !active().any(|inner| inner.parent == Some(scope.info.id)));
        innermost.map(|scope| scope.info.name.clone()).collect()
    }

    pub fn connect(&mut self, client: ConnectionId, worker: Identity) {
        self.is_in_use = true;
        self.clients.insert(client, worker);
        self.workers.entry(worker).or_default();
    }

    /// The worker's scopes stay open, so that a killed runner's test is still named.
    pub fn disconnect(&mut self, client: ConnectionId) {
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
        spawn_count: Option<u64>,
    ) -> Result<ScopeId, String> {
        if self.open.len() >= MAX_OPEN_SCOPES || self.last_id == ScopeId::MAX {
            return Err(format!("there are {MAX_OPEN_SCOPES} open scopes already"));
        }
        if let Some(parent) = begin.parent {
            self.owned(worker, parent)?;
        }
        let mut has_duplicate_name = false;
        for other in self
            .open
            .values_mut()
            .filter(|scope| scope.info.name == begin.name)
        {
            (other.has_duplicate_name, has_duplicate_name) = (true, true);
        }
        self.last_id += 1;
        let (id, is_test, is_concurrent) = (self.last_id, begin.is_test(), begin.is_concurrent());
        let info = Rc::new(ScopeInfo {
            id,
            name: begin.name,
            is_test,
            allow: begin.allow.unwrap_or_default(),
        });
        let (parent, state) = (begin.parent, State::Active);
        self.open.insert(
            id,
            Scope {
                info,
                worker,
                is_shared: is_concurrent,
                spawn_count,
                parent,
                is_concurrent,
                has_duplicate_name,
                state,
            },
        );
        self.choose_current(worker);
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
        self.choose_current(worker);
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

    /// Picks the scope that gets this worker's new children. It starts at the outermost active
    /// scope and goes inward while there is exactly one. If there are two side by side, it stops at
    /// their parent: only `NOSTRAY_TEST` can tell their children apart.
    fn choose_current(&mut self, worker: Identity) {
        let is_running = |scope: &Scope| {
            scope.worker == worker && scope.state == State::Active && !scope.is_concurrent
        };
        let enclosing = |scope: &Scope| {
            let outer = std::iter::successors(scope.parent, |&id| self.get(id)?.parent);
            outer
                .into_iter()
                .find(|&id| self.get(id).is_some_and(is_running))
        };
        let mut inside = BTreeMap::<Option<ScopeId>, Vec<ScopeId>>::new();
        for scope in self.iter().filter(|scope| is_running(scope)) {
            inside
                .entry(enclosing(scope))
                .or_default()
                .push(scope.info.id);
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
