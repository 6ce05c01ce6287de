use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use nostray_test::{Cleanup, GitRepository, Home, wait_until};

use crate::helper::Helper;
use crate::tools::works;

#[test]
fn every_folder_of_a_home_exists_inside_it_until_the_cleanup() {
    let cleanup = Cleanup::new();
    let home = Home::new(&cleanup).unwrap();
    let vars = home.vars();
    let names = "HOME ZDOTDIR XDG_CONFIG_HOME XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME \
                 XDG_RUNTIME_DIR USERPROFILE APPDATA LOCALAPPDATA";
    let value = |name: &str| &vars.iter().find(|var| var.0 == name).expect(name).1;
    for name in names.split(' ') {
        let folder = Path::new(value(name));
        assert!(folder.is_dir() && folder.starts_with(home.path()), "{name}");
    }
    if cfg!(windows) {
        let mut joined = value("HOMEDRIVE").clone();
        joined.push(value("HOMEPATH"));
        assert_eq!(joined, home.path());
    }
    cleanup.run().unwrap();
    assert!(!home.path().exists());
}

fn has_git() -> bool {
    works(&["git", "--version"])
}

/// What plain Git prints, with `home` for its global settings and none of the machine's.
fn git(repository: &GitRepository, home: &Home, directory: &Path, arguments: &str) -> String {
    let mut git = repository.git();
    git.envs(home.vars()).env("GIT_CONFIG_NOSYSTEM", "1");
    git.current_dir(directory).args(arguments.split(' '));
    let output = git.stderr(Stdio::inherit()).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn git_resolves_the_settings_in_the_repository_and_its_worktrees_only() {
    if !has_git() {
        return;
    }
    let cleanup = Cleanup::new();
    let home = Home::new(&cleanup).unwrap();
    let repository = GitRepository::new(&cleanup).unwrap();
    let git = |directory: &Path, arguments| git(&repository, &home, directory, arguments);
    let control = cleanup.temp_dir().unwrap();
    git(&control, "init -q -b main");
    git(repository.path(), "commit -q --allow-empty -m first");
    git(repository.path(), "worktree add -q linked");
    let linked = repository.path().join("linked");
    assert_eq!(git(&linked, "branch --show-current"), "linked");

    for directory in [repository.path(), &linked] {
        assert_eq!(git(directory, "config maintenance.auto"), "false");
        assert_eq!(git(directory, "config gc.auto"), "0");
    }
    assert_eq!(git(&control, "rev-parse --git-dir"), ".git");
    assert_eq!(git(&control, "config maintenance.auto"), "");
    assert_eq!(git(&control, "config gc.auto"), "");
}

#[test]
fn a_commit_needs_no_identity_and_is_not_signed_whatever_the_user_asks() {
    if !has_git() {
        return;
    }
    let cleanup = Cleanup::new();
    let home = Home::new(&cleanup).unwrap();
    let settings = "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n";
    fs::write(home.path().join(".gitconfig"), settings).unwrap();
    let repository = GitRepository::new(&cleanup).unwrap();
    let git = |arguments| git(&repository, &home, repository.path(), arguments);

    assert_eq!(git("config gpg.program"), "false", "the home is in use");
    git("commit -q --allow-empty -m first");
    assert_eq!(git("log --format=%an:%s main"), "Test:first");
}

#[test]
fn a_helper_reads_its_input_and_exits_when_that_closes() {
    let cleanup = Cleanup::new();
    let helper = Helper::at(cleanup.temp_dir().unwrap());
    lives_as_long_as_its_input(&helper, helper.command("obey-after-a-line"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_helper_whose_parent_is_in_an_outer_namespace_lives_as_long_as_its_input() {
    let options = ["--map-root-user", "--pid", "--kill-child", "--mount-proc"];
    if !works(&[&["unshare"], &options[..], &["true"]].concat()) {
        return;
    }
    let mut outer = Command::new("unshare");
    outer.args(options);
    let cleanup = Cleanup::new();
    let helper = Helper::at(cleanup.temp_dir().unwrap());
    let inner = helper.command("obey-after-a-line");
    outer.arg(inner.get_program()).args(inner.get_args());
    outer.stdout(Stdio::null());
    lives_as_long_as_its_input(&helper, outer);
}

fn lives_as_long_as_its_input(helper: &Helper, mut command: Command) {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    wait_until("the helper is ready", || {
        assert_eq!(child.try_wait().unwrap(), None, "the helper left early");
        helper.has_started()
    });

    writeln!(child.stdin.as_ref().unwrap(), "hello").unwrap();
    wait_until("the helper has read its line", || {
        fs::read(helper.0.join("line")).is_ok_and(|line| line == b"hello")
    });
    assert!(helper.is_alive());

    child.stdin = None;
    wait_until("the helper has exited", || !helper.is_alive());
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_helper_with_no_input_exits_when_its_owner_is_killed() {
    let cleanup = Cleanup::new();
    let owner = Helper::at(cleanup.temp_dir().unwrap());
    let mut process = owner.start("own-an-obedient-child");
    let child = Helper::at(owner.0.join("child"));
    assert!(child.is_alive());

    process.kill().unwrap();
    process.wait().unwrap();
    wait_until("the helper has exited", || !child.is_alive());
}
