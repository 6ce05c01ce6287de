//! Builds `consumer/` as a package of its own, under the workspace's target folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

const SUITE: &str = env!("CARGO_MANIFEST_DIR");

/// The manifest is written here because it must not be inside a member of the workspace.
fn manifest() -> &'static Path {
    static MANIFEST: OnceLock<PathBuf> = OnceLock::new();
    MANIFEST.get_or_init(|| {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside");
        // A JSON string is also a TOML string.
        let path = |relative: &str| json!(format!("{SUITE}/{relative}"));
        let source = |file: &str| path(&format!("tests/outside/consumer/{file}"));
        let text = format!(
            r#"
            package = {{ name = "consumer", version = "0.0.0", edition = "2024" }}
            dependencies.nostray.path = {}
            lib = {{ path = {}, crate-type = ["lib"], test = false }}
            bin = [{{ name = "program", path = {}, test = false }}, {{ name = "loader", path = {}, test = false }}]
            test = [{{ name = "integration", path = {} }}]
            profile.dev.debug = false
            workspace = {{}}
            "#,
            path("../nostray"),
            source("src/lib.rs"),
            source("src/bin/program.rs"),
            source("src/bin/loader.rs"),
            source("tests/integration.rs"),
        );
        fs::create_dir_all(&dir).unwrap();
        let manifest = dir.join("Cargo.toml");
        if fs::read_to_string(&manifest).ok().as_ref() != Some(&text) {
            fs::write(&manifest, text).unwrap();
        }
        manifest
    })
}

/// Cargo on that package, with none of the suite's own build settings. It needs only what the workspace has fetched.
pub fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .arg("--offline")
        .args(arguments.split(' '))
        .current_dir(manifest().parent().unwrap());
    for name in [
        "RUSTFLAGS",
        "CARGO_ENCODED_RUSTFLAGS",
        "CARGO_BUILD_TARGET",
        "RUSTC_WRAPPER",
    ] {
        cargo.env_remove(name);
    }
    cargo
        .env("CARGO_TARGET_DIR", manifest().with_file_name("target"))
        .env("CARGO_INCREMENTAL", "0");
    cargo
}

/// Runs Cargo and returns its stdout.
#[track_caller]
pub fn succeed(cargo: &mut Command) -> String {
    let output = cargo.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{cargo:?}\n{stdout}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}

/// Builds, and returns the last file that Cargo made.
#[track_caller]
pub fn build(cargo: &mut Command) -> PathBuf {
    let messages = succeed(cargo.arg("--message-format=json-render-diagnostics"));
    let mut messages = messages
        .lines()
        .rev()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages
        .find_map(|message| message["filenames"][0].as_str().map(PathBuf::from))
        .expect("an artifact")
}

pub fn host_target() -> String {
    let version = succeed(Command::new(env!("CARGO")).arg("-vV"));
    version
        .lines()
        .find_map(|line| line.strip_prefix("host: "))
        .expect("Cargo names its host")
        .to_owned()
}
