//! Each way that a tree can end, as a check to run on every shape. See [`test_shapes!`](crate::test_shapes).

use nostray::{EndedBy, Outcome, Tree};

use crate::sys::{BEST_VERDICT, best_verdict_name};
use crate::{Guard, LEAKED, QUICK, Running, Stage, TIMED_OUT, quick_stop, with_growing_timeout};

/// A shape, and the means to make stages for it.
#[derive(Clone, Copy)]
pub struct Case {
    pub shape: &'static str,
    pub new_stage: fn() -> Stage,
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

    pub fn start_guard(self, stage: &Stage) -> Running<'_> {
        stage
            .guard(QUICK, stage.stray(&self.hanging()))
            .start_ready()
    }
}

pub fn command_exits(case: Case) {
    let stage = (case.new_stage)();
    let run = stage.guard(QUICK, stage.stray(&case.leaving())).run();
    run.assert_ended(LEAKED);
    assert_eq!(run.report["tree"], best_verdict_name());
}

pub fn time_runs_out(case: Case) {
    with_growing_timeout(|timeout| {
        let stage = (case.new_stage)();
        let options = format!(
            "--settle 1d --grace 50ms --timeout {}ms",
            timeout.as_millis()
        );
        let run = stage.guard(&options, stage.stray(&case.hanging())).run();
        run.assert_ended(TIMED_OUT);
        assert_eq!(run.report["ended_by"], "timeout");
        assert_eq!(run.report["tree"], best_verdict_name());
        stage.has(crate::roll::READY).then_some(())
    });
}

pub fn guard_is_killed(case: Case) {
    let stage = (case.new_stage)();
    case.start_guard(&stage).kill();
    stage.wait_gone();
    stage.wait_for(Guard::REPORT);
}

pub fn root_exits(case: Case) {
    let stage = (case.new_stage)();
    let outcome = stage
        .stray(&case.leaving())
        .command()
        .spawn()
        .unwrap()
        .wait()
        .unwrap();
    stage.assert_gone();
    assert_eq!(
        (outcome.verdict, outcome.ended_by),
        (BEST_VERDICT, EndedBy::Exit)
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
    let stage = (case.new_stage)();
    let mut tree = stage.tree(&case.hanging());
    assert!(!stage.lock_is_free());
    let outcome = end(&mut tree);
    stage.assert_gone();
    assert_eq!(
        (outcome.verdict, outcome.ended_by),
        (BEST_VERDICT, EndedBy::Stop)
    );
    assert_eq!(outcome.survivors().count(), 0, "{outcome:?}");
}

pub fn tree_is_dropped(case: Case) {
    let stage = (case.new_stage)();
    drop(stage.tree(&case.hanging()));
    stage.assert_gone();
}

pub fn host_is_killed(case: Case) {
    let stage = (case.new_stage)();
    Guard::new(
        &stage,
        stage.stray(&format!("own [ {} ] hang", case.hanging())),
    )
    .start_ready()
    .kill();
    stage.wait_gone();
}
