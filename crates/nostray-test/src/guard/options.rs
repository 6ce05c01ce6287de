use std::path::Path;
use std::time::Duration;

use nostray::Command;

use super::GUARDED_BINARY;
use crate::budget;

/// The macros turn each `key = value` into a call of the method `key`, so the compiler checks both.
#[derive(Default)]
pub struct Options {
    only: Vec<String>,
    allow: Vec<String>,
    settle: Option<Duration>,
    timeout: Option<Duration>,
    pub(super) fail_on_zombies: bool,
}

impl Options {
    pub fn only(mut self, marker: impl Into<String>) -> Self {
        self.only.push(marker.into());
        self
    }

    pub fn allow(mut self, text: impl Into<String>) -> Self {
        self.allow.push(text.into());
        self
    }

    pub fn settle(mut self, ceiling: Duration) -> Self {
        self.settle = Some(ceiling);
        self
    }

    pub fn timeout(mut self, ceiling: Duration) -> Self {
        self.timeout = Some(ceiling);
        self
    }

    pub fn fail_on_zombies(mut self, fail: bool) -> Self {
        self.fail_on_zombies = fail;
        self
    }

    /// A command that runs `binary` under these options.
    pub(super) fn command(&self, binary: &Path) -> Result<Command, String> {
        let mut command = Command::new(binary);
        command.env(GUARDED_BINARY, binary);
        // What the tests leak must not be put down to the line above.
        command.env_remove(nostray_engine::model::ORIGIN_VARIABLE);
        command.runs_tests();
        for marker in &self.only {
            command.only(marker);
        }
        for text in &self.allow {
            command.allow(text);
        }
        if let Some(settle) = self.settle.or(budget::duration_from("NOSTRAY_SETTLE")?) {
            command.settle(settle);
        }
        if let Some(timeout) = self.timeout {
            command.timeout(timeout);
        }
        Ok(command)
    }
}
