//! `start --ready`

use std::net::TcpListener;

use nostray_suite::{FAILED, TIMED_OUT, free_port, test_dir};

use crate::*;

#[test]
fn it_returns_once_the_server_listens_or_is_healthy() {
    nostray_suite::needs_port_owners!();
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    for host in ["127.0.0.1", "[::1]"]
        .into_iter()
        .take(1 + usize::from(has_ipv6))
    {
        let (dir, port) = (test_dir!(), free_port());
        let steps = format!("detach [ serve={host}:{port} await=asked mark=healthy hang ] hang");
        start(&dir, &format!("--name dev --ready {port}"), &steps).passed();
        std::net::TcpStream::connect(format!("{host}:{port}")).unwrap();
        let options = format!("--name dev --replace --ready http://localhost:{port}/health");
        start(&dir, &options, &steps).passed();
        assert!(dir.has("healthy"));
        nostray(&dir, "stop dev").passed();
        dir.assert_gone();
    }
}

#[test]
fn a_stale_server_is_named_and_nothing_is_started() {
    nostray_suite::needs_port_owners!();
    let dir = test_dir!();
    let stale = running(&dir, dir.stray("listen=port ready hang"));
    for option in ["", "--ready-forwarded"] {
        let options = format!("--name dev --ready {} {option}", dir.note("port"));
        start(&dir, &options, "mark=ran hang")
            .assert_failed(FAILED, &format!("held by pid {} ", stale.pid()));
    }
    assert!(!dir.has("ran"));
}

#[test]
fn a_later_stranger_fails_the_start_unless_it_is_a_forwarder() {
    nostray_suite::needs_port_owners!();
    for is_forwarded in [false, true] {
        let (dir, port) = (test_dir!(), free_port());
        let steps = format!("name=stranger ready await=began serve=127.0.0.1:{port} hang");
        let _stranger = running(&dir, dir.stray(&steps));
        let option = if is_forwarded {
            "--ready-forwarded"
        } else {
            ""
        };
        let answer = start(
            &dir,
            &format!("--name dev --ready {port} {option}"),
            "mark=began hang",
        );
        if is_forwarded {
            answer.passed();
            nostray(&dir, "stop dev").passed();
        } else {
            answer.assert_failed(FAILED, &format!("pid {} ", dir.who("stranger").pid));
        }
        dir.assert_only_running(&["stranger"]);
    }
}

#[test]
fn an_early_end_shows_the_log_and_leaves_nothing() {
    let dir = test_dir!();
    let options = format!("--name dev --settle 0 --ready {}", free_port());
    let answer = start(
        &dir,
        &options,
        "detach [ hang ] complain=no-database exit=3",
    );
    dir.assert_gone();
    assert!(answer.stderr.contains("no-database"));
    answer.assert_failed(FAILED, "(exit status: 3)");
}

#[test]
fn a_wait_that_runs_out_stops_the_command() {
    let dir = test_dir!();
    let options = format!("--name dev --ready {} --ready-timeout 200ms", free_port());
    start(&dir, &options, "hang").assert_failed(TIMED_OUT, "nothing listens");
    dir.assert_gone();
}

#[test]
fn only_ports_and_local_urls_are_taken() {
    let dir = test_dir!();
    for (what, cause) in [
        ("0", "neither"),
        ("https://localhost", "neither"),
        ("http://example.invalid/", "must be localhost"),
        ("http://localhost:x/", "from 1 to 65535"),
        ("http://[::1]/é", "ASCII"),
    ] {
        start(&dir, &format!("--name dev --ready {what}"), "").assert_failed(FAILED, cause);
    }
}
