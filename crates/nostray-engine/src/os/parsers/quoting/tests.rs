use super::*;

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

fn all_wide(texts: &[&str]) -> Vec<Vec<u16>> {
    texts.iter().map(|text| wide(text)).collect()
}

fn batch(script: &str, args: &[&str]) -> Result<String, Refusal> {
    batch_line(&wide(script), &all_wide(args), &[]).map(|line| String::from_utf16_lossy(&line))
}

/// Every text of up to `length` of these characters.
fn texts(alphabet: &str, length: usize) -> Vec<String> {
    let Some(shorter) = length.checked_sub(1) else {
        return vec![String::new()];
    };
    let longer = |text: String| alphabet.chars().map(move |last| format!("{text}{last}"));
    let rest = texts(alphabet, shorter).into_iter().flat_map(longer);
    iter::once(String::new()).chain(rest).collect()
}

/// What `cmd.exe` makes of a batch line, where `x` is a variable. It panics at any syntax.
fn as_interpreted(line: &str) -> String {
    let command = line.strip_prefix(BATCH_PREFIX).unwrap();
    let (mut rest, mut expanded) = (command.strip_suffix('"').unwrap(), String::new());
    while let Some((before, after)) = rest.split_once('%') {
        expanded.push_str(before);
        rest = match after.split_once('%') {
            Some(("cd:~,", rest)) => rest,
            Some(("x", _)) => panic!("a variable is expanded in {line}"),
            _ => {
                expanded.push('%');
                after
            }
        };
    }
    expanded.push_str(rest);
    let unquoted: String = expanded.split('"').step_by(2).collect();
    assert!(
        !unquoted.contains(['&', '|', '<', '>', '^', '(', ')', ',', ';', '=']),
        "{line}"
    );
    expanded
}

#[test]
fn lines_are_split_as_the_c_runtime_documents() {
    for (line, args) in [
        (r#"p "a b c" d e"#, &["a b c", "d", "e"][..]),
        (r#"p "ab\"c" "\\" d"#, &[r#"ab"c"#, r"\", "d"]),
        (r#"p a\\\b d"e f"g h"#, &[r"a\\\b", "de fg", "h"]),
        (r#"p a\\\"b c d"#, &[r#"a\"b"#, "c", "d"]),
        (r#"p a\\\\"b c" d e"#, &[r"a\\b c", "d", "e"]),
        (r#"p a"b"" c d"#, &[r#"ab" c d"#]),
        ("p \t\"\"  x ", &["", "x"]),
    ] {
        assert_eq!(split(&wide(line))[1..], all_wide(args), "{line}");
    }
    assert_eq!(split(&wide(r#""a b\" c"#)), all_wide(&[r"a b\", "c"]));
    assert!(split(&[]).is_empty());
}

#[test]
fn every_argument_comes_back_from_a_programs_line() {
    for text in texts("a \t\"\\%", 5) {
        let words = all_wide(&[r"C:\my tools\", &text, "last"]);
        let line = program_line(&words[0], &words[1..], &[]).unwrap();
        assert_eq!(split(&line), words, "{text:?}");
    }
}

#[test]
fn plain_arguments_and_lone_surrogates_are_left_alone() {
    let line = program_line(&wide("p"), &[wide("/c"), vec![0xD800]], &[]).unwrap();
    assert_eq!(line, [wide("\"p\" /c "), vec![0xD800]].concat());
    assert!(
        batch("s.cmd", &["--run", r"a\b.js"])
            .unwrap()
            .ends_with(r#"""s.cmd" --run a\b.js""#)
    );
}

#[test]
fn every_argument_stays_text_through_the_interpreter() {
    let symbols = (' '..='~').map(|symbol| format!("a{symbol}b"));
    for text in texts("x \"\\%&", 5).into_iter().chain(symbols) {
        let line = batch(r"C:\a&b %x%\s.cmd", &[&text, "&"]).unwrap();
        let expected = all_wide(&[r"C:\a&b %x%\s.cmd", &text, "&"]);
        assert_eq!(split(&wide(&as_interpreted(&line))), expected, "{line}");
    }
}

#[test]
fn interpreter_runs_no_autorun_and_no_delayed_expansion() {
    let line = batch("s.cmd", &[]).unwrap();
    assert_eq!(line, r#"cmd.exe /d /e:on /v:off /s /c ""s.cmd"""#);
}

#[test]
fn last_backslash_cannot_escape_a_scripts_own_quote() {
    assert!(batch("s.cmd", &[r"C:\"]).unwrap().ends_with(r#" "C:\\"""#));
}

#[test]
fn what_cannot_be_quoted_is_refused() {
    assert_eq!(batch("s.cmd", &["a\nb"]), Err(Refusal::LineBreak));
    assert_eq!(batch("s.cmd", &["a\rb"]), Err(Refusal::LineBreak));
    assert_eq!(batch("s.cmd", &["a\0b"]), Err(Refusal::Nul));
    assert_eq!(batch("s\"&.cmd", &[]), Err(Refusal::QuoteInProgram));
    assert_eq!(
        batch("s.cmd", &[&"%".repeat(1100)]),
        Err(Refusal::TooLong(8_191))
    );
    let program = |name, arg| program_line(&wide(name), &[wide(arg)], &[]).map(|line| line.len());
    assert_eq!(program("p", "a\0b"), Err(Refusal::Nul));
    assert_eq!(program("p\" x", "a"), Err(Refusal::QuoteInProgram));
    let long = "x".repeat(32_763);
    assert_eq!(program("p", &long[1..]), Ok(32_766));
    assert_eq!(program("p", &long), Err(Refusal::TooLong(32_766)));
}

#[test]
fn batch_file_is_known_in_any_case_and_behind_dots_and_spaces() {
    for path in ["a.bat", "a.CMD", "a.cmd. .", "a.exe.Bat "] {
        assert!(is_batch_file(&wide(path)), "{path}");
    }
    for path in ["a.exe", "a.bat.exe", "acmd", r"a.cmd\b"] {
        assert!(!is_batch_file(&wide(path)), "{path}");
    }
}

#[test]
fn only_a_raw_argument_is_written_as_it_is() {
    let args = all_wide(&["%A% b", r#""%A%" & b"#]);
    let text = |line: Result<Vec<u16>, Refusal>| String::from_utf16_lossy(&line.unwrap());
    assert_eq!(
        text(program_line(&wide("p"), &args, &[1])),
        r#""p" "%A% b" "%A%" & b"#
    );
    assert_eq!(
        text(batch_line(&wide("p"), &args, &[1])),
        format!(r#"{BATCH_PREFIX}"p" "%%cd:~,%A%%cd:~,% b" "%A%" & b""#)
    );
}
