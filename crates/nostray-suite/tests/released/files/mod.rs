//! A configuration that the released command read, with the baseline and the report that it wrote
//! on Linux. Only the folders in the report were renamed since.

use std::fs;

use nostray_suite::{Guard, Run, TestDir, says, test_dir};

const CONFIG: &str = include_str!("nostray.toml");
const BASELINE: &str = include_str!("baseline.toml");
pub const REPORT: &str = include_str!("report.json");

fn dir_with_files() -> TestDir {
    let dir = test_dir!();
    fs::write(dir.path("nostray.toml"), CONFIG).unwrap();
    fs::write(dir.path("baseline.toml"), BASELINE).unwrap();
    fs::write(dir.path("old.json"), REPORT).unwrap();
    dir
}

fn report(dir: &TestDir, options: &str) -> Run {
    Guard::new(dir, dir.nostray("report old.json").words(options)).run()
}

#[test]
fn report_gives_the_same_summary() {
    let run = report(&dir_with_files(), "--no-config --zombies warn");
    assert_eq!(run.code(), 123);
    for text in [
        "1 leak, and 7 in the baseline",
        "tests/test_new.py::test_new",
        "tag=web",
        "1 zombie",
        "spared",
        "observed",
    ] {
        assert!(says(&run.stdout, text), "{text} in {}", run.stdout);
    }
}

#[cfg(unix)]
#[test]
fn every_entry_of_the_baseline_is_still_seen_in_the_report() {
    let dir = dir_with_files();
    let run = report(&dir, "--trust-config --on-leak warn --prune-baseline");
    assert_eq!(run.code(), 0);
    assert!(says(&run.stdout, "1 leak, and 7 in the baseline"));
    let pruned = fs::read_to_string(dir.path("baseline.toml")).unwrap();
    assert_eq!(pruned, BASELINE);
}

/// Runs the report's command again, under the same configuration and baseline.
#[cfg(unix)]
#[test]
fn same_run_gives_the_same_report() {
    use nostray_suite::{skip_unless, sys};
    use serde_json::Value;

    /// Asserts that `new` has every key of `old`, with the same value unless that varies by run.
    fn assert_covers(new: &Value, old: &Value) {
        const VARYING: &str = "command pid ppid argv cwd age_ms processes zombies lost fate";
        for (key, value) in old.as_object().unwrap() {
            let found = new.get(key).unwrap_or_else(|| panic!("no {key} in {new}"));
            if VARYING.split(' ').any(|varying| varying == key) {
                let kind = std::mem::discriminant::<Value>;
                assert_eq!(kind(found), kind(value), "{key} in {new}");
            } else {
                assert_eq!(found, value, "{key} in {new}");
            }
        }
    }

    skip_unless!(!sys::behaves_as_macos(), "the guard does not adopt zombies");
    let dir = dir_with_files();
    let old: Value = serde_json::from_str(REPORT).unwrap();
    let steps = old["command"].as_array().unwrap()[2..].iter();
    let command = steps.fold(dir.stray(""), |command, step| {
        command.word(step.as_str().unwrap().replace("***", "hunter2"))
    });
    let run = dir.guard("--trust-config", command).run();
    assert_eq!(run.code(), 123);
    assert_covers(&run.report, &old);
    assert_covers(&run.report["zombies"][0], &old["zombies"][0]);

    let old_processes = old["processes"].as_array().unwrap();
    assert_eq!(run.processes().len(), old_processes.len());
    for old_process in old_processes {
        let same_tag = |process: &&Value| process["argv"][3] == old_process["argv"][3];
        assert_covers(run.processes().iter().find(same_tag).unwrap(), old_process);
    }
}
