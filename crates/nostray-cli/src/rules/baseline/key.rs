//! The key that identifies a leak across runs and machines.

use std::fmt;

use nostray_engine::text::{escape, program_name};
use regex_lite::{Captures, Regex};

use crate::files::input::plain;
use crate::output::console::cut;
use crate::output::mask::{masked, masked_as_at_first, masked_name, masked_text};
use crate::report::ProcessEntry;

/// Commands are cut at this length, so that a script passed as an argument does not swamp the file.
const LONGEST_COMMAND: usize = 300;

const NUMBER: &str = "<n>";
const TEMPORARY: &str = "<tmp>";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub test: Option<String>,
    pub command: String,
}

impl Key {
    /// Whether this key, read from a file, equals `masked` once its secrets are masked.
    pub fn is_unmasked_form_of(&self, masked: &Self) -> bool {
        self.test == masked.test && masked_text(&self.command) == masked.command
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", cut(&masked_text(&self.command), 60))?;
        (self.test.iter()).try_for_each(|test| write!(f, " in {}", cut(test, 80)))
    }
}

/// Replaces the parts of a name or command that vary between runs. It looks only at the text, so
/// that a report gives the same keys on any machine.
pub struct Normaliser {
    path: Regex,
    temporary_name: Regex,
    uuid_or_address: Regex,
    word: Regex,
    digits: Regex,
}

impl Normaliser {
    pub fn new() -> Self {
        let regex = |source| Regex::new(source).expect("a constant pattern");
        Self {
            path: regex(
                r#"(^|^-[A-Za-z]|[\s=:,;'"(\[@])((?:[A-Za-z]:[\\/]|file:///|unix:///|/)[^/\s:,;'"()\[\]][^\s:,;'"()\[\]]*)"#,
            ),
            temporary_name: regex(r"\.?\btmp[._-]?\w{6,}"),
            uuid_or_address: regex(
                r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b0x[0-9a-f]{6,}|\b[0-9a-f]{16,}\b",
            ),
            word: regex("[0-9A-Za-z]+"),
            digits: regex("[0-9]+"),
        }
    }

    pub fn key(&self, process: &ProcessEntry) -> Key {
        Key {
            test: process.test.as_deref().map(|test| self.test(test)),
            command: self.command(&masked(&process.argv), &masked_name(&process.name, &[])),
        }
    }

    /// The key that version 0.1.0, which masked less, wrote for this process.
    pub fn first_key(&self, process: &ProcessEntry) -> Key {
        Key {
            command: self.command(&masked_as_at_first(&process.argv), &process.name),
            ..self.key(process)
        }
    }

    /// Normalizes a test's name. Numbers stay, because they tell its cases apart.
    pub fn test(&self, name: &str) -> String {
        let name = self.without_paths(&plain(name), |path| {
            is_temporary(path).then(|| shortened(path))
        });
        let name = self.uuid_or_address.replace_all(&name, NUMBER);
        match name.trim() {
            "" => format!("'{}'", escape(&name)),
            _ => escape(&name),
        }
    }

    fn command(&self, argv: &[String], name: &str) -> String {
        let (program, arguments) = match argv {
            // A program that rewrites its title has its whole command line in one argument.
            [title] if !title.contains('\\') => {
                let (program, rest) = title.split_once(' ').unwrap_or((title, ""));
                (program, vec![rest])
            }
            [program, rest @ ..] => (&**program, rest.iter().map(|it| &**it).collect()),
            [] => (name, Vec::new()),
        };
        let shorten = |argument| self.without_paths(argument, |path| Some(shortened(path)));
        let line = [unversioned(program_name(program)).to_owned()]
            .into_iter()
            .chain(arguments.into_iter().map(shorten));
        let line = self.without_numbers(&plain(&Vec::from_iter(line).join(" ")));
        match Vec::from_iter(line.split_whitespace()).join(" ") {
            line if line.is_empty() => "[unknown]".into(),
            line => abridged(escape(&line)),
        }
    }

    fn without_paths(&self, text: &str, replace: impl Fn(&str) -> Option<String>) -> String {
        let replaced = self.path.replace_all(text, |found: &Captures<'_>| {
            replace(&found[2])
                .map_or_else(|| found[0].into(), |path| format!("{}{path}", &found[1]))
        });
        replaced.into_owned()
    }

    fn without_numbers(&self, text: &str) -> String {
        let text = self.temporary_name.replace_all(text, TEMPORARY);
        let text = self.uuid_or_address.replace_all(&text, NUMBER);
        let text = self.word.replace_all(&text, |found: &Captures<'_>| {
            let word = &found[0];
            let is_hash = word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_random = word.len() >= 8 && self.digits.find_iter(word).count() > 1;
            match is_hash || is_random {
                true => NUMBER.into(),
                false => self.digits.replace_all(word, NUMBER).into_owned(),
            }
        });
        text.into_owned()
    }
}

/// `python`, `python3` and `Python` are one program on three systems.
fn unversioned(program: &str) -> &str {
    let stem = program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    match stem.eq_ignore_ascii_case("python") {
        true => "python",
        false => program,
    }
}

fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(['/', '\\']).filter(|part| !part.is_empty())
}

/// `T` is the temporary folder of macOS, and `_temp` that of a GitHub runner.
fn is_temporary_folder(name: &str) -> bool {
    ["tmp", "temp", "_temp", "tmpdir", "shm"].contains(&&*name.to_ascii_lowercase()) || name == "T"
}

fn is_temporary(path: &str) -> bool {
    components(path).any(is_temporary_folder)
}

/// Keeps only the last name of a path. That goes too if it may be random: when it is right inside
/// the temporary folder, or is further down and has no extension, and so may be another temporary
/// folder.
fn shortened(path: &str) -> String {
    let mut upward = components(path).rev();
    let name = upward.next().unwrap_or_default();
    let is_extension = |it: &&str| {
        it.len() <= "xxxxx".len() && it.starts_with(|first: char| first.is_ascii_lowercase())
    };
    let extension = name.rsplit_once('.').map(|(_, it)| it).filter(is_extension);
    match extension {
        Some(extension) if upward.next().is_some_and(is_temporary_folder) => {
            format!("{TEMPORARY}.{extension}")
        }
        None if is_temporary(path) => TEMPORARY.into(),
        _ => format!("<dir>/{name}"),
    }
}

/// Cuts a long line, and adds its FNV-1a digest so that two lines that start alike stay apart.
fn abridged(line: String) -> String {
    let Some((end, _)) = line.char_indices().nth(LONGEST_COMMAND) else {
        return line;
    };
    let digest = line.bytes().fold(0x811c_9dc5_u32, |digest, byte| {
        (digest ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    format!("{}… ({digest:08x})", &line[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Arguments are separated by `|`.
    fn command(line: &str) -> String {
        Normaliser::new().command(&Vec::from_iter(line.split('|').map(String::from)), "")
    }

    /// Users keep these in their files: a change here needs a new version of the format.
    #[test]
    fn what_varies_between_runs_and_machines_is_left_out() {
        for (lines, key) in [
            (
                ["/usr/bin/redis-server *:6390  ", "redis-server *:41"],
                "redis-server *:<n>",
            ),
            (
                [
                    "/a/deps/api-0f3b2c1d4e5a6978|--exact",
                    r"C:\b\api-1234567890123456.exe|--exact",
                ],
                "api-<n> --exact",
            ),
            (
                [
                    "python3.12|/home/a/app/serve.py|gw3",
                    r"C:\Program Files\Python.exe|D:\a\serve.py|gw11",
                ],
                "python <dir>/serve.py gw<n>",
            ),
            (
                [
                    "db|--data=/tmp/db-AbCdEf",
                    "db|--data=/var/folders/x/y/T/a/tmp.XyZabcdefg",
                ],
                "db --data=<tmp>",
            ),
            (
                ["db|-k/tmp/a1.sock", r"db|-kC:\Temp\b.sock"],
                "db -k<tmp>.sock",
            ),
            (
                [
                    "db|/tmp/pytest-of-a/pytest-3/t0/db.conf",
                    "db|/tmp/.tmpAbCdEf/db.conf",
                ],
                "db <dir>/db.conf",
            ),
            (["db|out/tmpab_cdefg", "db|out/.tmpAbCdEf"], "db out/<tmp>"),
            (
                [
                    "w|http://localhost:80/a/b|6f9619ff-8b86-d011-b42d-00cf4fc964ff",
                    "w|http://localhost:5555/a/b|00000000-aaaa-1111-bbbb-cccccccccccc",
                ],
                "w http://localhost:<n>/a/b <n>",
            ),
            (
                ["sh|-c|cd /a/b &&\n  run 1", "sh|-c|cd /c/b && run 2"],
                "sh -c cd <dir>/b && run <n>",
            ),
        ] {
            assert_eq!(lines.map(command), [key; 2]);
        }
    }

    #[test]
    fn different_leaks_stay_apart() {
        assert_ne!(command("node|/app/a.js"), command("node|/app/b.js"));
        let long = |end| command(&format!("sh|-c|{}{end}", "x ".repeat(400)));
        assert_ne!(long("a"), long("b"));
        assert!(long("a").len() < 2 * LONGEST_COMMAND);
    }

    #[test]
    fn a_test_keeps_its_numbers_and_routes() {
        let test = |name| Normaliser::new().test(name);
        assert_eq!(test("GET /api/v2/users[3]"), "GET /api/v2/users[3]");
        assert_eq!(test("t[/tmp/abc]<A at 0x7f3a2b1c>"), "t[<tmp>]<A at <n>>");
    }
}
