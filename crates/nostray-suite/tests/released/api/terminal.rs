//! What the `pty` feature adds to `nostray`.

use std::fmt::Debug;
use std::hash::Hash;
use std::io::{Read, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use ::tokio::io::{AsyncRead, AsyncWrite};
use nostray::*;

fn terminal_tokio_terminal_traits()
where
    terminal::tokio::Terminal: Send + Sync + Unpin + Debug + AsyncRead + AsyncWrite,
    &'static terminal::tokio::Terminal: AsyncRead + AsyncWrite,
{
}
const _: fn(&terminal::tokio::Terminal) -> Process = terminal::tokio::Terminal::root;
fn call_terminal_tokio_terminal_members(
    this: &terminal::tokio::Terminal,
) -> impl Future<Output = std::io::Result<Vec<Process>>> + Send {
    terminal::tokio::Terminal::members(this)
}
fn call_terminal_tokio_terminal_signal(
    this: &terminal::tokio::Terminal,
    signal: Signal,
) -> impl Future<Output = std::io::Result<()>> + Send {
    terminal::tokio::Terminal::signal(this, signal)
}
const _: fn(&terminal::tokio::Terminal, terminal::Size) -> std::io::Result<()> =
    terminal::tokio::Terminal::resize;
const _: fn(&terminal::tokio::Terminal) -> std::io::Result<terminal::tokio::Attachment> =
    terminal::tokio::Terminal::attach;
fn call_terminal_tokio_terminal_wait(
    this: &terminal::tokio::Terminal,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    terminal::tokio::Terminal::wait(this)
}
fn call_terminal_tokio_terminal_wait_timeout(
    this: &terminal::tokio::Terminal,
    limit: Duration,
) -> impl Future<Output = std::io::Result<Option<Outcome>>> + Send {
    terminal::tokio::Terminal::wait_timeout(this, limit)
}
fn call_terminal_tokio_terminal_close(
    this: &terminal::tokio::Terminal,
    close: terminal::Close,
) -> impl Future<Output = std::io::Result<Outcome>> + Send {
    terminal::tokio::Terminal::close(this, close)
}
fn call_terminal_tokio_terminal_detach(
    this: terminal::tokio::Terminal,
) -> impl Future<Output = std::io::Result<(Process, terminal::tokio::Attachment)>> + Send {
    terminal::tokio::Terminal::detach(this)
}

fn call_terminal_tokio_close_all<'a>(
    terminals: impl IntoIterator<Item = &'a terminal::tokio::Terminal>,
    close: terminal::Close,
    deadline: Duration,
) -> impl Future<Output = Vec<Outcome>> {
    terminal::tokio::close_all(terminals, close, deadline)
}

fn terminal_tokio_attachment_traits()
where
    terminal::tokio::Attachment:
        Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + AsyncRead + AsyncWrite,
{
}
const _: fn(&terminal::tokio::Attachment, terminal::Size) -> std::io::Result<()> =
    terminal::tokio::Attachment::resize;

fn terminal_attachment_traits()
where
    terminal::Attachment:
        Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Read + Write,
{
}
const _: fn(&terminal::Attachment, terminal::Size) -> std::io::Result<()> =
    terminal::Attachment::resize;

fn terminal_terminal_traits()
where
    terminal::Terminal: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Read + Write,
    &'static terminal::Terminal: Read + Write,
{
}
const _: fn(&terminal::Terminal) -> Process = terminal::Terminal::root;
const _: fn(&terminal::Terminal) -> std::io::Result<Vec<Process>> = terminal::Terminal::members;
const _: fn(&terminal::Terminal, Signal) -> std::io::Result<()> = terminal::Terminal::signal;
const _: fn(&terminal::Terminal, terminal::Size) -> std::io::Result<()> =
    terminal::Terminal::resize;
const _: fn(&terminal::Terminal) -> std::io::Result<terminal::Attachment> =
    terminal::Terminal::attach;
const _: fn(&terminal::Terminal) -> std::io::Result<Outcome> = terminal::Terminal::wait;
const _: fn(&terminal::Terminal, Duration) -> std::io::Result<Option<Outcome>> =
    terminal::Terminal::wait_timeout;
const _: fn(&terminal::Terminal, terminal::Close) -> std::io::Result<Outcome> =
    terminal::Terminal::close;
const _: fn(terminal::Terminal) -> std::io::Result<(Process, terminal::Attachment)> =
    terminal::Terminal::detach;

fn call_terminal_close_all<'a>(
    terminals: impl IntoIterator<Item = &'a terminal::Terminal>,
    close: terminal::Close,
    deadline: Duration,
) -> Vec<Outcome> {
    terminal::close_all(terminals, close, deadline)
}

fn terminal_close_traits()
where
    terminal::Close:
        Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default,
{
}
const _: fn() -> terminal::Close = terminal::Close::graceful;
const _: fn() -> terminal::Close = terminal::Close::immediate;
const _: fn(terminal::Close, Duration) -> terminal::Close = terminal::Close::hang_up_wait;
const _: fn(terminal::Close, Duration) -> terminal::Close = terminal::Close::grace;
const _: fn(terminal::Close, Duration) -> terminal::Close = terminal::Close::confirm_within;

fn terminal_size_traits()
where
    terminal::Size: Send
        + Sync
        + Unpin
        + UnwindSafe
        + RefUnwindSafe
        + Clone
        + Copy
        + Debug
        + PartialEq
        + Eq
        + Hash
        + Default,
{
}
const _: fn(terminal::Size) -> u16 = |it| it.columns;
const _: fn(terminal::Size) -> u16 = |it| it.rows;
const fn call_terminal_size_new(columns: u16, rows: u16) -> terminal::Size {
    terminal::Size::new(columns, rows)
}
const _: fn(&mut Command, terminal::Size) -> std::io::Result<terminal::Terminal> =
    Command::spawn_terminal;
const _: fn(&mut Command, terminal::Size) -> std::io::Result<terminal::tokio::Terminal> =
    Command::spawn_terminal_async;
