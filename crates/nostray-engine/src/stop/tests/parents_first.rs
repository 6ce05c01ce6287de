//! Under `StopOrder::ParentsFirst`, a member is signalled after its parent.

use super::*;

fn child_of(parent: u32, child: Entry) -> Entry {
    let parent = Some(id(parent));
    Entry { parent, ..child }
}

fn parents_first() -> Event {
    let order = StopOrder::ParentsFirst;
    stop(StopSteps { order, ..asked() })
}

fn stopping(entries: &[Entry]) -> Rig {
    let mut rig = Rig::new(plan(), entries);
    rig.feed(parents_first());
    rig
}

#[test]
fn a_member_is_signalled_when_its_parent_has_gone_or_at_half_the_grace() {
    let [child, grandchild] = [child_of(1, suspect(2)), child_of(2, suspect(3))];
    let mut rig = stopping(&[suspect(1), child, grandchild, suspect(4)]);
    rig.until(300).show(&[zombie(1), child, grandchild]);
    rig.feed(SUCCESS).until(3000);
    assert_eq!(
        [1, 2, 3, 4].map(|pid| rig.sent(pid, Signal::Terminate)),
        [0, 300, 1000, 0].map(Some)
    );
    assert_eq!(
        [2, 3].map(|pid| rig.sent(pid, Signal::Kill)),
        [Some(2000); 2]
    );
}

#[test]
fn without_rules_a_departure_passes_the_signal_down_with_no_listing() {
    let chain = [suspect(1), child_of(1, suspect(2)), child_of(2, suspect(3))];
    for (has_rules, sent) in [(false, Some(0)), (true, None)] {
        let mut rig = Rig::new(
            Plan {
                has_rules,
                ..plan()
            },
            &chain,
        );
        rig.feed(parents_first()).feed(Event::Departed(1));
        assert_eq!(
            [2, 3].map(|pid| rig.sent(pid, Signal::Terminate)),
            [sent, None]
        );
        assert_eq!(
            rig.feed(Event::Departed(2)).sent(3, Signal::Terminate),
            sent
        );
    }
}

#[test]
fn a_child_that_its_parent_stops_is_reported_and_never_signalled() {
    let mut rig = stopping(&[suspect(1), child_of(1, suspect(2))]);
    let summary = rig.until(500).confirmed();
    assert_eq!(rig.sent(2, Signal::Terminate), None);
    assert_eq!(
        (rig.recorded().len(), summary.fate(id(2))),
        (2, Fate::Terminated)
    );
}

#[test]
fn a_filter_waits_for_its_writer_beyond_half_the_grace() {
    let input = Input::Fed;
    let filter = child_of(
        1,
        Entry {
            input,
            ..suspect(2)
        },
    );
    let mut rig = stopping(&[suspect(1), filter]);
    assert_eq!(rig.until(2000).sent(2, Signal::Terminate), None);
}

#[test]
fn nobody_waits_for_a_parent_that_is_stopped_last() {
    let input = Input::Fed;
    for parent in [
        Entry {
            input,
            ..suspect(2)
        },
        member(2, Class::Janitor),
    ] {
        let rig = stopping(&[parent, child_of(2, suspect(3))]);
        assert_eq!(
            [2, 3].map(|pid| rig.sent(pid, Signal::Terminate)),
            [None, Some(0)]
        );
    }
}

#[test]
fn all_are_signalled_together_where_parents_cannot_go_first() {
    for (proof, is_supported) in [(Proof::FrozenListing, true), (Proof::Kernel, false)] {
        let mut rig = Rig::new(
            Plan { proof, ..plan() },
            &[suspect(1), child_of(1, suspect(2))],
        );
        rig.is_supported = is_supported;
        assert_eq!(
            rig.feed(parents_first()).sent(2, Signal::Terminate),
            Some(0)
        );
    }
}
