//! `ps :PORT` and `stop :PORT`.

use std::net::{TcpListener, UdpSocket};

use nostray_suite::{FAILED, test_dir};

use crate::*;

const SESSION: &str = "name=shell spawn [ name=sibling hang ] set=PYTEST_CURRENT_TEST=t.py::serves \
    spawn [ name=server listen=port spawn [ name=worker hang ] hang ] ready hang";

fn at_port(dir: &TestDir, arguments: &str) -> Answer {
    nostray(dir, &format!("{arguments} :{}", dir.note("port")))
}

#[test]
fn a_port_in_a_named_guard_stands_for_all_of_it() {
    nostray_suite::needs_port_owners!();
    let dir = test_dir!();
    start(&dir, "--name dev", SESSION).passed();
    dir.wait_ready();
    let answer = at_port(&dir, "ps --json").json();
    let listener = &answer["listeners"][0];
    assert_eq!(listener["pid"], dir.who("server").pid);
    assert_eq!(listener["guard"]["name"], "dev");
    assert_eq!(listener["test"], "t.py::serves");
    at_port(&dir, "stop").passed();
    dir.assert_gone();
}

#[test]
fn any_other_port_stands_for_its_listener_and_what_is_below_that() {
    nostray_suite::needs_port_owners!();
    for is_guarded in [false, true] {
        let dir = test_dir!();
        let line = match is_guarded {
            true => around(&dir, "contain", &dir.stray(SESSION)),
            false => dir.stray(SESSION),
        };
        let _session = running(&dir, line);
        let shown = at_port(&dir, "ps").passed().stdout;
        assert_eq!(shown.contains("under no guard"), !is_guarded);
        let answer = at_port(&dir, "stop --grace 50ms").passed();
        dir.assert_only_running(&["shell", "sibling"]);
        assert_eq!(answer.stderr, "");
    }
}

#[test]
fn a_parent_that_restarts_its_child_is_named_and_left() {
    nostray_suite::needs_port_owners!();
    let dir = test_dir!();
    let steps = "name=shell spawn [ listen=port hang ] ready hang --watch";
    let _watcher = running(&dir, dir.stray(steps));
    let answer = at_port(&dir, "stop --grace 50ms").passed();
    dir.assert_only_running(&["shell"]);
    let warning = format!("started again by pid {}", dir.who("shell").pid);
    assert!(answer.stderr.contains(&warning));
}

#[test]
fn ipv6_and_udp_are_found_and_udp_yields_to_tcp() {
    nostray_suite::needs_port_owners!();
    let dir = test_dir!();
    let listeners =
        |port: u16| nostray(&dir, &format!("ps --json :{port}")).json()["listeners"].clone();
    if let Ok(socket) = TcpListener::bind("[::1]:0") {
        assert_eq!(
            listeners(socket.local_addr().unwrap().port())[0]["pid"],
            std::process::id()
        );
    }
    let _server = running(&dir, dir.stray("name=server listen=port ready hang"));
    let port = dir.note("port").parse().unwrap();
    let _socket = UdpSocket::bind(("127.0.0.1", port)).unwrap();
    at_port(&dir, "stop --grace 50ms").passed();
    dir.assert_gone();
    assert_eq!(listeners(port)[0]["pid"], std::process::id());
    at_port(&dir, "stop --dry-run").assert_failed(FAILED, "ancestor");
}

#[test]
fn a_port_out_of_range_is_refused() {
    let dir = test_dir!();
    for port in [":0", ":65536", ":", ":http"] {
        nostray(&dir, &format!("ps {port}")).assert_failed(FAILED, "from 1 to 65535");
    }
}
