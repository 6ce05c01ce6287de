use std::path::{Path, PathBuf};
use std::{env, fs};

use nostray_suite::{Guard, Run, Script, TestDir, test_dir};
use tempfile::TempDir;

/// Options for leaks that will never leave by themselves.
pub const BLAME: &str = "nostray blame --settle 0";

/// A project whose tests leave their processes in a test directory, with `nostray` on its PATH.
pub struct Project {
    pub dir: TestDir,
    pub directory: PathBuf,
    programs: TempDir,
}

impl Project {
    pub fn new(name: &str) -> Self {
        Self::with_nostray_in("bin-", name)
    }

    pub fn with_nostray_in(folder: &str, name: &str) -> Self {
        let programs = TempDir::with_prefix_in(folder, env!("CARGO_TARGET_TMPDIR")).unwrap();
        let nostray = programs
            .path()
            .join("nostray")
            .with_extension(env::consts::EXE_EXTENSION);
        fs::hard_link(env!("CARGO_BIN_EXE_guard"), nostray).unwrap();
        let directory = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/blame/projects")
            .join(name);
        Self {
            dir: test_dir!(),
            directory,
            programs,
        }
    }

    pub fn script(&self, command_line: &str) -> Script {
        let (program, arguments) = command_line.split_once(' ').unwrap();
        self.dir.program(program).words(arguments)
    }

    pub fn prepare(&self, script: Script) -> Guard<'_> {
        let path = env::var_os("PATH").unwrap();
        let path = [self.programs.path().to_owned()]
            .into_iter()
            .chain(env::split_paths(&path));
        Guard::new(&self.dir, script)
            .with(|command| command.current_dir(&self.directory))
            .env("PATH", env::join_paths(path).unwrap())
            .env(
                "CARGO_TARGET_DIR",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixtures"),
            )
            .env("CARGO_TERM_COLOR", "never")
            .env("STRAY", env!("CARGO_BIN_EXE_stray"))
            .env("TEST_DIR", self.dir.as_path())
    }

    pub fn run(&self, command_line: &str) -> Run {
        let run = self.prepare(self.script(command_line)).run();
        println!("stdout: {}", run.stdout);
        run
    }

    /// Runs a command that `blame` printed, as a person would paste it.
    pub fn paste(&self, command_line: &str) -> Run {
        let shell = if cfg!(windows) {
            "powershell -Command"
        } else {
            "sh -c"
        };
        let suffix = if cfg!(windows) {
            "; exit $LASTEXITCODE"
        } else {
            ""
        };
        self.prepare(self.script(shell).word(format!("{command_line}{suffix}")))
            .run()
    }
}

fn reported(run: &Run) -> impl Iterator<Item = &str> {
    run.stderr
        .lines()
        .filter_map(|line| line.strip_prefix("nostray: "))
}

/// The headline of each result, followed by the `tag=` of each of its processes.
pub fn results(run: &Run) -> Vec<String> {
    let mut results = Vec::new();
    for line in reported(run) {
        if !line.starts_with(' ') {
            results.push(line.to_owned());
        } else if let Some((_, tag)) = line.split_once("tag=") {
            *results.last_mut().unwrap() += &format!(" [{}]", tag.trim_end_matches(" hang"));
        }
    }
    results
}

/// The command that is offered for the first result.
pub fn rerun(run: &Run) -> &str {
    reported(run)
        .find_map(|line| line.strip_prefix("  rerun: "))
        .unwrap()
}
