//! The terminal itself: its size, its keys, its last output, and who holds it.

use std::io::Write;

use nostray::terminal::{Close, Size, Terminal};
use nostray_suite::{TestDir, test_dir};

use crate::{open, quick_close, rest_of};

fn shell(dir: &TestDir, size: Size, script: &str) -> Terminal {
    let mut command = dir.program("sh").word("-c").word(script).command();
    command.spawn_terminal(size).unwrap()
}

#[test]
fn size_is_set_and_a_change_is_announced() {
    let dir = test_dir!();
    let script = "trap 'stty size; exit' WINCH; stty size; echo >ready; while [ -d \"$PWD\" ]; do sleep 0.05; done";
    let terminal = shell(&dir, Size::new(100, 30), script);
    dir.wait_ready();
    terminal.resize(Size::new(132, 43)).unwrap();
    assert_eq!(rest_of(&terminal), "30 100\r\n43 132\r\n");
}

#[test]
fn terminal_is_the_controlling_one() {
    let dir = test_dir!();
    let mut terminal = open(&dir, "ready read-tty=line hang");
    terminal.write_all(b"secret\r").unwrap();
    assert_eq!(dir.note("line"), "secret\n");
    terminal.write_all(b"\x03").unwrap();
    let status = terminal.wait().unwrap().status.unwrap();
    assert_eq!(
        std::os::unix::process::ExitStatusExt::signal(&status),
        Some(libc::SIGINT)
    );
}

#[test]
fn unread_output_stays_readable_after_each_kind_of_close() {
    for close in [quick_close(), Close::immediate()] {
        let dir = test_dir!();
        let terminal = open(&dir, "say=first complain=last ready hang");
        terminal.close(close).unwrap();
        assert_eq!(rest_of(&terminal), "first\r\nlast\r\n");
        assert_eq!(rest_of(&terminal), "");
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;

    use nostray_suite::sys::{self, numbered, parent_of};
    use nostray_suite::wait_until;

    use super::*;

    #[test]
    fn every_write_that_succeeded_can_be_read_after_the_hang_up() {
        let dir = test_dir!();
        let script = "trap '' HUP; n=0; while printf x; do n=$((n+1)); [ $n = 5000 ] && echo >ready; done; echo $n >count";
        let terminal = shell(&dir, Size::default(), script);
        dir.wait_ready();
        let root = terminal.root().pid();
        wait_until("the terminal is full", || sys::is_in_state(root, 'S'));
        terminal.close(crate::patient_close()).unwrap();
        assert_eq!(
            rest_of(&terminal).len().to_string(),
            dir.note("count").trim()
        );
    }

    #[test]
    fn no_master_reaches_a_root_a_keeper_or_another_child() {
        let (first, second, third) = (test_dir!(), test_dir!(), test_dir!());
        let terminals = [&first, &second].map(|dir| open(dir, "ready hang"));
        let tree = third.tree("ready hang");
        let terminals_of = |pid: u32| -> Vec<String> {
            let links = numbered(&format!("/proc/{pid}/fd")).into_iter();
            let links = links.filter_map(|fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok());
            let names = links.map(|link| link.display().to_string());
            names.filter(|name| name.starts_with("/dev/pt")).collect()
        };
        let is_master = |name: &String| name.ends_with("ptmx");
        assert!(terminals_of(std::process::id()).iter().any(is_master));
        for root in terminals.each_ref().map(|terminal| terminal.root().pid()) {
            let held = terminals_of(root);
            assert_eq!(held, [&held[0]; 3].map(String::clone));
            assert!(!is_master(&held[0]));
            assert_eq!(terminals_of(parent_of(root)), [""; 0]);
        }
        assert!(!terminals_of(tree.id()).iter().any(is_master));
    }

    #[test]
    fn root_does_not_inherit_the_hosts_nohup() {
        let dir = test_dir!();
        let script = dir.nostray("probe --ready-on Sig --observe 1d --close kill --");
        let script = script
            .words("sh -c")
            .word("grep -E 'SigIgn|SigBlk' /proc/self/status >masks; echo Sig");
        let mut probe = script.bare();
        sys::with_signals(&mut probe, &[libc::SIGHUP, libc::SIGINT], &[libc::SIGTERM]);
        assert!(probe.output().unwrap().status.success());
        assert_eq!(
            dir.note("masks"),
            format!("SigBlk:\t{0:016}\nSigIgn:\t{0:016}\n", 0)
        );
    }
}
