//! Reruns the tests of each leaking binary alone, and works out who is to blame.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::Mutex;
use std::{fs, io, thread};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nostray_engine::text::escape;

use super::guard::{Guard, Leak};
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
}

pub enum Culprit {
    Test(String),
    /// The binary leaks even when it only lists its tests.
    SetUp,
    /// No test leaks this when run alone. The tests in `failed_alone` may have failed before they
    /// could leak.
    Together {
        failed_alone: Vec<String>,
    },
    /// A doctest, or a binary with a harness of its own.
    Unlisted,
}

struct Rerun {
    passed: bool,
    leaks: Vec<Leak>,
}

impl Search<'_> {
    pub fn among<'a>(&self, suspects: &'a [Binary]) -> io::Result<Vec<BlameResult<'a>>> {
        let mut results = Vec::new();
        for binary in suspects {
            let mut found = self.within(binary)?;
            // Exempt leaks were only needed to explain what the whole binary left.
            for (_, leaks) in &mut found {
                leaks.retain(|leak| !leak.is_exempt());
            }
            let found = found.into_iter().filter(|(_, leaks)| !leaks.is_empty());
            results.extend(found.map(|(culprit, leaks)| BlameResult {
                binary,
                culprit,
                leaks,
            }));
        }
        Ok(results)
    }

    fn within(&self, binary: &Binary) -> io::Result<Vec<(Culprit, Vec<Leak>)>> {
        let (tests, set_up) = self.list(binary)?;
        if tests.is_empty() {
            return Ok(vec![(Culprit::Unlisted, binary.leaks.clone())]);
        }
        let mut found = vec![(Culprit::SetUp, set_up.clone())];
        let mut failed_alone = Vec::new();
        for (test, rerun) in self.rerun_each(binary, tests)? {
            if !rerun.passed {
                failed_alone.push(test.clone());
            }
            found.push((Culprit::Test(test), without(rerun.leaks, &set_up)));
        }
        let explained: Vec<_> = found.iter().flat_map(|(_, leaks)| leaks.clone()).collect();
        let unexplained = without(binary.leaks.clone(), &explained);
        found.push((Culprit::Together { failed_alone }, unexplained));
        Ok(found)
    }

    /// The names of the tests, and what the binary leaks when it runs none of them.
    fn list(&self, binary: &Binary) -> io::Result<(Vec<String>, Vec<Leak>)> {
        let Some(arguments) = self.runner.listing(binary) else {
            return Ok(Default::default());
        };
        // The listing goes to a file, because a spared process could hold a pipe open.
        let file = self.session.run_directory()?.join("listing");
        let rerun = self.run(binary, None, &arguments, fs::File::create(&file)?.into())?;
        let listing = fs::read(file)?;
        let listing = String::from_utf8_lossy(&listing);
        let tests = listing.lines().filter_map(|line| self.runner.test_in(line));
        Ok((tests.map(str::to_owned).collect(), rerun.leaks))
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
        Ok(Rerun {
            passed: status.success(),
            leaks: self.guard.leaks_in(&report)?,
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
