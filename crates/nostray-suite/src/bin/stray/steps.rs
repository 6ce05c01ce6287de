//! The steps that every system has, except those on streams.

use std::ffi::OsString;
use std::net::TcpListener;
use std::process::{self, Command};
use std::{fs, mem, thread};

use nostray_suite::ProcessId;
use nostray_suite::liveness::READY;

use crate::fixture::Fixture;
use crate::syntax::{Step, words};
use crate::{Result, host, shapes, streams, sys};

/// Each group of steps says whether the verb was one of its own.
type Group = fn(&mut Fixture, &Step) -> Result<bool>;

pub fn perform(fixture: &mut Fixture, step: &Step) -> Result {
    for group in [
        state,
        waits,
        children,
        streams::perform,
        host::perform,
        sys::perform,
    ] as [Group; 6]
    {
        if group(fixture, step)? {
            return Ok(());
        }
    }
    Err("no such step on this system".into())
}

fn state(fixture: &mut Fixture, Step { verb, value, .. }: &Step) -> Result<bool> {
    match verb.as_str() {
        "cue" => fixture.cue = Some(value.clone()),
        "tag" => {}
        "name" => fixture.note(value, fixture.identity().to_string())?,
        "mark" => fixture.note(value, "")?,
        "ready" => fixture.note(READY, "")?,
        "deaf" => sys::ignore_polite_signals(),
        "set" => {
            let (name, value) = value.split_once('=').ok_or("expected NAME=VALUE")?;
            fixture
                .environment
                .push((name.to_owned(), Some(value.to_owned())));
        }
        "unset" => fixture.environment.push((value.clone(), None)),
        "cd" => {
            fs::create_dir_all(fixture.dir.join(value))?;
            std::env::set_current_dir(fixture.dir.join(value))?;
        }
        "ballast" => mem::forget(std::hint::black_box(vec![
            1_u8;
            value.parse::<usize>()? << 20
        ])),
        "listen" => {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            fixture.note(value, listener.local_addr()?.port().to_string())?;
            mem::forget(listener);
        }
        "serve" => crate::http::serve(value, fixture.dir.clone())?,
        "exit" => {
            fixture.announce_started()?;
            process::exit(value.parse()?);
        }
        "abort" => {
            fixture.announce_started()?;
            sys::abort_quietly();
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn waits(fixture: &mut Fixture, Step { verb, value, .. }: &Step) -> Result<bool> {
    let file = fixture.dir.join(value);
    match verb.as_str() {
        "hang" => fixture.rest_until(|| false)?,
        "await" => fixture.rest_until(|| file.exists())?,
        "await-term" => fixture.rest_until(sys::catch_polite_signal())?,
        "outlive" => {
            let other =
                ProcessId::parse(&fs::read_to_string(file)?).ok_or("the file names no process")?;
            fixture.rest_until(sys::exit_was_noticed(other))?;
        }
        "pause" => thread::sleep(nostray::parse_duration(value)?),
        _ => return Ok(false),
    }
    Ok(true)
}

fn children(fixture: &mut Fixture, Step { verb, value, block }: &Step) -> Result<bool> {
    match verb.as_str() {
        "spawn" => keep(fixture, block, as_is)?,
        "detach" => keep(fixture, block, sys::detached)?,
        "run" => drop(fixture.spawn(block, as_is)?.wait()?),
        "zombie" => {
            let child = fixture.spawn(block, as_is)?;
            let process_id = ProcessId::of(child.id());
            fixture.wait_until(|| !process_id.is_running());
            fixture.children.push(child);
        }
        "reap" => {
            fixture.announce_started()?;
            let status = fixture
                .children
                .pop()
                .ok_or("no child was spawned")?
                .wait()?;
            fixture.note(
                value,
                status
                    .code()
                    .map_or("none".to_owned(), |code| code.to_string()),
            )?;
        }
        "call" => {
            let (program, arguments) = block.split_first().ok_or("expected a program")?;
            let status = fixture.command(program).args(arguments).status()?;
            if !status.success() {
                process::exit(status.code().unwrap_or(97));
            }
        }
        "thread" => thread::scope(|scope| scope.spawn(|| fixture.perform(block)).join())
            .map_err(|_| "it panicked")??,
        "shape" => fixture.perform(&words(shapes::steps(value).ok_or("no such shape")?))?,
        "deep" => {
            if let Some(below) = value.parse::<u32>()?.checked_sub(1) {
                keep(
                    fixture,
                    &words(&format!("deaf deep={below} hang")),
                    sys::detached,
                )?;
            }
        }
        "wide" => (0..value.parse::<u32>()?)
            .try_for_each(|_| keep(fixture, &words("hang"), sys::detached))?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn keep(
    fixture: &mut Fixture,
    steps: &[OsString],
    prepare: fn(&mut Command) -> &mut Command,
) -> Result {
    let child = fixture.spawn(steps, prepare)?;
    fixture.children.push(child);
    Ok(())
}

fn as_is(command: &mut Command) -> &mut Command {
    command
}
