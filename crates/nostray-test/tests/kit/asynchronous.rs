use std::sync::mpsc;
use std::time::Duration;

use nostray_test::{Cleanup, Stage, wait_until_async};

use crate::Log;
use crate::helper::Helper;

#[tokio::test]
async fn async_and_sync_steps_share_the_stages() {
    let log = Log::default();
    let directory = Cleanup::scope(async |cleanup| {
        let directory = cleanup.temp_dir().unwrap();
        let helper = Helper::at(&directory);
        cleanup.tree_async("helper", helper.guarded("hold").spawn_async().unwrap());
        wait_until_async("the helper is ready", async || helper.has_started()).await;

        cleanup.server("sync", log.step("sync"));
        let step = log.step("async");
        cleanup.defer_async(Stage::Servers, "async", async move {
            assert!(!helper.is_alive());
            // Fires only if the runtime's one thread is free.
            tokio::time::sleep(Duration::from_millis(1)).await;
            step()
        });
        directory
    })
    .await;
    assert_eq!(log.read(), ["async", "sync"]);
    assert!(!directory.exists());
}

#[tokio::test]
async fn a_scope_cleans_up_after_a_panic_and_keeps_it() {
    let log = Log::default();
    let step = log.step("async");
    let test = tokio::spawn(Cleanup::scope(async move |cleanup| {
        cleanup.defer_async(Stage::Servers, "tidy", async { step() });
        cleanup.defer_async(Stage::Servers, "broken", async { panic!("the cleanup's") });
        tokio::task::yield_now().await;
        panic!("the test's");
    }));
    let payload = test.await.unwrap_err().into_panic();
    assert_eq!(payload.downcast_ref(), Some(&"the test's"));
    assert_eq!(log.read(), ["async"]);
}

#[tokio::test]
#[should_panic(expected = "servers: database: refused")]
async fn a_failed_cleanup_fails_the_scope() {
    Cleanup::scope(async |cleanup| {
        cleanup.defer_async(Stage::Servers, "database", async { Err("refused".into()) });
    })
    .await;
}

#[tokio::test]
async fn steps_are_taken_before_the_first_poll() {
    let cleanup = Cleanup::new();
    let earlier = cleanup.temp_dir().unwrap();
    let running = cleanup.run_async();
    let later = cleanup.temp_dir().unwrap();
    running.await.unwrap();
    assert!(!earlier.exists() && later.exists());
}

#[tokio::test]
async fn a_cancelled_cleanup_still_finishes() {
    let cleanup = Cleanup::new();
    let directory = cleanup.temp_dir().unwrap();
    let (go_on, may_go_on) = mpsc::channel();
    cleanup.server("slow", move || Ok(may_go_on.recv()?));
    drop(cleanup.run_async());
    go_on.send(()).unwrap();
    wait_until_async("the directory is gone", async || !directory.exists()).await;
}

#[tokio::test]
async fn blocking_the_only_thread_is_an_error_and_not_a_hang() {
    let cleanup = Cleanup::new();
    cleanup.defer_async(Stage::Servers, "mock", std::future::pending());
    let error = cleanup.run().unwrap_err();
    assert!(error.to_string().contains("use Cleanup::scope"), "{error}");
}
