//! The roster and the table of scopes, each by itself.

use super::*;
use crate::keeper::member_table::MemberTable;
use crate::keeper::scopes::{Scopes, State};
use crate::protocol::scope::ScopeId;

fn begin(scopes: &mut Scopes, worker: u32, parent: Option<ScopeId>) -> Result<ScopeId, String> {
    let request = serde_json::from_value(json!({ "name": "t", "parent": parent })).unwrap();
    scopes.begin(Identity::hidden(worker), request, None)
}

#[test]
fn a_reaped_member_gives_up_its_pid() {
    let (mut system, root) = quiet_kernel(named("root"));
    let mut member_table = MemberTable::default();
    member_table.refresh(&mut system, &ByName, &Scopes::default());
    assert!(member_table.get(root).is_some());
    member_table.note_departure(root.pid);
    assert!(
        member_table.get(root).is_none()
            && member_table.view(None, &system).alive().next().is_none()
    );
}

#[test]
fn a_ruling_follows_the_command_line_and_outlasts_it() {
    let (mut system, root) = quiet_kernel(named("root"));
    let slow_to_exit = Nature {
        exit_takes: ms(1000),
        ..named("spared")
    };
    let member = system.kernel().spawn(root.pid, slow_to_exit).unwrap();
    let mut member_table = MemberTable::default();
    let mut class = |system: &mut Simulated| {
        member_table.refresh(system, &ByName, &Scopes::default());
        member_table.get(member).unwrap().classification.class
    };
    assert_eq!(class(&mut system), Class::Spared);
    let mut kernel = system.kernel();
    kernel.processes.get_mut(&member.pid).unwrap().nature.argv = "allowed";
    drop(kernel);
    assert_eq!(class(&mut system), Class::Allowed);
    system.kernel().die(member);
    assert_eq!(class(&mut system), Class::Allowed);
}

#[test]
fn a_suspect_keeps_its_own_settle_while_it_exits() {
    let (mut system, root) = quiet_kernel(named("root"));
    let slow_to_exit = Nature {
        exit_takes: ms(1000),
        ..named("finisher")
    };
    let member = system.kernel().spawn(root.pid, slow_to_exit).unwrap();
    let mut member_table = MemberTable::default();
    member_table.refresh(&mut system, &ByName, &Scopes::default());
    system.kernel().die(member);
    member_table.refresh(&mut system, &ByName, &Scopes::default());
    let record = member_table.get(member).unwrap();
    assert!(record.info.is_alive());
    assert_eq!(record.classification.settle, Some(ms(10_000)));
}

#[test]
fn scopes_are_in_use_once_a_worker_has_connected() {
    let (mut scopes, worker) = (Scopes::default(), Identity::hidden(7));
    assert!(!scopes.is_in_use());
    scopes.connect(0, worker);
    assert!(scopes.is_in_use());
    assert_eq!(
        [7, 8].map(|pid| scopes.worker_with_pid(pid)),
        [Some(worker), None]
    );
}

#[test]
fn the_children_of_a_scope_that_has_ended_stay_inside_its_parent() {
    let mut scopes = Scopes::default();
    let outer = begin(&mut scopes, 7, None).unwrap();
    let middle = begin(&mut scopes, 7, Some(outer)).unwrap();
    let inner = begin(&mut scopes, 7, Some(middle)).unwrap();
    scopes.remove(middle);
    let worker = Identity::hidden(7);
    scopes.set_state(worker, inner, State::Active).unwrap();
    assert_eq!(scopes.current(worker).unwrap().info.id, inner);
    assert!(scopes.iter().all(|scope| !scope.is_side_by_side));
}

#[test]
fn open_scopes_are_limited() {
    let mut scopes = Scopes::default();
    for worker in 1..=4096 {
        begin(&mut scopes, worker, None).unwrap();
    }
    assert!(begin(&mut scopes, 1, None).unwrap_err().contains("4096"));
}
