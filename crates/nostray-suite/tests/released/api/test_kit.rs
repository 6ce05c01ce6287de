//! `nostray-test`. The macro `guard_suite!` is used in `../main.rs`.

use std::borrow::Borrow;
use std::error::Error;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nostray_test::*;

fn call_assert_gone(processes: impl IntoIterator<Item = impl Borrow<nostray::Process>>) {
    assert_gone(processes)
}

const _: fn() = assert_no_zombies;

const _: fn(&str) = assert_none_holding;

fn call_wait_until_async(
    what: &str,
    condition: impl AsyncFnMut() -> bool,
) -> impl Future<Output = ()> {
    wait_until_async(what, condition)
}

const _: fn() -> Duration = budget;

fn call_wait_until(what: &str, condition: impl FnMut() -> bool) {
    wait_until(what, condition)
}

fn cleanup_traits()
where
    Cleanup: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Default + Debug,
{
}
fn call_cleanup_scope<T>(test: impl AsyncFnOnce(&Cleanup) -> T) -> impl Future<Output = T> {
    Cleanup::scope(test)
}
fn call_cleanup_tree_async(
    this: &Cleanup,
    name: impl Into<String>,
    tree: nostray::tokio::Tree,
) -> nostray::tokio::Handle {
    Cleanup::tree_async(this, name, tree)
}
fn call_cleanup_defer_async(
    this: &Cleanup,
    stage: Stage,
    name: impl Into<String>,
    action: impl Future<Output = StepResult> + Send + 'static,
) {
    Cleanup::defer_async(this, stage, name, action)
}
fn call_cleanup_run_async(
    this: &Cleanup,
) -> impl Future<Output = Result<(), CleanupError>> + Send + use<> {
    Cleanup::run_async(this)
}
const fn call_cleanup_new() -> Cleanup {
    Cleanup::new()
}
fn call_cleanup_tree(
    this: &Cleanup,
    name: impl Into<String>,
    tree: nostray::Tree,
) -> nostray::Handle {
    Cleanup::tree(this, name, tree)
}
fn call_cleanup_server(
    this: &Cleanup,
    name: impl Into<String>,
    shut_down: impl FnOnce() -> StepResult + Send + 'static,
) {
    Cleanup::server(this, name, shut_down)
}
fn call_cleanup_directory(this: &Cleanup, path: impl AsRef<Path>) {
    Cleanup::directory(this, path)
}
const _: fn(&Cleanup) -> std::io::Result<PathBuf> = Cleanup::temp_dir;
fn call_cleanup_defer(
    this: &Cleanup,
    stage: Stage,
    name: impl Into<String>,
    action: impl FnOnce() -> StepResult + Send + 'static,
) {
    Cleanup::defer(this, stage, name, action)
}
const _: fn(&Cleanup) -> Result<(), CleanupError> = Cleanup::run;

fn cleanup_error_traits()
where
    CleanupError: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Display + Debug + Error,
{
}
const _: fn(CleanupError) -> Vec<Failure> = |it| it.failures;

fn failure_traits()
where
    Failure: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Display,
{
}
const _: fn(Failure) -> Stage = |it| it.stage;
const _: fn(Failure) -> String = |it| it.name;
const _: fn(Failure) -> String = |it| it.cause;

fn stage_traits()
where
    Stage: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + PartialOrd
        + Ord
        + Display,
{
}
const _: Stage = Stage::Processes;
const _: Stage = Stage::Servers;
const _: Stage = Stage::Directories;

const _: fn(StepResult) -> Result<(), Box<dyn Error>> = |it| it;

fn git_repository_traits()
where
    GitRepository: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug,
{
}
const _: fn(&Cleanup) -> std::io::Result<GitRepository> = GitRepository::new;
const _: fn(&GitRepository) -> &Path = GitRepository::path;
const _: fn(&GitRepository) -> std::process::Command = GitRepository::git;

fn home_traits()
where
    Home: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug,
{
}
const _: fn(&Cleanup) -> std::io::Result<Home> = Home::new;
const _: fn(&Home) -> &Path = Home::path;
const _: fn(&Home) -> Vec<(&'static str, OsString)> = Home::vars;

const _: fn() = exit_with_owner;

const _: fn(nostray_test::nostray::Tree) -> nostray::Tree = |it| it;

#[nostray_test::test(only = "a", allow = "b", settle = Duration::ZERO, timeout = Duration::MAX, fail_on_zombies = true)]
#[ignore = "it only has to compile"]
fn options_of_the_macros() {}
