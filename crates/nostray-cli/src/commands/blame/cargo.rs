//! `cargo test`, and the harness that rustc builds into a test binary.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, io};

use serde::Deserialize;

use super::runner::Runner;
use super::session::Binary;
use super::{context, wrapper};

/// Options with a value that say what to test, which a rerun replaces.
const SELECTING: &str = "-p --package --exclude --bin --example --test --bench";
const SELECTING_SWITCHES: &str = "--workspace --all --lib --bins --examples --tests --benches \
                                  --all-targets --doc --no-fail-fast";
/// The other options with a value.
const BUILDING: &str = "-F --features -j --jobs --profile --target --target-dir --config -C -Z \
                        --color --manifest-path --message-format --lockfile-path";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

pub struct Cargo {
    /// Up to and including `test`.
    head: Vec<String>,
    /// The rest of cargo's own part: each option with its value, or a filter.
    options: Vec<Vec<String>>,
    /// What follows `--`.
    harness: Vec<String>,
    selectors: OnceLock<HashMap<PathBuf, Vec<String>>>,
}

impl Cargo {
    pub fn parse(words: &[String]) -> Option<Self> {
        let mut parts = words.splitn(2, |word| word == "--");
        let mut groups = group(&parts.next()?[1..]);
        let subcommand = groups
            .iter()
            .position(|group| !group[0].starts_with(['-', '+']))?;
        let options = groups.split_off(subcommand + 1);
        is_among("test t", &groups[subcommand][0]).then(|| Self {
            head: [&words[..1], &groups.concat()].concat(),
            options,
            harness: parts.next().unwrap_or_default().to_vec(),
            selectors: OnceLock::new(),
        })
    }

    fn options(&self, keep: impl Fn(&str) -> bool) -> Vec<String> {
        let kept = self.options.iter().filter(|option| keep(name(&option[0])));
        kept.flatten().cloned().collect()
    }

    /// The host, and each target that the user asked for.
    fn targets(&self) -> io::Result<Vec<String>> {
        let toolchain = self.head.iter().filter(|word| word.starts_with('+'));
        let mut version = Command::new(&self.head[0]);
        version.args(toolchain).arg("-vV").stderr(Stdio::inherit());
        let version = version
            .output()
            .map_err(context(format!("run {:?}", self.head[0])))?;
        let version = String::from_utf8_lossy(&version.stdout);
        let host = version.lines().find_map(|line| line.strip_prefix("host: "));
        let host = host.ok_or_else(|| io::Error::other("`cargo -vV` names no host"))?;

        let mut targets = vec![host.to_owned()];
        targets.extend(env::var("CARGO_BUILD_TARGET"));
        for word in self.options(|name| name == "--target") {
            if word != "--target" {
                targets.push(word.trim_start_matches("--target=").to_owned());
            }
        }
        Ok(targets)
    }

    /// The options that select this binary, such as `--test api`. It asks cargo, which is quick
    /// since everything is built.
    fn selector(&self, binary: &Binary) -> Vec<String> {
        if is_doctest(binary) {
            return vec!["--doc".to_owned()];
        }
        let selectors = self.selectors.get_or_init(|| {
            let output = Command::new(&self.head[0])
                .args(&self.head[1..])
                .args(["--no-run", "--message-format=json"])
                .args(self.options(|name| name != "--message-format"))
                .output();
            let messages = output.map(|output| output.stdout).unwrap_or_default();
            let lines = messages.split(|byte| *byte == b'\n');
            lines.filter_map(selector_in).collect()
        });
        let path = Path::new(&binary.directory).join(&binary.path);
        selectors.get(&path).cloned().unwrap_or_default()
    }

    fn exactly(&self, test: &str) -> Vec<String> {
        let words = self.harness.iter().map(String::as_str);
        let ignored = words.filter(|word| is_among("--ignored --include-ignored", word));
        ignored
            .chain(["--exact", test])
            .map(str::to_owned)
            .collect()
    }

    fn place(&self, binary: &Binary) -> Vec<String> {
        let package = binary.variable("CARGO_PKG_NAME").into_iter();
        let package = package.flat_map(|name| ["-p".into(), name.to_string_lossy().into()]);
        package.chain(self.selector(binary)).collect()
    }
}

/// Puts each option together with the word that is its value.
fn group(words: &[String]) -> Vec<Vec<String>> {
    let mut groups: Vec<Vec<String>> = Vec::new();
    for word in words {
        match groups.last_mut() {
            Some(last) if last.len() == 1 && takes_value(&last[0]) => last.push(word.clone()),
            _ => groups.push(vec![word.clone()]),
        }
    }
    groups
}

fn takes_value(word: &str) -> bool {
    is_among(SELECTING, word) || is_among(BUILDING, word)
}

/// `--test` for `--test=api`, and `-p` for `-papi`.
fn name(word: &str) -> &str {
    match word.strip_prefix("--") {
        Some(_) => word.split_once('=').map_or(word, |(name, _)| name),
        None => word.get(..2).unwrap_or(word),
    }
}

fn selector_in(message: &[u8]) -> Option<(PathBuf, Vec<String>)> {
    #[derive(Deserialize)]
    struct Artifact {
        executable: PathBuf,
        target: Target,
    }
    #[derive(Deserialize)]
    struct Target {
        kind: Vec<String>,
        name: String,
    }
    let Artifact { executable, target } = serde_json::from_slice(message).ok()?;
    let selector = match target.kind.first()?.as_str() {
        kind @ ("test" | "bin" | "example" | "bench") => vec![format!("--{kind}"), target.name],
        _ => vec!["--lib".to_owned()],
    };
    Some((executable, selector))
}

fn is_doctest(binary: &Binary) -> bool {
    binary.file_stem() == "rust_out"
}

impl Runner for Cargo {
    fn run_wrapped(&self, guard: &mut Command) -> io::Result<()> {
        // Only the variable overrides a configured runner of either form, string or array.
        // Cargo splits it at spaces, so a path that has one must be found through PATH.
        let nostray = env::current_exe()?;
        let mut runner = OsString::from(&nostray);
        if runner.to_string_lossy().contains(char::is_whitespace) {
            let path = env::var_os("PATH").unwrap_or_default();
            let folder = nostray.parent().map(Path::to_owned);
            let path = env::join_paths(folder.into_iter().chain(env::split_paths(&path)));
            guard.env("PATH", path.map_err(io::Error::other)?);
            runner = nostray.file_name().unwrap_or_default().into();
        }
        runner.push(format!(" {}", wrapper::ARGUMENTS));
        for target in self.targets()? {
            let target = target.to_uppercase().replace(['-', '.'], "_");
            guard.env(format!("CARGO_TARGET_{target}_RUNNER"), &runner);
        }
        guard.args(&self.head).arg("--no-fail-fast");
        guard.args(self.options(|name| name != "--no-fail-fast"));
        guard.arg("--").args(&self.harness);
        Ok(())
    }

    fn why_nothing_ran(&self) -> &'static str {
        "cargo ran no test binary through nostray; \
         if its configuration sets build.target, pass that target with --target"
    }

    fn listing(&self, binary: &Binary) -> Option<Vec<OsString>> {
        let arguments = binary.arguments.iter().cloned();
        (!is_doctest(binary)).then(|| ["--list".into()].into_iter().chain(arguments).collect())
    }

    fn test_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.strip_suffix(": test")
    }

    fn isolating(&self, _: &Binary, test: &str) -> Vec<OsString> {
        self.exactly(test).into_iter().map(OsString::from).collect()
    }

    fn title(&self, binary: &Binary) -> String {
        self.place(binary).join(" ")
    }

    fn rerun(&self, binary: &Binary, test: Option<&str>) -> Vec<String> {
        let options = self.options(|name| {
            let is_filter = !name.starts_with('-');
            let selects = is_among(SELECTING, name) || is_among(SELECTING_SWITCHES, name);
            !(selects || is_filter && test.is_some())
        });
        let harness = test.map_or_else(|| self.harness.clone(), |test| self.exactly(test));
        let mut command = [self.head.clone(), self.place(binary), options].concat();
        if !harness.is_empty() {
            command.push("--".to_owned());
            command.extend(harness);
        }
        command
    }
}
