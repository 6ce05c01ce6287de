//! Reruns the tests of each leaking binary alone, and works out who is to blame.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::Mutex;
use std::{fs, io, thread};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nostray_engine::text::escape;

use super::guard::{Guard, Leak, TimedOut};
use super::runner::Runner;
use super::session::{Binary, Session};
use super::{context, wrapper};

pub struct Search<'a> {
    pub runner: &'a dyn Runner,
    pub guard: &'a Guard,
    pub session: &'a Session,
    pub jobs: usize,
}

pub struct BlameResult<'a> {
    pub binary: &'a Binary,
    pub culprit: Culprit,
    pub leaks: Vec<Leak>,
    pub timed_out: Option<TimedOut>,
}

pub enum Culprit {
    Test(String),
    /// The binary leaks or hangs even when it only lists its tests.
    SetUp,
    /// No test does this when run alone. The tests in `failed_alone` may have failed before they
    /// could leak.
    Together {
        failed_alone: Vec<String>,
    },
    /// A doctest, or a binary with a harness of its own.
    Unlisted,
}

#[derive(Default)]
struct Rerun {
    passed: bool,
    leaks: Vec<Leak>,
    timed_out: Option<TimedOut>,
}

impl Search<'_> {
    pub fn among<'a>(&self, suspects: &'a [Binary]) -> io::Result<Vec<BlameResult<'a>>> {
        let mut results = Vec::new();
        for binary in suspects {
            let mut found = self.within(binary)?;
            // Exempt leaks were only needed to explain what the whole binary left.
            for result in &mut found {
                result.leaks.retain(|leak| !leak.is_exempt());
            }
            found.retain(|result| !result.leaks.is_empty() || result.timed_out.is_some());
            results.extend(found);
        }
        Ok(results)
    }

    fn within<'a>(&self, binary: &'a Binary) -> io::Result<Vec<BlameResult<'a>>> {
        // A rerun shares the machine with others, so its timeout counts only if the binary had one.
        let result = |culprit, leaks, timed_out: Option<TimedOut>| BlameResult {
            binary,
            culprit,
            leaks,
            timed_out: timed_out.filter(|_| binary.timed_out.is_some()),
        };
        let (tests, set_up) = self.list(binary)?;
        if tests.is_empty() {
            let timed_out = binary.timed_out.clone();
            return Ok(vec![result(
                Culprit::Unlisted,
                binary.leaks.clone(),
                timed_out,
            )]);
        }
        // If the binary hangs even after a listing, it would do so after each test too.
        let tests = if set_up.timed_out.is_some() {
            Vec::new()
        } else {
            tests
        };
        let mut found = vec![result(
            Culprit::SetUp,
            set_up.leaks.clone(),
            set_up.timed_out,
        )];
        let mut failed_alone = Vec::new();
        for (test, rerun) in self.rerun_each(binary, tests)? {
            if !rerun.passed {
                failed_alone.push(test.clone());
            }
            let leaks = without(rerun.leaks, &set_up.leaks);
            found.push(result(Culprit::Test(test), leaks, rerun.timed_out));
        }
        let explained: Vec<_> = found.iter().flat_map(|it| it.leaks.clone()).collect();
        let unexplained = without(binary.leaks.clone(), &explained);
        let is_explained = found.iter().any(|it| it.timed_out.is_some());
        let timed_out = binary.timed_out.clone().filter(|_| !is_explained);
        found.push(result(
            Culprit::Together { failed_alone },
            unexplained,
            timed_out,
        ));
        Ok(found)
    }

    /// The names of the tests, and what the binary does when it runs none of them.
    fn list(&self, binary: &Binary) -> io::Result<(Vec<String>, Rerun)> {
        let Some(arguments) = self.runner.listing(binary) else {
            return Ok(Default::default());
        };
        // The listing goes to a file, because a spared process could hold a pipe open.
        let file = self.session.run_directory()?.join("listing");
        let rerun = self.run(binary, None, &arguments, fs::File::create(&file)?.into())?;
        let listing = fs::read(file)?;
        let listing = String::from_utf8_lossy(&listing);
        let tests = listing.lines().filter_map(|line| self.runner.test_in(line));
        Ok((tests.map(str::to_owned).collect(), rerun))
    }

    fn rerun_each(&self, binary: &Binary, tests: Vec<String>) -> io::Result<Vec<(String, Rerun)>> {
        let workers = self.jobs.min(tests.len());
        let style =
            ProgressStyle::with_template("nostray: rerunning [{bar:30}] {pos}/{len} {wide_msg}");
        let progress = ProgressBar::new(tests.len() as u64)
            .with_style(style.expect("a valid template").progress_chars("=> "))
            .with_message(escape(&self.runner.title(binary)))
            .with_finish(ProgressFinish::AndClear);
        progress.tick();

        let queue = Mutex::new(tests.into_iter());
        let next = || queue.lock().expect("nothing panics under this lock").next();
        let work = || -> io::Result<Vec<_>> {
            let reruns = std::iter::from_fn(next).map(|test| {
                let arguments = self.runner.isolating(binary, &test);
                let rerun = self.run(binary, Some(&test), &arguments, Stdio::null());
                progress.inc(1);
                Ok((test, rerun?))
            });
            reruns.collect()
        };
        let mut reruns = Vec::new();
        thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            for worker in workers {
                reruns.extend(worker.join().expect("a worker does not panic")?);
            }
            io::Result::Ok(())
        })?;
        reruns.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(reruns)
    }

    fn run(
        &self,
        binary: &Binary,
        test: Option<&str>,
        arguments: &[OsString],
        stdout: Stdio,
    ) -> io::Result<Rerun> {
        let report = self.session.run_directory()?.join("report.json");
        let mut command = self.guard.around_tests(&report, test)?;
        command.arg(&binary.kept).args(arguments);
        command
            .current_dir(&binary.directory)
            .envs(binary.variables.clone());
        command
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(Stdio::null());
        wrapper::disarm_suite_guard(&mut command);
        let status = command.status().map_err(context("start a guard"))?;
        let (leaks, timed_out) = self.guard.findings_in(&report)?;
        Ok(Rerun {
            passed: status.success(),
            leaks,
            timed_out,
        })
    }
}

/// Removes one leak for each of `known`, which come from another run. Ports and temporary names
/// differ between runs, so leaks of one program are paired off, the most alike first.
fn without(leaks: Vec<Leak>, known: &[Leak]) -> Vec<Leak> {
    let mut pairs = Vec::new();
    for (index, leak) in leaks.iter().enumerate() {
        let candidates = known.iter().enumerate();
        let candidates = candidates.filter(|(_, candidate)| program(candidate) == program(leak));
        pairs.extend(
            candidates.map(|(other, candidate)| (difference(leak, candidate), index, other)),
        );
    }
    pairs.sort_unstable();

    let mut leaks: Vec<_> = leaks.into_iter().map(Some).collect();
    let mut is_paired = vec![false; known.len()];
    for (_, index, other) in pairs {
        if !is_paired[other] && leaks[index].take().is_some() {
            is_paired[other] = true;
        }
    }
    leaks.into_iter().flatten().collect()
}

/// The number of arguments that differ.
fn difference(a: &Leak, b: &Leak) -> usize {
    let (a, b) = (&a.top.argv, &b.top.argv);
    a.len().max(b.len()) - a.iter().zip(b).filter(|(a, b)| a == b).count()
}

/// A rewritten title, such as `redis-server *:6390`, is one argument with the program first.
fn program(leak: &Leak) -> Option<&str> {
    let name = Path::new(leak.top.argv.first()?).file_name()?;
    name.to_str()?.split(' ').next()
}
