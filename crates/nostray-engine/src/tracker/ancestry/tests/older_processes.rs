//! The processes that are older than the root are not asked about again and again.

use super::*;

#[test]
fn a_fork_costs_no_call_for_an_older_process() {
    let (mac, mut membership) = start();
    members(&mut membership, &mac);
    members(&mut membership, &mac);
    mac.before(Call::Ids(SERVER), |_| panic!("the server was read again"));
    mac.fork(ROOT, 101);
    assert_eq!(members(&mut membership, &mac), [ROOT, 101]);
}

#[test]
fn a_member_that_takes_the_pid_of_an_older_process_is_found() {
    for call in [Call::Pids, Call::WatchStranger(SERVER)] {
        let (mac, mut membership) = start();
        if call == Call::Pids {
            members(&mut membership, &mac);
            members(&mut membership, &mac);
        }
        mac.before(call, |mac| {
            mac.vanish(SERVER);
            mac.fork(ROOT, SERVER);
        });
        membership.list(&mac).unwrap();
        assert_eq!(members(&mut membership, &mac), [ROOT, SERVER], "{call:?}");
    }
}
