//! JUnit, GitHub, masking and the JSON Schema. Python's parsers are the judges of the formats.

use nostray_suite::{FAILED, Guard, LEAKED, QUICK, Run, Script, Stage, needs, stage};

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

pub fn cases(stage: &Stage) -> Vec<String> {
    python(stage, LIST_CASES, "junit.xml")
        .lines()
        .map(String::from)
        .collect()
}

fn leaking_words(stage: &Stage, test: &str, tag: &str) -> Script {
    let named = stage.stray("").word(format!("set=NOSTRAY_TEST={test}"));
    named
        .words("detach [")
        .word(format!("tag={tag}"))
        .words("hang ]")
}

fn on_github(stage: &Stage, options: &str, script: Script) -> Run {
    let guard = stage.guard(&format!("{QUICK} {options}"), script);
    let guard = guard
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", stage.dir());
    guard
        .env("GITHUB_STEP_SUMMARY", stage.path("summary.md"))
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
    let stage = stage!();
    let outcomes = |options: &str, leaks| {
        run_leaking(&stage, &format!("--junit junit.xml {options}"), leaks);
        let brief = |case: String| {
            let parts = Vec::from_iter(case.split('|'));
            let name = if parts[1].contains("stray") {
                "run"
            } else {
                parts[1]
            };
            format!("{} {name} {}", parts[0], parts[2])
        };
        Vec::from_iter(cases(&stage).into_iter().map(brief))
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
    stage
        .guard("--junit junit.xml --timeout 1ms", stage.stray("hang"))
        .run();
    assert!(
        cases(&stage)[0].starts_with("nostray.timeout|") && cases(&stage)[0].contains("|error|")
    );
}

#[test]
fn unwritable_junit_path_runs_nothing() {
    let stage = stage!();
    for path in ["no/junit.xml", Guard::REPORT] {
        let run = stage
            .guard(&format!("--junit {path}"), stage.stray("mark=ran"))
            .run();
        assert_eq!((run.code(), stage.has("ran")), (FAILED, false));
        run.assert_says(path);
    }
}

#[test]
fn github_gets_annotations_and_a_summary() {
    let stage = stage!();
    write(&stage, "summary.md", "earlier\n");
    write(&stage, "a,b.py", "");
    assert_eq!(on_github(&stage, "", stage.stray("")).stderr, "");
    assert!(commands(&on_github(&stage, "--no-github", leaking(&stage, "db"))).is_empty());
    assert_eq!(read(&stage, "summary.md"), "earlier\n");

    for (options, level) in [("", "error"), ("--on-leak warn", "warning")] {
        let run = on_github(&stage, options, leaking(&stage, "a,b.py::boots/db"));
        let start =
            format!("::{level} file=a%2Cb.py,title=nostray%3A 1 leak::a,b.py::boots%0Apid ");
        assert!(matches!(commands(&run)[..], [only] if only.starts_with(&start)));
        assert_eq!(run.stdout, "");
    }
    let summary = read(&stage, "summary.md");
    assert!(summary.starts_with("earlier\n"));
    assert_eq!(summary.matches("<code>a,b.py::boots</code>").count(), 2);
}

#[test]
fn hostile_text_stays_text() {
    needs!("python3", "-c", "");
    let stage = stage!();
    let run = on_github(
        &stage,
        "--junit junit.xml",
        leaking_words(&stage, HOSTILE, HOSTILE),
    );
    run.assert_ended(LEAKED);
    assert_eq!(run.processes()[0]["test"], HOSTILE);

    let [annotation] = commands(&run)[..] else {
        panic!("a line was injected")
    };
    assert!(annotation.contains(&format!("::{}%0A", SPELLED.replace('%', "%25"))));
    assert!(cases(&stage)[0].starts_with(&format!("nostray.leak|{SPELLED}|failure|")));

    let summary = read(&stage, "summary.md");
    let (_, table) = summary.trim_end().split_once("<table>").unwrap();
    assert!(!table.contains("\n\n") && !table.contains("<b>"), "{table}");
    assert!(
        table.contains("&lt;/table&gt;&lt;b&gt;&amp;amp;"),
        "{table}"
    );
}

#[test]
fn errors_inject_no_command() {
    let stage = stage!();
    for option in [
        "--settle",
        "--on-leak",
        "--config",
        "--baseline",
        "--owner",
        "--",
    ] {
        let line = stage.nostray("run").word(option).word(HOSTILE).word("x");
        let run = Guard::new(&stage, line).run();
        run.assert_says("[error]y");
        assert_eq!(commands(&run), [""; 0], "{option}");
    }
}

#[test]
fn secrets_reach_no_file_and_no_log() {
    let stage = stage!();
    let script = leaking_words(&stage, "t", "pg://me:hunter@db?token=hunter");
    let run = on_github(&stage, "--junit junit.xml", script);
    run.assert_ended(LEAKED);
    for name in ["stderr", Guard::REPORT, "junit.xml", "summary.md"] {
        let text = read(&stage, name);
        assert!(
            text.contains("pg://me:***@db?token=***") && !text.contains("hunter"),
            "{name}"
        );
    }
}

#[test]
fn ps_and_stop_mask_too() {
    for command in ["ps", "ps --json", "stop", "stop --json"] {
        let stage = stage!();
        let script = stage.stray("name=top ready tag=?token=hunter hang");
        let mut top = script.bare().spawn().unwrap();
        stage.wait_ready();
        let run = nostray(&stage, &format!("{command} {}", stage.who("top").pid));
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
    let stage = stage!();
    run_leaking(&stage, "--allow token=hunter", "?token=hunter").assert_ended(0);
}

#[test]
fn real_reports_fit_the_schema() {
    needs!("python3", "-c", "import jsonschema");
    let stage = stage!();
    write(&stage, "reports/.keep", "");
    write(
        &stage,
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
        let guard = stage.guard(
            &format!("{QUICK} --json reports {options}"),
            stage.stray(steps),
        );
        guard
            .with(|it| it.stdout(std::process::Stdio::piped()))
            .run();
    }
    nostray(&stage, "run --json reports -- ./missing");
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/report.schema.json");
    assert_eq!(
        python(&stage, VALIDATE, schema).trim(),
        (runs.len() + 1).to_string()
    );
}
