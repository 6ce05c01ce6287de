//! Input that would take gigabytes is refused within 200 MB, and large real files still open.

use nostray_suite::{FAILED, Run, TestDir, test_dir};

use super::outputs::shell;
use crate::outputs::pass;
use crate::support::{read, write};

fn capped(dir: &TestDir, arguments: &str) -> Run {
    shell(dir, &format!(r#"ulimit -v 200000; exec "$0" {arguments}"#))
}

fn rules(count: usize, regex: &str) -> String {
    format!("[[rule]]\ncommand-regex = '{regex}'\naction = 'allow'\nreason = 'r'\n").repeat(count)
}

#[test]
fn costly_configuration_is_refused() {
    let dir = test_dir!();
    let nested = (0..6000).map(|key| format!("k{key}{} = 1\n", ".a".repeat(70)));
    for (text, cause) in [
        (rules(200, "(a{500}){300}"), "too much memory"),
        (rules(1, &"(a)".repeat(10_000)), "too much memory"),
        (nested.collect(), "too many keys"),
    ] {
        write(&dir, "nostray.toml", text);
        let run = capped(&dir, "run true");
        assert_eq!(run.code(), FAILED);
        run.assert_says(cause);
    }
    write(
        &dir,
        "nostray.toml",
        rules(5000, r"^\S*/(postgres|redis-server) -D \d+") + &rules(1, "(a{500}){300}"),
    );
    assert_eq!(capped(&dir, "run true").code(), 0);
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn large_baseline_is_read_or_refused_entry_by_entry() {
    let dir = test_dir!();
    let entry = |number| {
        format!(
            "[[leak]]\ntest = 'tests/api.py::test_{number}'\ncommand = 'python <dir>/server.py --port <n>'\n"
        )
    };
    let good = format!(
        "version = 1\n{}",
        String::from_iter((0..160_000).map(entry))
    );
    for (text, code, says) in [
        (good.clone(), 0, "160000 baseline entries"),
        (good + "count = 0", FAILED, "known:480002: count"),
        (
            format!("version = 1\nleak = [{}]", "1,".repeat(8_000_000)),
            FAILED,
            "too many keys",
        ),
    ] {
        write(&dir, "known", text);
        let run = capped(&dir, "run --baseline known true");
        assert_eq!(run.code(), code);
        run.assert_says(says);
    }
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn large_report_is_checked_before_it_is_loaded() {
    let dir = test_dir!();
    pass(&dir, "--json s.json");
    let with_command = |words: String| {
        read(&dir, "s.json").replace(r#""command":["#, &format!(r#""command":[{words}"#))
    };
    write(
        &dir,
        "costly.json",
        with_command(r#""","#.repeat(11_000_000)),
    );
    write(
        &dir,
        "real.json",
        with_command(String::new()) + &" ".repeat(9 << 20),
    );
    let sparse = std::fs::File::create(dir.path("zeroes.json")).unwrap();
    sparse.set_len(250 << 20).unwrap();
    for name in ["costly.json", "zeroes.json"] {
        capped(&dir, &format!("report {name}")).assert_says("is not what");
    }
    assert_eq!(capped(&dir, "report real.json").code(), 0);
}
