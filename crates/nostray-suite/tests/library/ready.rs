//! Waiting for a server.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::time::Duration;

use nostray::Ready;
use nostray_suite::{FOREVER, free_port, test_dir};

fn patiently(port: u16) -> Ready {
    Ready::port(port).timeout(FOREVER)
}

#[test]
fn a_daemon_is_ready_once_it_listens_and_is_healthy() {
    nostray_suite::needs_port_owners!();
    let (dir, port) = (test_dir!(), free_port());
    let tree = dir.tree(&format!(
        "detach [ await=go serve=127.0.0.1:{port} hang ] ready"
    ));
    let at_once = |ready: Ready| tree.ready(ready.timeout(Duration::ZERO)).unwrap_err();
    assert_eq!(at_once(Ready::port(port)).kind(), ErrorKind::TimedOut);
    dir.mark("go");
    tree.ready(patiently(port)).unwrap();
    let healthy = patiently(port).path("/health");
    assert_eq!(at_once(healthy.clone()).kind(), ErrorKind::TimedOut);
    dir.mark("healthy");
    tree.ready(healthy).unwrap();
    for bad in [Ready::port(0), Ready::port(port).path("/a\r\nb")] {
        assert_eq!(at_once(bad).kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_stranger_is_named_and_gets_no_health_check() {
    nostray_suite::needs_port_owners!();
    let (dir, port) = (test_dir!(), free_port());
    let stale = dir.tree(&format!("serve=127.0.0.1:{port} ready hang"));
    let tree = dir.tree("hang");
    let error = tree.ready(patiently(port).path("/health")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert!(error.to_string().contains(&format!("pid {} ", stale.id())));
    assert!(!dir.has("asked"));
    tree.ready(patiently(port).forwarded(true)).unwrap();
}

#[test]
fn a_stranger_on_the_other_protocol_spoils_the_port() {
    nostray_suite::needs_port_owners!();
    let dir = test_dir!();
    let tree = dir.tree("listen=port ready hang");
    let port = dir.note("port").parse().unwrap();
    let stranger = TcpListener::bind(("::1", port));
    nostray_suite::skip_unless!(stranger.is_ok(), "there is no IPv6");
    let error = tree.ready(patiently(port)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
}

#[tokio::test]
async fn the_wait_ends_with_the_command() {
    for steps in ["exit=0", "spawn [ hang ] exit=3"] {
        let dir = test_dir!();
        let mut tree = dir.stray(steps).command().spawn_async().unwrap();
        let error = tree.ready(patiently(free_port())).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        tree.kill().await.unwrap();
    }
}

#[test]
fn a_cancelled_wait_does_not_hold_up_the_runtime() {
    let dir = test_dir!();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    let _tree = runtime.block_on(async {
        let tree = dir.stray("hang").command().spawn_async().unwrap();
        let waiting = tree.ready(patiently(free_port()));
        let cancelled = tokio::time::timeout(Duration::from_millis(20), waiting);
        cancelled.await.unwrap_err();
        tree
    });
    drop(runtime);
    dir.assert_not_outlasted();
}
