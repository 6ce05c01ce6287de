//! The parts of the kit that can be tested from inside a test.

mod assertions;
mod asynchronous;
mod cleanup;
mod fixtures;
mod helper;
mod secrets;
#[path = "../../../nostray-suite/src/tools.rs"]
mod tools;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};

use nostray_test::StepResult;

nostray_test::guard_suite!();

fn panic_of(body: impl FnOnce()) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(body)).expect_err("no panic");
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap().to_string(),
    }
}

/// The steps that have run, in order.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    fn step(&self, name: &'static str) -> impl FnOnce() -> StepResult + Send + use<> {
        let log = self.clone();
        move || {
            log.0.lock().unwrap().push(name);
            Ok(())
        }
    }

    fn read(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }
}
