//! The members as last listed, each with its scope and its ruling.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::claims::{self, Claim};
use super::scopes::{Label, Scopes};
use crate::policy::{Class, Entry, Finding, Judge, NamedBy, Ruling, View};
use crate::process::{Description, test_in_environment};
use crate::protocol::scope::ScopeId;
use crate::sys::{Details, Enclosure, Identity, Listing, Sighting, State};

pub struct Dossier {
    pub seen: Sighting,
    /// Its place in the roster, which is before this one.
    pub parent: Option<usize>,
    pub claim: Option<Claim>,
    /// Only scopes below this number had begun when it was first seen.
    pub scopes_begun: ScopeId,
    pub ruling: Ruling,
    /// Set once it is in a report, or frozen. A dying process loses its command line, but not its ruling.
    is_pinned: bool,
    argv: Option<Vec<String>>,
    /// The test in its own environment, once that has been read.
    own_test: Option<Option<String>>,
    /// Neither it nor any ancestor has a test.
    is_nameless: bool,
}

impl Dossier {
    fn scope(&self) -> Option<ScopeId> {
        self.claim.as_ref().map(|claim| claim.scope.id)
    }
}

#[derive(Default)]
pub struct Roster {
    dossiers: Vec<Dossier>,
    /// By pid.
    places: HashMap<u32, usize>,
    complete: bool,
    /// The enclosure's birth mark from before the last complete listing.
    listed_at: Option<u64>,
}

impl Roster {
    /// Lists and judges the members.
    pub fn refresh(&mut self, enclosure: &mut impl Enclosure, judge: &dyn Judge, scopes: &Scopes) {
        let mark = scopes.is_in_use().then(|| enclosure.birth_mark()).flatten();
        let mut listing = enclosure.list().unwrap_or_default();
        self.add_omitted(&mut listing, enclosure);
        let Listing {
            processes,
            complete,
        } = listing;
        let mut before = std::mem::replace(
            self,
            Self {
                complete,
                listed_at: mark.filter(|_| complete),
                ..Self::default()
            },
        );
        for mut seen in processes {
            let place = self.dossiers.len();
            let parent = self.places.get(&seen.ppid).copied();
            self.places.insert(seen.id.pid, place);
            let earlier = before
                .place_of(seen.id)
                .map(|place| &mut before.dossiers[place]);
            // A member that could not be looked at in one listing is still the same member.
            seen.id = earlier.as_ref().map_or(seen.id, |earlier| earlier.seen.id);
            let is_new = earlier.is_none();
            let mut dossier = Dossier {
                seen,
                parent,
                claim: None,
                scopes_begun: scopes.next_id(),
                ruling: Ruling::default(),
                is_pinned: false,
                argv: None,
                own_test: None,
                is_nameless: false,
            };
            if let Some(earlier) = earlier {
                (dossier.claim, dossier.scopes_begun) =
                    (earlier.claim.take(), earlier.scopes_begun);
                (dossier.ruling, dossier.is_pinned) =
                    (std::mem::take(&mut earlier.ruling), earlier.is_pinned);
            }
            let needs_ruling = !dossier.is_pinned && dossier.seen.is_alive();
            if needs_ruling && scopes.is_in_use() {
                dossier.claim = claims::review(&dossier, is_new, &self.dossiers, scopes, enclosure);
            }
            self.dossiers.push(dossier);
            if needs_ruling {
                self.rule(place, enclosure, judge, scopes.is_in_use());
            }
        }
    }

    /// A listing may fail, or miss a member. One that was known is asked after by itself, so that
    /// it is neither taken for gone, nor later for a newborn of another scope.
    fn add_omitted(&self, listing: &mut Listing, enclosure: &mut impl Enclosure) {
        let listed: HashSet<u32> = listing.processes.iter().map(|seen| seen.id.pid).collect();
        let known = self.dossiers.iter().map(|dossier| &dossier.seen);
        for known in known.filter(|known| known.is_alive() && !listed.contains(&known.id.pid)) {
            let now = enclosure
                .sight(known.id.pid)
                .unwrap_or_else(|_| Some(known.clone()));
            if let Some(now) = now.filter(|now| now.is_alive() && known.id.may_be(now.id)) {
                listing.processes.push(now);
                listing.complete = false;
            }
        }
    }

    fn rule(
        &mut self,
        place: usize,
        enclosure: &mut impl Enclosure,
        judge: &dyn Judge,
        has_scopes: bool,
    ) {
        let dossier = &self.dossiers[place];
        let (id, claim) = (dossier.seen.id, dossier.claim.clone());
        let was_janitor = dossier.ruling.class == Class::Janitor;
        let parents = dossier.parent.map(|parent| &self.dossiers[parent].ruling);
        let allowances = claim.as_ref().map_or(&[][..], |claim| &claim.scope.allow);
        let ruling = match parents.filter(|parents| parents.class == Class::Spared) {
            Some(parents) => parents.clone(),
            None if !judge.has_rules() && allowances.is_empty() => Ruling::default(),
            None => {
                let argv = self.argv(place, enclosure);
                // During an exec or an exit there is no command line, and the last ruling stands.
                if argv.is_empty() && self.dossiers[place].ruling.class != Class::Suspect {
                    return;
                }
                let ruling = judge.rule(&argv, &mut || {
                    self.test(place, enclosure).map(|(name, _)| name)
                });
                let is_allowed = || allowances.iter().any(|text| argv.join(" ").contains(text));
                // A janitor's forked worker has the janitor's command line, but is no janitor.
                let is_copy = || {
                    self.dossiers[place].parent.is_some_and(|parent| {
                        let parent = &self.dossiers[parent];
                        parent.argv.as_ref() == Some(&argv)
                    })
                };
                match ruling.class {
                    Class::Spared | Class::Janitor if enclosure.root_pid() == Some(id.pid) => {
                        Ruling::default()
                    }
                    Class::Janitor if !is_copy() => ruling,
                    Class::Suspect | Class::Janitor if is_allowed() => Ruling::of(Class::Allowed),
                    Class::Janitor => Ruling::default(),
                    _ => ruling,
                }
            }
        };
        // A janitor serves later tests too, so it must not pass on the tag of the one that started it.
        if has_scopes && ruling.class == Class::Janitor && !was_janitor {
            enclosure.tag(id, 0);
        }
        self.dossiers[place].ruling = ruling;
    }

    /// Whether a listing could show somebody new.
    pub fn may_lack_newborns(&self, enclosure: &mut impl Enclosure) -> bool {
        self.listed_at.is_none() || self.listed_at != enclosure.birth_mark()
    }

    /// The whole tree, or the members of one scope. A janitor is no scope's member.
    pub fn view(&self, scope: Option<ScopeId>) -> View {
        let belongs = |dossier: &&Dossier| {
            let claimed = dossier.claim.as_ref().map(|claim| claim.scope.id);
            scope.is_none() || (claimed == scope && dossier.ruling.class != Class::Janitor)
        };
        let entry = |Dossier { seen, ruling, .. }: &Dossier| Entry {
            id: seen.id,
            alive: seen.is_alive(),
            age: seen.age,
            class: ruling.class,
            settle: ruling.settle,
        };
        View {
            entries: self.dossiers.iter().filter(belongs).map(entry).collect(),
            complete: self.complete,
        }
    }

    pub fn with_pid(&self, pid: u32) -> Option<&Dossier> {
        Some(&self.dossiers[*self.places.get(&pid)?]).filter(|dossier| dossier.seen.is_alive())
    }

    fn place_of(&self, member: Identity) -> Option<usize> {
        self.places
            .get(&member.pid)
            .copied()
            .filter(|&place| self.dossiers[place].seen.id.may_be(member))
    }

    /// The member has been reaped, so whoever has its pid next is somebody else.
    pub fn note_departure(&mut self, pid: u32) {
        if let Some(place) = self.places.remove(&pid) {
            self.dossiers[place].seen.state = State::Zombie;
        }
    }

    pub fn get(&self, member: Identity) -> Option<&Dossier> {
        self.place_of(member).map(|place| &self.dossiers[place])
    }

    pub fn listed_at(&self) -> Option<u64> {
        self.listed_at
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Whether the worker started this live member, itself or through a janitor.
    fn is_child_of(&self, worker: Identity, member: &Dossier) -> bool {
        let is_janitor = |dossier: &&Dossier| dossier.ruling.class == Class::Janitor;
        let parent = member.parent.map(|parent| &self.dossiers[parent]);
        let launched = parent.filter(is_janitor).unwrap_or(member);
        member.seen.is_alive() && !is_janitor(&member) && launched.seen.ppid == worker.pid
    }

    /// The pids of the worker's children that belong to the scope.
    pub fn children_in(&self, worker: Identity, scope: ScopeId) -> Vec<u32> {
        self.dossiers
            .iter()
            .filter(|member| member.scope() == Some(scope) && self.is_child_of(worker, member))
            .map(|member| member.seen.id.pid)
            .collect()
    }

    /// Gives a child of the worker to a scope, with the descendants that shared its last one.
    /// Returns everyone who moved.
    pub fn hand_over(&mut self, worker: Identity, pid: u32, scope: &Rc<Label>) -> Vec<Identity> {
        let is_it =
            |member: &Dossier| member.seen.id.pid == pid && self.is_child_of(worker, member);
        let Some(child) = self.dossiers.iter().position(is_it) else {
            return Vec::new();
        };
        let former = self.dossiers[child].scope();
        let mut moved = HashMap::new();
        // A parent is listed before its children.
        for (place, member) in self.dossiers.iter_mut().enumerate().skip(child) {
            let follows = member
                .parent
                .is_some_and(|parent| moved.contains_key(&parent));
            let evidence = match place == child {
                true => NamedBy::Worker,
                false if follows && member.scope() == former => NamedBy::Ancestor,
                false => continue,
            };
            member.claim = Some(Claim {
                scope: Rc::clone(scope),
                evidence,
            });
            moved.insert(place, member.seen.id);
        }
        moved.into_values().collect()
    }

    /// Keeps a member's ruling and its scope as they are.
    pub fn pin(&mut self, member: Identity) {
        if let Some(place) = self.place_of(member) {
            self.dossiers[place].is_pinned = true;
        }
    }

    /// Without `details`, it says only what is known without asking the system.
    pub fn describe(
        &mut self,
        member: Identity,
        details: Option<Details>,
        enclosure: &mut impl Enclosure,
    ) -> Option<(Description, Finding)> {
        let place = self.place_of(member)?;
        let (argv, test) = match details {
            Some(_) => (self.argv(place, enclosure), self.test(place, enclosure)),
            None => (self.dossiers[place].argv.clone().unwrap_or_default(), None),
        };
        let (test, named_by) = test.unzip();
        let Dossier { seen, ruling, .. } = &self.dossiers[place];
        let finding = Finding {
            named_by,
            rule: ruling.rule,
            ..Finding::default()
        };
        Some((
            Description::new(seen, argv, test, details.unwrap_or_default()),
            finding,
        ))
    }

    fn argv(&mut self, place: usize, enclosure: &mut impl Enclosure) -> Vec<String> {
        let Dossier { seen, argv, .. } = &mut self.dossiers[place];
        argv.get_or_insert_with(|| enclosure.command_line(seen))
            .clone()
    }

    /// From its scope, else from its environment, else from its nearest named ancestor.
    fn test(&mut self, place: usize, enclosure: &mut impl Enclosure) -> Option<(String, NamedBy)> {
        let mut ancestor = Some(place);
        while let Some(at) = ancestor {
            let Dossier { parent, claim, .. } = &self.dossiers[at];
            // A janitor's environment, which its workers inherit, names whichever test came first.
            if claim.is_none()
                && parent.is_some_and(|parent| self.dossiers[parent].ruling.class == Class::Janitor)
            {
                return None;
            }
            let Dossier {
                seen,
                parent,
                claim,
                own_test,
                ..
            } = &mut self.dossiers[at];
            let named = match claim {
                Some(claim) => Some((claim.scope.name.clone(), claim.evidence)),
                None => own_test
                    .get_or_insert_with(|| test_in_environment(&enclosure.variable_reader(seen)))
                    .clone()
                    .map(|name| (name, NamedBy::Environment)),
            };
            if let Some((name, evidence)) = named {
                return Some((
                    name,
                    if at == place {
                        evidence
                    } else {
                        NamedBy::Ancestor
                    },
                ));
            }
            // Asking each member of a deep tree would climb it again and again.
            ancestor = (*parent).filter(|&parent| !self.dossiers[parent].is_nameless);
        }
        self.dossiers[place].is_nameless = true;
        None
    }
}
