//! Each way that a tree can end, as a check to run on every shape. See [`test_shapes!`](crate::test_shapes).

use nostray::{EndedBy, Outcome, Tree};

use crate::sys::{best_verdict, best_verdict_name};
use crate::{Guard, LEAKED, QUICK, Running, TIMED_OUT, TestDir, quick_stop, with_growing_timeout};

/// A shape, and the means to make test directories for it.
#[derive(Clone, Copy)]
pub struct Case {
    pub shape: &'static str,
    pub new_dir: fn() -> TestDir,
}

impl Case {
    /// Steps for a root that builds the shape and stays.
    pub fn hanging(self) -> String {
        format!("shape={} ready hang", self.shape)
    }

    /// Steps for a root that builds the shape and exits.
    pub fn leaving(self) -> String {
        format!("shape={}", self.shape)
    }

    pub fn start_guard(self, dir: &TestDir) -> Running<'_> {
        dir.guard(QUICK, dir.stray(&self.hanging())).start_ready()
    }
}

pub fn command_exits(case: Case) {
    let dir = (case.new_dir)();
    let run = dir.guard(QUICK, dir.stray(&case.leaving())).run();
    run.assert_ended(LEAKED);
    assert_eq!(run.report["tree"], best_verdict_name());
}

pub fn time_runs_out(case: Case) {
    with_growing_timeout(|timeout| {
        let dir = (case.new_dir)();
        let options = format!(
            "--settle 1d --grace 50ms --timeout {}ms",
            timeout.as_millis()
        );
        let run = dir.guard(&options, dir.stray(&case.hanging())).run();
        run.assert_ended(TIMED_OUT);
        assert_eq!(run.report["ended_by"], "timeout");
        assert_eq!(run.report["tree"], best_verdict_name());
        dir.has(crate::liveness::READY).then_some(())
    });
}

pub fn guard_is_killed(case: Case) {
    let dir = (case.new_dir)();
    case.start_guard(&dir).kill();
    dir.wait_gone();
    dir.wait_for(Guard::REPORT);
}

pub fn root_exits(case: Case) {
    let dir = (case.new_dir)();
    let outcome = dir
        .stray(&case.leaving())
        .command()
        .spawn()
        .unwrap()
        .wait()
        .unwrap();
    dir.assert_gone();
    assert_eq!(
        (outcome.verdict, outcome.ended_by),
        (best_verdict(), EndedBy::Exit)
    );
    assert!(outcome.leaked(), "{outcome:?}");
}

pub fn tree_is_stopped(case: Case) {
    end_by_request(case, |tree| tree.stop(quick_stop()).unwrap());
}

pub fn tree_is_killed(case: Case) {
    end_by_request(case, |tree| tree.kill().unwrap());
}

fn end_by_request(case: Case, end: fn(&mut Tree) -> Outcome) {
    let dir = (case.new_dir)();
    let mut tree = dir.tree(&case.hanging());
    assert!(!dir.lock_is_free());
    let outcome = end(&mut tree);
    dir.assert_gone();
    assert_eq!(
        (outcome.verdict, outcome.ended_by),
        (best_verdict(), EndedBy::Stop)
    );
    assert_eq!(outcome.survivors().count(), 0, "{outcome:?}");
}

pub fn tree_is_dropped(case: Case) {
    let dir = (case.new_dir)();
    drop(dir.tree(&case.hanging()));
    dir.assert_gone();
}

pub fn host_is_killed(case: Case) {
    let dir = (case.new_dir)();
    Guard::new(&dir, dir.stray(&format!("own [ {} ] hang", case.hanging())))
        .start_ready()
        .kill();
    dir.wait_gone();
}
