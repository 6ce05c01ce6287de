//! `go test`, and the flags of the binaries that it builds.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use super::runner::Runner;
use super::session::Binary;
use super::wrapper;

/// The flags of `go test` that take no value. It assumes that any other takes one.
const SWITCHES: &str = "a artifacts asan benchmem buildvcs c cover failfast fullpath json \
                        linkshared modcacherw msan n race short trimpath v work x";
/// Flags that a rerun drops: they choose other work, or would overwrite the first run's files.
const NOT_REPEATED: &str = "run list bench fuzz testlogfile gocoverdir coverprofile outputdir \
                            cpuprofile memprofile blockprofile mutexprofile trace";

pub struct Go {
    /// Up to and including `test`, and `-C DIR`, which must come first.
    head: Vec<String>,
    rest: Vec<String>,
}

/// `run` for `-run`, `--run=x` and `-test.run=x`.
fn flag(word: &str) -> Option<&str> {
    let flag = word.strip_prefix('-')?.trim_start_matches('-');
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    Some(name.trim_start_matches("test."))
}

fn is_among(list: &str, flag: Option<&str>) -> bool {
    list.split(' ').any(|entry| Some(entry) == flag)
}

/// How many words the flag or package that starts with `word` takes up.
fn width(word: &str) -> usize {
    let has_value = flag(word).is_some() && !word.contains('=') && !is_among(SWITCHES, flag(word));
    1 + usize::from(has_value)
}

impl Go {
    pub fn parse(words: &[String]) -> io::Result<Option<Self>> {
        let after_directory = |at: usize| match words.get(at) {
            Some(word) if flag(word) == Some("C") => (at + width(word)).min(words.len()),
            _ => at,
        };
        let subcommand = after_directory(1);
        if words.get(subcommand).is_none_or(|word| word != "test") {
            return Ok(None);
        }
        let (head, rest) = words.split_at(after_directory(subcommand + 1));
        let go = Self {
            head: head.to_vec(),
            rest: rest.to_vec(),
        };
        if go
            .flags()
            .0
            .iter()
            .any(|words| flag(&words[0]) == Some("exec"))
        {
            return Err(io::Error::other("blame needs -exec for itself"));
        }
        Ok(Some(go))
    }

    /// Each flag with its value, and then `-args` with all that follows.
    fn flags(&self) -> (Vec<&[String]>, &[String]) {
        let (mut flags, mut rest) = (Vec::new(), &self.rest[..]);
        while let Some(word) = rest.first().filter(|word| flag(word) != Some("args")) {
            let (words, later) = rest.split_at(width(word).min(rest.len()));
            flags.extend(flag(word).map(|_| words));
            rest = later;
        }
        (flags, rest)
    }

    fn package(&self, binary: &Binary) -> String {
        let directory = Path::new(&binary.directory);
        let here = env::current_dir().ok().filter(|_| self.head.len() == 2);
        match here.and_then(|here| directory.strip_prefix(here).ok()) {
            Some(inside) if inside == Path::new("") => ".".to_owned(),
            Some(inside) => Path::new(".").join(inside).display().to_string(),
            None => directory.display().to_string(),
        }
    }
}

/// The binary's arguments, with `first` in place of those that chose its work.
fn arguments_with(first: String, binary: &Binary) -> Vec<OsString> {
    let repeated = binary.arguments.iter().filter(|argument| {
        let argument = argument.to_string_lossy();
        !(argument.starts_with("-test.") && is_among(NOT_REPEATED, flag(&argument)))
    });
    [first.into()]
        .into_iter()
        .chain(repeated.cloned())
        .collect()
}

/// The part of a `-run` pattern that selects top-level tests: `A|(B|C)` for `A/x|(B|C)/y`.
fn top_level(pattern: &str) -> String {
    let (mut depth, mut escaped, mut in_subtest) = (0_i32, false, false);
    let keep = |character: &char| {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            '/' | '|' if depth == 0 => in_subtest = *character == '/',
            _ => {}
        }
        !in_subtest
    };
    pattern.chars().filter(keep).collect()
}

impl Runner for Go {
    fn run_wrapped(&self, guard: &mut Command) -> io::Result<()> {
        // Go splits this at spaces outside quotes, and knows no escapes.
        let nostray = env::current_exe()?;
        let quote = if nostray.to_string_lossy().contains('\'') {
            '"'
        } else {
            '\''
        };
        let mut exec = OsString::from(format!("-exec={quote}"));
        exec.push(nostray);
        exec.push(format!("{quote} {}", wrapper::ARGUMENTS));
        guard.args(&self.head).arg(exec).args(&self.rest);
        Ok(())
    }

    fn why_nothing_ran(&self) -> &'static str {
        "go ran no test binary"
    }

    fn listing(&self, binary: &Binary) -> Option<Vec<OsString>> {
        let mut arguments = binary.arguments.iter().rev();
        let run = arguments.find_map(|argument| argument.to_str()?.strip_prefix("-test.run="));
        // An empty pattern would not list the tests, but run them.
        let pattern = format!("-test.list=(?:{})", top_level(run.unwrap_or_default()));
        Some(arguments_with(pattern, binary))
    }

    fn test_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let is_test = ["Test", "Example", "Fuzz"]
            .iter()
            .any(|kind| line.starts_with(kind));
        let is_name = line
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_');
        (is_test && is_name).then_some(line)
    }

    fn isolating(&self, binary: &Binary, test: &str) -> Vec<OsString> {
        arguments_with(format!("-test.run=^{test}$"), binary)
    }

    fn title(&self, binary: &Binary) -> String {
        self.package(binary)
    }

    fn rerun(&self, binary: &Binary, test: Option<&str>) -> Vec<String> {
        let (mut flags, arguments) = self.flags();
        flags.retain(|words| test.is_none() || !is_among(NOT_REPEATED, flag(&words[0])));
        let mut command = self.head.clone();
        command.push(self.package(binary));
        // A cached result runs nothing, and so leaks nothing.
        if !flags.iter().any(|words| flag(&words[0]) == Some("count")) {
            command.push("-count=1".to_owned());
        }
        command.extend(
            test.into_iter()
                .flat_map(|test| ["-run".into(), format!("^{test}$")]),
        );
        [&command, &flags.concat(), arguments].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::top_level;

    #[test]
    fn subtests_are_cut_from_each_alternative() {
        assert_eq!(top_level("A/x|(B|C)/(y|z)/w"), "A|(B|C)");
        assert_eq!(top_level(r"A[/]\/\(|B"), r"A[/]\/\(|B");
        assert_eq!(top_level("/x"), "");
    }
}
