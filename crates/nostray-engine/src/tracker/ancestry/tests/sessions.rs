//! Orphans without a marker, which only their session can give away.

use super::super::simulation::BIRTHS_WITHOUT_REUSE;
use super::*;

const SHELL: u32 = 101;
const JOB: u32 = 102;

/// The shell of `sleep 30 &` exits before its child runs the exec.
fn leave_job(mac: &Mac) {
    mac.fork(SHELL, JOB);
    mac.vanish(SHELL);
    mac.exec(JOB);
}

fn make_session(mac: &Mac, pid: u32) {
    mac.edit(pid, |process| process.session = pid);
}

#[test]
fn before_15_4_a_background_job_escapes_and_that_is_admitted() {
    for ((mac, mut membership), is_found) in [(start(), true), (before_15_4(0), false)] {
        mac.fork(ROOT, SHELL);
        members(&mut membership, &mac);
        leave_job(&mac);
        assert_eq!(members(&mut membership, &mac).contains(&JOB), is_found);
        assert_eq!(membership.knows_first_parents(), is_found);
    }
}

#[test]
fn a_job_in_a_members_session_is_found() {
    for maker in [ROOT, SHELL] {
        let (mac, mut membership) = before_15_4(0);
        make_session(&mac, ROOT);
        mac.fork(ROOT, SHELL);
        make_session(&mac, maker);
        members(&mut membership, &mac);
        leave_job(&mac);
        assert_eq!(members(&mut membership, &mac), [ROOT, JOB]);
    }
}

#[test]
fn a_session_that_a_later_holder_of_the_pid_made_is_a_strangers() {
    let (mac, mut membership) = before_15_4(0);
    mac.fork(ROOT, SHELL);
    members(&mut membership, &mac);
    mac.vanish(SHELL);
    for _ in 0..BIRTHS_WITHOUT_REUSE {
        mac.fork(SERVER, 200);
        mac.vanish(200);
    }
    mac.fork(SERVER, SHELL);
    make_session(&mac, SHELL);
    leave_job(&mac);
    assert_eq!(members(&mut membership, &mac), [ROOT]);
}
