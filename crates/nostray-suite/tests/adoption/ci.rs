//! JUnit, GitHub, masking and the JSON Schema. Python's parsers are the judges of the formats.

use nostray_suite::{FAILED, Guard, LEAKED, QUICK, Run, Script, TestDir, needs, test_dir};

use crate::support::{leaking, nostray, python, read, run_leaking, write};

const HOSTILE: &str = "]]></code></table><b>&amp;`|\n\n::error::x\r##[error]y%0A\u{1b}[1m\u{ffff}";
const SPELLED: &str =
    r"]]></code></table><b>&amp;`|\n\n::error::x\r#\u{23}[error]y%0A\u{1b}[1m\u{ffff}";

/// Prints each case of a JUnit file as `classname|name|outcome|text`.
const LIST_CASES: &str = r#"
import sys, xml.etree.ElementTree as xml
for case in xml.parse(sys.argv[1]).iter("testcase"):
    found = [(child.tag, " ".join((child.text or "").split())) for child in case] or [("passed", "")]
    print(case.get("classname"), case.get("name"), *found[0], sep="|")
"#;

/// The schema lets later versions add keys. Here it is closed, so that it must list today's.
const VALIDATE: &str = r#"
import glob, json, sys, jsonschema
def closed(part):
    return {**part, "additionalProperties": False} if "required" in part else part
schema = json.load(open(sys.argv[1]), object_hook=closed)
jsonschema.Draft202012Validator.check_schema(schema)
reports = glob.glob("reports/*.json")
for report in reports:
    jsonschema.validate(json.load(open(report)), schema)
print(len(reports))
"#;

pub fn cases(dir: &TestDir) -> Vec<String> {
    python(dir, LIST_CASES, "junit.xml")
        .lines()
        .map(String::from)
        .collect()
}

fn leaking_words(dir: &TestDir, test: &str, tag: &str) -> Script {
    let named = dir.stray("").word(format!("set=NOSTRAY_TEST={test}"));
    named
        .words("detach [")
        .word(format!("tag={tag}"))
        .words("hang ]")
}

fn on_github(dir: &TestDir, options: &str, script: Script) -> Run {
    let guard = dir.guard(&format!("{QUICK} {options}"), script);
    let guard = guard
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", dir.as_path());
    guard
        .env("GITHUB_STEP_SUMMARY", dir.path("summary.md"))
        .run()
}

/// The lines that GitHub's runner would obey.
fn commands(run: &Run) -> Vec<&str> {
    let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    run.stderr.split(['\n', '\r']).filter(is_command).collect()
}

#[test]
fn junit_has_a_case_for_each_leaking_test() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let outcomes = |options: &str, leaks| {
        run_leaking(&dir, &format!("--junit junit.xml {options}"), leaks);
        let brief = |case: String| {
            let parts = Vec::from_iter(case.split('|'));
            let name = if parts[1].contains("stray") {
                "run"
            } else {
                parts[1]
            };
            format!("{} {name} {}", parts[0], parts[2])
        };
        Vec::from_iter(cases(&dir).into_iter().map(brief))
    };
    assert_eq!(outcomes("", ""), ["nostray.leak run passed"]);
    assert_eq!(
        outcomes("--on-leak warn", "t/db"),
        ["nostray.leak t skipped"]
    );
    assert_eq!(
        outcomes("--baseline b --update-baseline", "old/db"),
        ["nostray.baseline old skipped"]
    );
    assert_eq!(
        outcomes("--baseline b", "t/db t/web old/db other"),
        [
            "nostray.leak run failure",
            "nostray.leak t failure",
            "nostray.baseline old skipped"
        ]
    );
    dir.guard("--junit junit.xml --timeout 1ms", dir.stray("hang"))
        .run();
    assert!(cases(&dir)[0].starts_with("nostray.timeout|") && cases(&dir)[0].contains("|error|"));
}

#[test]
fn unwritable_junit_path_runs_nothing() {
    let dir = test_dir!();
    for path in ["no/junit.xml", Guard::REPORT] {
        let run = dir
            .guard(&format!("--junit {path}"), dir.stray("mark=ran"))
            .run();
        assert_eq!((run.code(), dir.has("ran")), (FAILED, false));
        run.assert_says(path);
    }
}

#[test]
fn github_gets_annotations_and_a_summary() {
    let dir = test_dir!();
    write(&dir, "summary.md", "earlier\n");
    write(&dir, "a,b.py", "");
    assert_eq!(on_github(&dir, "", dir.stray("")).stderr, "");
    assert!(commands(&on_github(&dir, "--no-github", leaking(&dir, "db"))).is_empty());
    assert_eq!(read(&dir, "summary.md"), "earlier\n");

    for (options, level) in [("", "error"), ("--on-leak warn", "warning")] {
        let run = on_github(&dir, options, leaking(&dir, "a,b.py::boots/db"));
        let start =
            format!("::{level} file=a%2Cb.py,title=nostray%3A 1 leak::a,b.py::boots%0Apid ");
        assert!(matches!(commands(&run)[..], [only] if only.starts_with(&start)));
        assert_eq!(run.stdout, "");
    }
    let summary = read(&dir, "summary.md");
    assert!(summary.starts_with("earlier\n"));
    assert_eq!(summary.matches("<code>a,b.py::boots</code>").count(), 2);
}

#[test]
fn hostile_text_stays_text() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let run = on_github(
        &dir,
        "--junit junit.xml",
        leaking_words(&dir, HOSTILE, HOSTILE),
    );
    run.assert_ended(LEAKED);
    assert_eq!(run.processes()[0]["test"], HOSTILE);

    let [annotation] = commands(&run)[..] else {
        panic!("a line was injected")
    };
    assert!(annotation.contains(&format!("::{}%0A", SPELLED.replace('%', "%25"))));
    assert!(cases(&dir)[0].starts_with(&format!("nostray.leak|{SPELLED}|failure|")));

    let summary = read(&dir, "summary.md");
    let (_, table) = summary.trim_end().split_once("<table>").unwrap();
    assert!(!table.contains("\n\n") && !table.contains("<b>"), "{table}");
    assert!(
        table.contains("&lt;/table&gt;&lt;b&gt;&amp;amp;"),
        "{table}"
    );
}

#[test]
fn errors_inject_no_command() {
    let dir = test_dir!();
    for option in [
        "--settle",
        "--on-leak",
        "--config",
        "--baseline",
        "--owner",
        "--",
    ] {
        let line = dir.nostray("run").word(option).word(HOSTILE).word("x");
        let run = Guard::new(&dir, line).run();
        run.assert_says("[error]y");
        assert_eq!(commands(&run), [""; 0], "{option}");
    }
}

#[test]
fn secrets_reach_no_file_and_no_log() {
    let dir = test_dir!();
    let script = leaking_words(&dir, "t", "pg://me:hunter@db?token=hunter");
    let run = on_github(&dir, "--junit junit.xml", script);
    run.assert_ended(LEAKED);
    for name in ["stderr", Guard::REPORT, "junit.xml", "summary.md"] {
        let text = read(&dir, name);
        assert!(
            text.contains("pg://me:***@db?token=***") && !text.contains("hunter"),
            "{name}"
        );
    }
}

#[test]
fn ps_and_stop_mask_too() {
    for command in ["ps", "ps --json", "stop", "stop --json"] {
        let dir = test_dir!();
        let script = dir.stray("name=top ready tag=?token=hunter hang");
        let mut top = script.bare().spawn().unwrap();
        dir.wait_ready();
        let run = nostray(&dir, &format!("{command} {}", dir.who("top").pid));
        let _ = top.kill();
        top.wait().unwrap();
        assert!(
            run.stdout.contains("token=***") && !run.stdout.contains("hunter"),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn rules_see_what_is_masked() {
    let dir = test_dir!();
    run_leaking(&dir, "--allow token=hunter", "?token=hunter").assert_ended(0);
}

#[test]
fn real_reports_fit_the_schema() {
    needs!("python3", "-c", "import jsonschema");
    let dir = test_dir!();
    write(&dir, "reports/.keep", "");
    write(
        &dir,
        "nostray.toml",
        "[[rule]]\ncommand = 'tag=db'\naction = 'allow'\nreason = 'r'",
    );
    let runs = [
        ("", ""),
        ("", "abort"),
        ("", "zombie exit=3"),
        ("--timeout 1ms", "hang"),
        (
            "",
            "set=NOSTRAY_TEST=t spawn [ listen=port deaf wide=1 hang ] detach [ tag=db hang ]",
        ),
        ("--baseline b --update-baseline", "detach [ hang ]"),
    ];
    for (options, steps) in runs {
        let guard = dir.guard(
            &format!("{QUICK} --json reports {options}"),
            dir.stray(steps),
        );
        guard
            .with(|it| it.stdout(std::process::Stdio::piped()))
            .run();
    }
    nostray(&dir, "run --json reports -- ./missing");
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/report.schema.json");
    assert_eq!(
        python(&dir, VALIDATE, schema).trim(),
        (runs.len() + 1).to_string()
    );
}
