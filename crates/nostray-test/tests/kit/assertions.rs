use nostray::Process;
use nostray_test::{Cleanup, assert_gone, assert_no_zombies, assert_none_holding, wait_until};

use crate::helper::Helper;
use crate::panic_of;

#[test]
fn assert_gone_names_a_running_process() {
    let cleanup = Cleanup::new();
    let mut child = Helper::at(cleanup.temp_dir().unwrap()).start("hold");
    let process = Process::of(child.id()).unwrap();

    let message = panic_of(|| assert_gone([process]));
    assert!(message.starts_with("1 process still running"), "{message}");
    assert!(message.contains(&child.id().to_string()), "{message}");

    child.kill().unwrap();
    child.wait().unwrap();
    assert_gone([process]);
}

#[test]
fn assert_none_holding_finds_only_its_marker() {
    let cleanup = Cleanup::new();
    let helper = Helper::at(cleanup.temp_dir().unwrap());
    let marker = helper.0.to_str().unwrap();
    let mut child = helper.start("hold");

    let message = panic_of(|| assert_none_holding(marker));
    assert!(message.contains(&child.id().to_string()), "{message}");
    assert_none_holding(&format!("{marker}-other"));

    helper.release();
    child.wait().unwrap();
    assert_none_holding(marker);
}

#[cfg(target_os = "linux")]
#[nostray_test::test(allow = "hold")]
fn assert_none_holding_sees_an_orphan_under_a_guard() {
    let cleanup = Cleanup::new();
    let helper = Helper::at(cleanup.temp_dir().unwrap());
    helper.daemonize();

    let message = panic_of(|| assert_none_holding(helper.0.to_str().unwrap()));
    assert!(message.contains(&helper.pid().to_string()), "{message}");
}

#[nostray_test::test]
fn assert_no_zombies_fails_until_the_child_is_waited_for() {
    let cleanup = Cleanup::new();
    let helper = Helper::at(cleanup.temp_dir().unwrap());
    let mut child = helper.start("hold");
    let process = Process::of(child.id()).unwrap();
    assert_no_zombies();

    helper.release();
    wait_until("the helper has exited", || !process.is_running());
    if cfg!(unix) {
        let message = panic_of(assert_no_zombies);
        assert!(message.contains(&child.id().to_string()), "{message}");
    }

    child.wait().unwrap();
    assert_no_zombies();
}
