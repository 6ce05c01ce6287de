//! The open scopes, and which of them is current in each worker.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::calls::Calls;
use super::earlier_leaks::EarlierLeaks;
use super::member_table::MemberRecord;
use super::running_scopes::RunningScopes;
use crate::model::{ConnectionId, Identity};
use crate::protocol::scope::{Begin, ScopeId};

const MAX_OPEN_SCOPES: usize = 4096;

/// What a member remembers of its scope, even after the scope has ended.
pub struct ScopeInfo {
    pub id: ScopeId,
    pub name: String,
    pub is_test: bool,
    pub is_strict: bool,
    pub allow: Vec<String>,
    /// A member whose command line contains one of these texts is shared.
    pub shared: RefCell<Vec<String>>,
    pub calls: RefCell<Calls>,
}

pub struct Scope {
    pub info: Rc<ScopeInfo>,
    pub worker: Identity,
    /// Another scope has been active beside it in its worker, so only `NOSTRAY_TEST` tells which
    /// children are its own.
    pub is_side_by_side: bool,
    /// The tracker's spawn counter when the scope began.
    pub spawn_count: Option<u64>,
    pub is_concurrent: bool,
    /// Another scope of this name has been open at the same time.
    pub has_duplicate_name: bool,
    parent: Option<ScopeId>,
    children: BTreeSet<ScopeId>,
    state: State,
}

impl Scope {
    fn is_running(&self) -> bool {
        self.state == State::Active && !self.is_concurrent
    }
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
    /// The open scopes of each name.
    names: HashMap<String, BTreeSet<ScopeId>>,
    /// Each worker that has a connection or an open scope.
    workers: HashMap<Identity, Worker>,
    pub earlier_leaks: EarlierLeaks,
    last_id: ScopeId,
    is_in_use: bool,
}

#[derive(Default)]
struct Worker {
    running: RunningScopes,
    last_begun: ScopeId,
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

    /// The scopes that are running code, or were when their worker crashed.
    pub fn active(&self) -> impl Iterator<Item = &Scope> {
        self.iter().filter(|scope| scope.state == State::Active)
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
        self.get(self.workers.get(&worker)?.running.current()?)
    }

    pub fn last_begun_by(&self, worker: Identity) -> ScopeId {
        self.workers.get(&worker).map_or(0, |it| it.last_begun)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Scope> {
        let ids = self.names.get(name).into_iter().flatten();
        ids.filter_map(|&id| self.get(id))
    }

    pub fn worker_of(&self, client: ConnectionId) -> Option<Identity> {
        self.clients.get(&client).copied()
    }

    /// The innermost scopes that were still running code.
    pub fn unfinished(&self) -> Vec<String> {
        let outer = HashSet::<_>::from_iter(self.active().filter_map(|scope| scope.parent));
        let innermost = (self.active()).filter(|scope| !outer.contains(&scope.info.id));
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
        self.last_id += 1;
        let (id, is_test, is_concurrent) = (self.last_id, begin.is_test(), begin.is_concurrent());
        let namesakes = self.names.entry(begin.name.clone()).or_default();
        // If there are several already, each has been marked.
        let namesake = namesakes.first().and_then(|other| self.open.get_mut(other));
        let has_duplicate_name = namesake.is_some();
        if let Some(namesake) = namesake {
            namesake.has_duplicate_name = true;
        }
        namesakes.insert(id);
        if let Some(parent) = begin.parent.and_then(|parent| self.open.get_mut(&parent)) {
            parent.children.insert(id);
        }
        let info = Rc::new(ScopeInfo {
            id,
            name: begin.name,
            is_test,
            is_strict: begin.strict == Some(true),
            allow: begin.allow.unwrap_or_default(),
            shared: begin.shared.unwrap_or_default().into(),
            calls: RefCell::default(),
        });
        let scope = Scope {
            info,
            worker,
            is_side_by_side: is_concurrent,
            spawn_count,
            parent: begin.parent,
            children: BTreeSet::new(),
            is_concurrent,
            has_duplicate_name,
            state: State::Paused,
        };
        self.open.insert(id, scope);
        self.workers.entry(worker).or_default().last_begun = id;
        self.set_state(worker, id, State::Active)?;
        Ok(id)
    }

    pub fn owned(&self, worker: Identity, id: ScopeId) -> Result<&Scope, String> {
        self.get(id)
            .filter(|scope| scope.worker == worker && scope.state != State::Ending)
            .ok_or_else(|| format!("this process has no open scope {id}"))
    }

    pub fn set_state(&mut self, worker: Identity, id: ScopeId, state: State) -> Result<(), String> {
        let was_running = self.owned(worker, id)?.is_running();
        self.open.entry(id).and_modify(|scope| scope.state = state);
        let scope = &self.open[&id];
        if scope.is_running() == was_running {
            return Ok(());
        }
        let outer = self.running_around(id);
        let siblings = self
            .workers
            .get(&worker)
            .filter(|_| !was_running && !scope.children.is_empty());
        let siblings = siblings
            .into_iter()
            .flat_map(|it| it.running.directly_inside(outer));
        let inner = siblings
            .filter(|&other| self.running_around(other) == Some(id))
            .collect();
        let running = &mut self.workers.entry(worker).or_default().running;
        if was_running {
            running.remove(id, outer);
        } else {
            for id in running.add(id, outer, inner) {
                self.open
                    .entry(id)
                    .and_modify(|scope| scope.is_side_by_side = true);
            }
        }
        Ok(())
    }

    /// The innermost running scope that encloses this one.
    fn running_around(&self, id: ScopeId) -> Option<ScopeId> {
        let parent_of = |&id: &ScopeId| self.get(id)?.parent;
        std::iter::successors(parent_of(&id), parent_of)
            .find(|&outer| self.get(outer).is_some_and(Scope::is_running))
    }

    /// Forgets a scope that has ended. Its children move up to its parent.
    pub fn remove(&mut self, id: ScopeId) {
        let Some(removed) = self.open.remove(&id) else {
            return;
        };
        if let Some(namesakes) = self.names.get_mut(&removed.info.name) {
            namesakes.remove(&id);
            if namesakes.is_empty() {
                self.names.remove(&removed.info.name);
            }
        }
        for &child in &removed.children {
            self.open
                .entry(child)
                .and_modify(|child| child.parent = removed.parent);
        }
        if let Some(parent) = removed.parent.and_then(|parent| self.open.get_mut(&parent)) {
            parent.children.remove(&id);
            parent.children.extend(removed.children);
        }
    }
}
