//! Steps in which the fixture is a program that uses the library.
//!
//! | step | |
//! |---|---|
//! | `own [ STEPS ]` | spawn a tree |
//! | `wait-tree=F`, `stop-tree=F` | end it, and write the verdict and what was lost to `F` |
//! | `detach-tree` | let it go |
//! | `watch`, `still-running=F` | take the identity of the last child spawned; write whether it is running to `F` |
//! | `juggle=N` | under tokio on one thread, wait on `N` trees at once; at `ready`, await `go`; then drop them all |
//! | `churn=THREADSxTREES` | spawn and end that many trees in all, in every way that a tree can end |

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use nostray::{Command, Outcome, Process, Stdio};
use nostray_suite::sys::best_verdict;
use nostray_suite::{FOREVER, quick_stop};

use crate::Result;
use crate::fixture::Fixture;
use crate::syntax::{Step, words};

pub fn perform(fixture: &mut Fixture, Step { verb, value, block }: &Step) -> Result<bool> {
    const NO_TREE: &str = "no tree is owned";
    let summary = |outcome: Outcome| format!("{:?} {:?}", outcome.verdict, outcome.lost);
    match verb.as_str() {
        "own" => {
            fixture.tree = Some(fixture.start_child(block, |_, arguments| {
                Ok(stray_command()?.args(arguments).spawn()?)
            })?)
        }
        "wait-tree" => {
            let outcome = fixture.tree.take().ok_or(NO_TREE)?.wait()?;
            fixture.note(value, summary(outcome))?;
        }
        "stop-tree" => {
            let outcome = fixture.tree.take().ok_or(NO_TREE)?.stop(quick_stop())?;
            fixture.note(value, summary(outcome))?;
        }
        "detach-tree" => drop(fixture.tree.take().ok_or(NO_TREE)?.detach()?),
        "watch" => {
            fixture.watched = Some(Process::of(
                fixture.children.last().ok_or("no child was spawned")?.id(),
            )?)
        }
        "still-running" => fixture.note(
            value,
            fixture
                .watched
                .ok_or("nothing is watched")?
                .is_running()
                .to_string(),
        )?,
        "juggle" => juggle(fixture, value.parse()?)?,
        "churn" => {
            let (threads, trees) = value.split_once('x').ok_or("expected THREADSxTREES")?;
            churn(threads.parse()?, trees.parse()?)?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn stray_command() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .settle(Duration::ZERO)
        .grace(Duration::from_millis(50))
        .confirm_within(FOREVER);
    Ok(command)
}

fn churn(threads: usize, trees: usize) -> Result {
    let next = AtomicUsize::new(0);
    let work = || {
        (0..)
            .map(|_| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&round| round < trees)
            .try_for_each(one_tree)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().map_err(|_| "a thread panicked")?)
    })
}

fn one_tree(round: usize) -> Result {
    let mut tree = stray_command()?
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let outcome = match round % 5 {
        0 => tree.wait()?,
        1 => tree.output()?.outcome,
        2 => tree.stop(quick_stop())?,
        3 => tree.handle().kill()?,
        _ => return Ok(()),
    };
    if outcome.verdict == best_verdict() {
        Ok(())
    } else {
        Err(format!("tree {round}: {outcome:?}").into())
    }
}

fn juggle(fixture: &mut Fixture, count: usize) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        for _ in 0..count {
            let mut tree = fixture.start_child(&words("hang"), |_, arguments| {
                Ok(stray_command()?.args(arguments).spawn_async()?)
            })?;
            tokio::spawn(async move { tree.wait().await });
            tokio::task::yield_now().await;
        }
        fixture.perform(&words("ready await=go"))
    })
}
