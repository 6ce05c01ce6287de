//! Under `Plan::until_empty`, the run outlasts its root.

use super::*;

fn until_empty() -> Plan {
    Plan {
        until_empty: true,
        ..plan()
    }
}

fn after_exit(plan: Plan, entries: &[Entry]) -> Rig {
    let mut rig = Rig::new(plan, entries);
    rig.feed(SUCCESS);
    rig
}

#[test]
fn a_successor_runs_on_and_is_not_polled() {
    let mut rig = after_exit(until_empty(), &[suspect(2)]);
    rig.feed(Event::Awaited)
        .feed(Event::Departed(3))
        .until(9000);
    assert_eq!((rig.machine.deadline(), &rig.log), (None, &vec![]));
    let summary = rig.confirmed();
    assert_eq!(
        (summary.ended_by, summary.forgiven.count()),
        (EndedBy::Exit, 0)
    );
}

#[test]
fn without_the_kernels_proof_the_end_is_found_by_polling() {
    let proof = Proof::Listing;
    let mut rig = after_exit(
        Plan {
            proof,
            ..until_empty()
        },
        &[suspect(2)],
    );
    rig.until(3000).show(&[]).view.complete = false;
    assert_eq!(rig.until(9000).log, []);
    rig.view.complete = true;
    assert_eq!(
        rig.until(9100).summary().unwrap().verdict,
        Verdict::Observed
    );
}

#[test]
fn spared_members_and_janitors_do_not_keep_the_run_going() {
    let [spared, janitor] = [member(3, Class::Spared), member(4, Class::Janitor)];
    let mut rig = after_exit(until_empty(), &[member(2, Class::Allowed), spared, janitor]);
    rig.until(9000).show(&[spared, janitor]);
    rig.feed(Event::Departed(2)).until(11_500);
    assert_eq!(rig.sent(4, Signal::Kill), Some(11_500));
    let summary = rig.show(&[spared]).until(12_000).summary().unwrap();
    assert_eq!(summary.verdict, Verdict::Observed);
}

#[test]
fn a_member_that_may_yet_become_the_successor_is_waited_for() {
    let fork = Entry {
        is_starting: true,
        ..member(2, Class::Spared)
    };
    let mut rig = after_exit(until_empty(), &[fork]);
    assert_eq!(rig.until(20).show(&[suspect(2)]).until(9000).log, []);
}

#[test]
fn whatever_would_have_ended_the_root_ends_its_successor() {
    let mut plan = until_empty();
    plan.timeouts.timeout = Some(ms(4000));
    plan.after_owner.end_of_input = Some(ms(700));
    for (event, cause, at) in [
        (Event::Interrupted(Signal::User1), EndedBy::Timeout, 4000),
        (Event::Interrupted(Signal::Terminate), EndedBy::Exit, 3000),
        (Event::OwnerGone, EndedBy::Owner, 3700),
        (stop(asked()), EndedBy::Stop, 3000),
    ] {
        let mut rig = after_exit(plan, &[suspect(2)]);
        rig.until(3000).feed(event).until(4500);
        assert_eq!(rig.sent(2, Signal::Terminate), Some(at));
        assert_eq!(rig.recorded(), [(2, Judgement::Stopped)]);
        assert_eq!(rig.confirmed().ended_by, cause);
    }
}

#[test]
fn a_run_that_was_asked_to_end_does_so_with_its_root() {
    let mut rig = Rig::new(until_empty(), &[suspect(2)]);
    rig.feed(Event::Interrupted(Signal::Terminate))
        .feed(SUCCESS);
    assert_eq!(rig.until(600).sent(2, Signal::Terminate), Some(500));
}
