//! What the root inherits from the way in which its owner was started.

#![allow(unsafe_code)]

use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::ptr;

use nostray::terminal::Size;
use nostray_suite::{Script, TestDir, test_dir, wait_until};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Threading::{
    CreateProcessW, DETACHED_PROCESS, PROCESS_INFORMATION, STARTUPINFOW,
};

#[track_caller]
fn assert_started_with(dir: &TestDir, wanted: &str) {
    let start = dir.note("start");
    assert!(start.contains(wanted), "no {wanted} in {start}");
}

/// Runs the script with this block in the place of the C runtime's table of descriptors.
fn run_with_block(script: &Script, mut block: Vec<u8>) {
    let mut line = Vec::new();
    for word in script.argv() {
        line.extend(
            "\"".encode_utf16()
                .chain(word.encode_wide())
                .chain("\" ".encode_utf16()),
        );
    }
    line.push(0);
    let startup = STARTUPINFOW {
        cb: size_of::<STARTUPINFOW>() as u32,
        cbReserved2: block.len() as u16,
        lpReserved2: block.as_mut_ptr(),
        ..Default::default()
    };
    let mut child = PROCESS_INFORMATION::default();
    // SAFETY: the line is terminated, all that the pointers lead to outlives the call, and the two
    // handles that it returns are new.
    let _handles = unsafe {
        let (line, none) = (line.as_mut_ptr(), ptr::null());
        let is_started = CreateProcessW(
            ptr::null(),
            line,
            none,
            none,
            0,
            0,
            ptr::null(),
            ptr::null(),
            &startup,
            &mut child,
        );
        assert_ne!(is_started, 0);
        [child.hProcess, child.hThread].map(|handle| OwnedHandle::from_raw_handle(handle))
    };
    let child = nostray::Process::of(child.dwProcessId).unwrap();
    wait_until("the guard has exited", || !child.is_running());
}

#[test]
fn table_of_descriptors_is_passed_on_but_a_record_of_msys_is_not() {
    // A count of 1, and then the flags and the handle of a descriptor that is closed.
    let table = [&[1, 0, 0, 0, 0][..], &[0xFF; 8]].concat();
    let record = [&[0; 4][..], &[7; 60]].concat();
    for (block, wanted) in [(table, "block=13;"), (record, "block=0;")] {
        let dir = test_dir!();
        run_with_block(&dir.guarded("", &dir.stray("note-start=start")), block);
        assert_started_with(&dir, wanted);
    }
}

#[test]
fn guard_without_a_console_opens_none_for_its_command() {
    let dir = test_dir!();
    let guard = dir.guard("", dir.stray("note-start=start"));
    let guard = guard.with(|command| command.creation_flags(DETACHED_PROCESS));
    guard.run().assert_ended(0);
    assert_started_with(&dir, "on-console=0 ");
}

#[test]
fn root_with_no_window_has_a_console_to_itself() {
    let dir = test_dir!();
    let mut command = dir.stray("note-start=start say=hello").command();
    assert_eq!(command.no_window(true).output().unwrap().stdout, b"hello\n");
    assert_started_with(&dir, "on-console=1 ");
}

#[test]
fn terminal_heeds_ctrl_c_though_its_owner_goes_on_ignoring_it() {
    // SAFETY: the call takes no pointer. A test that presses Ctrl-C undoes this in its own child.
    unsafe { SetConsoleCtrlHandler(None, 1) };
    let dir = test_dir!();
    let script = dir.stray("note-start=start ready hang");
    let terminal = script.command().spawn_terminal(Size::default()).unwrap();
    dir.wait_ready();
    assert_started_with(&dir, "ignores-ctrl-c=false");
    drop(terminal);
    assert!(
        dir.stray("note-start=start")
            .bare()
            .status()
            .unwrap()
            .success()
    );
    assert_started_with(&dir, "ignores-ctrl-c=true");
}
