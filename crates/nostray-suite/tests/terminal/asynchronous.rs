//! The same sessions under tokio, on one thread.

use std::io::ErrorKind;

use nostray::terminal::Size;
use nostray::terminal::tokio::{Terminal, close_all};
use nostray_suite::sys::best_verdict;
use nostray_suite::{FOREVER, TestDir, skip_unless, test_dir};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{WINE, carries_text, quick_close};

fn open(dir: &TestDir, steps: &str) -> Terminal {
    let terminal = dir
        .stray(steps)
        .command()
        .spawn_terminal_async(Size::default());
    let terminal = terminal.unwrap();
    dir.wait_ready();
    terminal
}

#[tokio::test]
async fn text_goes_both_ways_while_a_reader_waits() {
    skip_unless!(carries_text(), WINE);
    let dir = test_dir!();
    let terminal = open(&dir, "ready read-line=line say=farewell");
    let (mut output, mut input, mut shown) = (&terminal, &terminal, Vec::new());
    tokio::try_join!(output.read_to_end(&mut shown), input.write_all(b"hello\r")).unwrap();
    assert!(String::from_utf8_lossy(&shown).contains("farewell"));
    assert_eq!(dir.note("line").trim_end(), "hello");
    assert!(terminal.wait().await.unwrap().status.unwrap().success());
}

#[tokio::test]
async fn wait_timeout_gives_the_outcome_only_once_the_root_has_exited() {
    let dir = test_dir!();
    let terminal = open(&dir, "ready await=go exit=3");
    let early = terminal.wait_timeout(std::time::Duration::ZERO).await;
    assert_eq!(early.unwrap(), None);
    dir.mark("go");
    let outcome = terminal.wait_timeout(FOREVER).await.unwrap().unwrap();
    assert_eq!(outcome.status.unwrap().code(), Some(3));
}

#[tokio::test]
async fn close_all_ends_every_tree_and_wakes_every_reader() {
    let dirs = [test_dir!(), test_dir!()];
    let steps = "deaf shape=detached say=last-words ready hang";
    let terminals = dirs.each_ref().map(|dir| open(dir, steps));
    let readers = [(); 2].map(|()| {
        let mut attachment = terminals[0].attach().unwrap();
        tokio::spawn(async move { attachment.read_to_end(&mut Vec::new()).await })
    });
    assert!(terminals[0].members().await.unwrap().len() >= 2);
    let outcomes = close_all(&terminals, quick_close(), FOREVER).await;
    dirs.iter().for_each(TestDir::assert_gone);
    assert_eq!(
        Vec::from_iter(outcomes.iter().map(|outcome| outcome.verdict)),
        [best_verdict(); 2]
    );
    for reader in readers {
        reader.await.unwrap().unwrap();
    }
    let mut unread = Vec::new();
    (&terminals[1]).read_to_end(&mut unread).await.unwrap();
    assert!(!carries_text() || String::from_utf8_lossy(&unread).contains("last-words"));
}

#[tokio::test]
async fn cancelled_close_goes_on() {
    let dir = test_dir!();
    let mut terminal = open(&dir, "deaf shape=detached ready hang");
    tokio::select! {
        biased;
        _ = terminal.close(quick_close()) => {}
        () = async {} => {}
    }
    assert_eq!(
        terminal.write(b"x").await.unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );
    dir.wait_gone();
}

#[tokio::test]
async fn drop_kills_and_detach_does_not() {
    let (dropped, detached) = (test_dir!(), test_dir!());
    drop(open(&dropped, "deaf shape=detached ready hang"));
    let _kept = open(&detached, "ready await=go mark=went hang")
        .detach()
        .await
        .unwrap();
    dropped.wait_gone();
    detached.mark("go");
    detached.wait_for("went");
}

#[test]
fn nothing_runs_outside_a_runtime() {
    let dir = test_dir!();
    assert!(
        dir.stray("ready")
            .command()
            .spawn_terminal_async(Size::default())
            .is_err()
    );
    assert!(!dir.has("ready"));
}
