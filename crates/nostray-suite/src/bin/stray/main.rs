//! `stray DIR STEP...`: a process that misbehaves as its arguments say. `DIR` is a test directory,
//! and a file `F` is inside it.
//!
//! Steps run in order, and the process exits with 0 after the last. A step that starts a child
//! returns once that child has *started*: it has run its own steps up to the first that waits, or
//! to their end. Every process holds the directory's lock and adds itself to its member list. It
//! exits when the test is over, or when one wait has taken twice the test budget.
//!
//! | step | |
//! |---|---|
//! | `name=F` | write this process's identity to `F` |
//! | `tag=TEXT` | nothing: it only shows in the command line |
//! | `mark=F`, `ready` | create `F`, or the file `ready` |
//! | `await=F`, `hang` | wait for `F`, or for ever |
//! | `await-term`, `deaf` | wait for the polite signal, or ignore it |
//! | `outlive=F` | wait until the process named in `F` has exited and its parent has noticed |
//! | `pause=DURATION` | dawdle |
//! | `exit=N`, `abort` | end |
//! | `spawn [ STEPS ]`, `detach [ STEPS ]` | start a child; a detached one has its own session or console and no output |
//! | `run [ STEPS ]`, `zombie` | start a child and reap it, or let it exit unreaped |
//! | `reap=F` | wait for the last child spawned, and write its exit code to `F` |
//! | `call [ PROGRAM ARGS ]` | run any program to its end, and exit with its code if that is not 0 |
//! | `thread [ STEPS ]` | run steps on another thread |
//! | `shape=NAME`, `deep=N`, `wide=N` | leave a tree from `shapes.rs`, a chain, or a row |
//! | `set=NAME=VALUE`, `unset=NAME` | change the environment of later children |
//! | `cd=F`, `ballast=MIB`, `listen=F` | change directory; fill memory; listen on a port and write it to `F` |
//! | `serve=ADDRESS` | serve HTTP: `/health` marks `asked`, and gets 503 until the file `healthy` exists; any other path gets 404 |
//! | `say=TEXT`, `complain=TEXT` | print a line on stdout, or on stderr |
//! | `print-args [ WORDS ]`, `print-env=NAME`, `print-cwd` | print on stdout; each word ends in a NUL |
//! | `copy`, `flood=N` | copy stdin to stdout; write `N` bytes to stdout and to stderr |
//! | `read-line=F`, `read-all=F` | write a line of stdin, or all of it, to `F` |
//!
//! `host.rs` adds steps that own a tree through the library, and `sys/` those of one system.

mod fixture;
mod host;
mod http;
mod shapes;
mod steps;
mod streams;
mod syntax;
mod sys;

use std::ffi::OsString;

use fixture::Fixture;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    match &arguments[..] {
        [_, dir, steps @ ..] => Fixture::join(dir.into())
            .unwrap_or_else(|error| fail(&*error))
            .perform_and_exit(steps),
        [name] if name == shapes::DISGUISE => std::thread::sleep(fixture::lifetime()),
        // With no arguments it is a portable `true`.
        _ => {}
    }
}

fn fail(error: &dyn std::error::Error) -> ! {
    eprintln!("stray: {error}");
    std::process::exit(99)
}
