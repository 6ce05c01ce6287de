//! The options for a run that hangs, and its examination before its processes are signalled.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use nostray::{Process, parse_duration};
use nostray_engine::inspect::hang::diagnose;
use nostray_engine::inspect::snapshot;
use nostray_engine::protocol::launcher::Examination;
use nostray_engine::runtime::foreground::Job;

use crate::config::Config;
use crate::config::env::{Trimmed, switch, unless_empty};
use crate::report::hang::Hang;
use crate::stacks::{self, Deadline, plugins, plugins::StackFolder};

/// The longest that finding the wait states and the plugins' stacks may delay a stop.
const EXAMINE_WITHIN: Duration = Duration::from_secs(1);

/// The processes that have not been looked at after this long get no more than their state.
const LOOK_WITHIN: Duration = Duration::from_millis(700);

const PLUGINS_WITHIN: Duration = Duration::from_millis(850);

/// Dumpers are stopped after this long.
const DUMP_WITHIN: Duration = Duration::from_secs(10);

/// With `--dump`, this much more is allowed for the dumpers to end and for Go to print its stacks.
const AFTER_DUMPERS: Duration = Duration::from_secs(3);

#[derive(clap::Args, Debug, Default)]
pub struct TestTimeout {
    /// Stop the run when one test has taken this long; it needs a test plugin, and 0 is never
    #[arg(long, value_name = "D", env = unless_empty("NOSTRAY_TEST_TIMEOUT"), value_parser = Trimmed(parse_duration), allow_hyphen_values = true)]
    test_timeout: Option<Duration>,
}

impl TestTimeout {
    pub fn override_in(&self, config: Config) -> Config {
        let test_timeout = self.test_timeout.or(config.test_timeout);
        Config {
            test_timeout: test_timeout.filter(|limit| !limit.is_zero()),
            ..config
        }
    }
}

#[derive(clap::Args, Debug, Default)]
pub struct DumpOption {
    /// On a timeout, also collect stacks from Go and Java, and with py-spy or gdb
    #[arg(long, env = "NOSTRAY_DUMP", value_parser = switch())]
    dump: bool,
}

pub struct Examiner {
    dumps: bool,
    stack_folder: Option<StackFolder>,
}

impl Examiner {
    pub fn new(option: &DumpOption, config: &Config) -> Self {
        Self {
            dumps: option.dump || config.dump.unwrap_or(false),
            stack_folder: None,
        }
    }

    /// Call it once the job has its limits. Plugins prepare to give stacks only if it has one on time.
    pub fn apply_to(&mut self, job: &mut Job) {
        let keeper = &mut job.keeper;
        keeper.examine_within = Some(match self.dumps {
            true => DUMP_WITHIN + AFTER_DUMPERS,
            false => EXAMINE_WITHIN,
        });
        if keeper.offers_scopes && keeper.has_time_limit() {
            self.stack_folder = StackFolder::choose();
        }
        if let Some(StackFolder(path)) = &self.stack_folder {
            (job.root.env).push((plugins::VARIABLE.into(), Some(path.into())));
        }
    }

    /// Calls `publish` each time that it has found more.
    pub fn examine(
        &self,
        examination: &Examination,
        is_abandoned: &AtomicBool,
        publish: impl Fn(&Hang),
    ) {
        let started = Instant::now();
        let members = Vec::from_iter(examination.members.iter().map(|member| member.process));
        let Some(mut hang) = wait_states(examination, &members, started + LOOK_WITHIN) else {
            return;
        };
        publish(&hang);
        // A process that is spared must run on as it is.
        let unspared = examination.members.iter().filter(|it| !it.is_spared);
        let unspared = Vec::from_iter(unspared.map(|member| member.process));
        let within = |limit| Deadline {
            at: started + limit,
            is_abandoned,
        };
        if let Some(folder) = &self.stack_folder {
            let tests = examination.overdue.iter().chain(&examination.tests);
            let mut workers = Vec::from_iter(tests.map(|test| test.worker));
            workers.retain(|worker| unspared.contains(worker));
            workers.truncate(examination.overdue.as_ref().map_or(usize::MAX, |_| 1));
            let asked = if workers.is_empty() {
                &unspared
            } else {
                &workers
            };
            hang.stacks = folder.collect(asked, within(PLUGINS_WITHIN));
            publish(&hang);
        }
        if self.dumps {
            stacks::dump(&hang.clone(), &unspared, within(DUMP_WITHIN), |stack| {
                hang.stacks.push(stack);
                publish(&hang);
            });
        }
    }

    pub fn clean_up(&self) {
        self.stack_folder.iter().for_each(StackFolder::remove);
    }
}

fn wait_states(examination: &Examination, members: &[Process], deadline: Instant) -> Option<Hang> {
    let root = members.iter().find(|it| Some(it.pid()) == examination.root);
    let mut rows = snapshot(*root.or(members.first())?, members).ok()?.rows;
    for row in &mut rows {
        let mut members = examination.members.iter();
        row.is_adopted |= members.any(|it| it.is_orphan && it.process == row.process);
        let test = (examination.tests.iter()).rfind(|test| test.worker == row.process);
        row.description.test = (test.map(|it| it.name.clone())).or(row.description.test.take());
    }
    let tops = rows.iter().filter(|row| row.parent.is_none());
    // Of the tests that run side by side, the oldest is the likeliest to be the one that hangs.
    let test = examination.overdue.as_ref().or(examination.tests.first());
    let start = match (test, root) {
        (Some(test), _) => vec![test.worker.pid()],
        (None, Some(root)) => vec![root.pid()],
        (None, None) => tops.map(|row| row.process.pid()).collect(),
    };
    Some(diagnose(rows, &start, deadline).into())
}
