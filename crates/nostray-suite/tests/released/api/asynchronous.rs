//! What the `tokio` feature adds to `nostray`.

use std::fmt::Debug;
use std::time::Duration;

use nostray::*;

fn tokio_tree_traits()
where
    nostray::tokio::Tree: Send + Sync + Unpin + Debug,
{
}
const _: fn(nostray::tokio::Tree) -> Option<::tokio::process::ChildStdin> = |it| it.stdin;
const _: fn(nostray::tokio::Tree) -> Option<::tokio::process::ChildStdout> = |it| it.stdout;
const _: fn(nostray::tokio::Tree) -> Option<::tokio::process::ChildStderr> = |it| it.stderr;
const _: fn(&nostray::tokio::Tree) -> u32 = nostray::tokio::Tree::id;
const _: fn(&nostray::tokio::Tree) -> Process = nostray::tokio::Tree::root;
const _: fn(&nostray::tokio::Tree) -> nostray::tokio::Handle = nostray::tokio::Tree::handle;
fn call_tokio_tree_members(
    this: &nostray::tokio::Tree,
) -> impl Future<Output = std::io::Result<Vec<Process>>> + Send {
    nostray::tokio::Tree::members(this)
}
fn call_tokio_tree_signal(
    this: &nostray::tokio::Tree,
    signal: Signal,
) -> impl Future<Output = std::io::Result<()>> + Send {
    nostray::tokio::Tree::signal(this, signal)
}
fn call_tokio_tree_wait(
    this: &mut nostray::tokio::Tree,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    nostray::tokio::Tree::wait(this)
}
const _: fn(&mut nostray::tokio::Tree) -> std::io::Result<Option<Outcome>> =
    nostray::tokio::Tree::try_wait;
fn call_tokio_tree_wait_timeout(
    this: &mut nostray::tokio::Tree,
    limit: Duration,
) -> impl Future<Output = std::io::Result<Option<Outcome>>> + Send {
    nostray::tokio::Tree::wait_timeout(this, limit)
}
fn call_tokio_tree_output(
    this: nostray::tokio::Tree,
) -> impl Future<Output = std::io::Result<Output>> + Send {
    nostray::tokio::Tree::output(this)
}
fn call_tokio_tree_stop(
    this: &mut nostray::tokio::Tree,
    stop: Stop,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    nostray::tokio::Tree::stop(this, stop)
}
fn call_tokio_tree_kill(
    this: &mut nostray::tokio::Tree,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    nostray::tokio::Tree::kill(this)
}
fn call_tokio_tree_detach(
    this: nostray::tokio::Tree,
) -> impl Future<Output = std::io::Result<Process>> + Send {
    nostray::tokio::Tree::detach(this)
}

fn tokio_handle_traits()
where
    nostray::tokio::Handle: Send + Sync + Unpin + Clone + Debug,
{
}
fn call_tokio_handle_stop(
    this: &nostray::tokio::Handle,
    stop: Stop,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    nostray::tokio::Handle::stop(this, stop)
}
fn call_tokio_handle_kill(
    this: &nostray::tokio::Handle,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    nostray::tokio::Handle::kill(this)
}
fn call_tokio_handle_wait(
    this: &nostray::tokio::Handle,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    nostray::tokio::Handle::wait(this)
}
fn call_tokio_handle_members(
    this: &nostray::tokio::Handle,
) -> impl Future<Output = std::io::Result<Vec<Process>>> + Send {
    nostray::tokio::Handle::members(this)
}
fn call_tokio_handle_signal(
    this: &nostray::tokio::Handle,
    signal: Signal,
) -> impl Future<Output = std::io::Result<()>> + Send {
    nostray::tokio::Handle::signal(this, signal)
}
const _: fn(&mut Command) -> std::io::Result<nostray::tokio::Tree> = Command::spawn_async;
fn call_command_output_async(
    this: &mut Command,
) -> impl Future<Output = std::io::Result<Output>> + Send {
    Command::output_async(this)
}
