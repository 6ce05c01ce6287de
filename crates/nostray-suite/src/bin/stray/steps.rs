//! The steps that every system has, but for those on streams.

use std::ffi::OsString;
use std::net::TcpListener;
use std::process::{self, Command};
use std::{fs, mem, thread};

use nostray_suite::Witness;
use nostray_suite::roll::READY;

use crate::actor::Actor;
use crate::syntax::{Step, words};
use crate::{Result, host, shapes, streams, sys};

/// Each group of steps says whether the verb was one of its own.
type Group = fn(&mut Actor, &Step) -> Result<bool>;

pub fn perform(actor: &mut Actor, step: &Step) -> Result {
    for group in [
        state,
        waits,
        children,
        streams::perform,
        host::perform,
        sys::perform,
    ] as [Group; 6]
    {
        if group(actor, step)? {
            return Ok(());
        }
    }
    Err("no such step on this system".into())
}

fn state(actor: &mut Actor, Step { verb, value, .. }: &Step) -> Result<bool> {
    match verb.as_str() {
        "cue" => actor.cue = Some(value.clone()),
        "tag" => {}
        "name" => actor.note(value, actor.identity().to_string())?,
        "mark" => actor.note(value, "")?,
        "ready" => actor.note(READY, "")?,
        "deaf" => sys::ignore_polite_signals(),
        "set" => {
            let (name, value) = value.split_once('=').ok_or("expected NAME=VALUE")?;
            actor
                .environment
                .push((name.to_owned(), Some(value.to_owned())));
        }
        "unset" => actor.environment.push((value.clone(), None)),
        "cd" => {
            fs::create_dir_all(actor.dir.join(value))?;
            std::env::set_current_dir(actor.dir.join(value))?;
        }
        "ballast" => mem::forget(std::hint::black_box(vec![
            1_u8;
            value.parse::<usize>()? << 20
        ])),
        "listen" => {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            actor.note(value, listener.local_addr()?.port().to_string())?;
            mem::forget(listener);
        }
        "exit" => {
            actor.stand()?;
            process::exit(value.parse()?);
        }
        "abort" => {
            actor.stand()?;
            sys::abort_quietly();
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn waits(actor: &mut Actor, Step { verb, value, .. }: &Step) -> Result<bool> {
    let file = actor.dir.join(value);
    match verb.as_str() {
        "hang" => actor.rest_until(|| false)?,
        "await" => actor.rest_until(|| file.exists())?,
        "await-term" => actor.rest_until(sys::catch_polite_signal())?,
        "outlive" => {
            let other =
                Witness::parse(&fs::read_to_string(file)?).ok_or("the file names no process")?;
            actor.rest_until(sys::exit_was_noticed(other))?;
        }
        "pause" => thread::sleep(nostray::parse_duration(value)?),
        _ => return Ok(false),
    }
    Ok(true)
}

fn children(actor: &mut Actor, Step { verb, value, block }: &Step) -> Result<bool> {
    match verb.as_str() {
        "spawn" => keep(actor, block, as_is)?,
        "detach" => keep(actor, block, sys::detached)?,
        "run" => drop(actor.spawn(block, as_is)?.wait()?),
        "zombie" => {
            let child = actor.spawn(block, as_is)?;
            let witness = Witness::of(child.id());
            actor.wait_until(|| !witness.is_running());
            actor.children.push(child);
        }
        "reap" => {
            actor.stand()?;
            let status = actor.children.pop().ok_or("no child was spawned")?.wait()?;
            actor.note(
                value,
                status
                    .code()
                    .map_or("none".to_owned(), |code| code.to_string()),
            )?;
        }
        "call" => {
            let (program, arguments) = block.split_first().ok_or("expected a program")?;
            let status = actor.command(program).args(arguments).status()?;
            if !status.success() {
                process::exit(status.code().unwrap_or(97));
            }
        }
        "thread" => thread::scope(|scope| scope.spawn(|| actor.perform(block)).join())
            .map_err(|_| "it panicked")??,
        "shape" => actor.perform(&words(shapes::steps(value).ok_or("no such shape")?))?,
        "deep" => {
            if let Some(below) = value.parse::<u32>()?.checked_sub(1) {
                keep(
                    actor,
                    &words(&format!("deaf deep={below} hang")),
                    sys::detached,
                )?;
            }
        }
        "wide" => (0..value.parse::<u32>()?)
            .try_for_each(|_| keep(actor, &words("hang"), sys::detached))?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn keep(
    actor: &mut Actor,
    steps: &[OsString],
    prepare: fn(&mut Command) -> &mut Command,
) -> Result {
    let child = actor.spawn(steps, prepare)?;
    actor.children.push(child);
    Ok(())
}

fn as_is(command: &mut Command) -> &mut Command {
    command
}
