//! What the kit prints about a process has no secret in it.

use nostray_test::nostray::Process;
use nostray_test::{Cleanup, assert_gone, assert_none_holding};

use crate::helper::Helper;
use crate::panic_of;

#[test]
fn assertions_mask_the_command_line_and_the_marker() {
    let cleanup = Cleanup::new();
    let helper = Helper::at(cleanup.temp_dir().unwrap().join("token=hunter"));
    let mut child = helper.start("hold");
    let process = Process::of(child.id()).unwrap();
    let messages = [
        panic_of(|| assert_gone([process])),
        panic_of(|| assert_none_holding("token=hunter")),
    ];
    helper.release();
    child.wait().unwrap();
    for message in messages {
        assert!(
            message.contains("token=***") && !message.contains("hunter"),
            "{message}"
        );
    }
}

#[test]
fn failed_cleanup_masks_its_name_and_its_cause() {
    let cleanup = Cleanup::new();
    cleanup.server("db --dbPass=hunter", || {
        Err("pg://me:hunter@db refused".into())
    });
    assert_eq!(
        cleanup.run().unwrap_err().to_string(),
        "cleanup failed:\n  servers: db --dbPass=***: pg://me:***@db refused"
    );
}
