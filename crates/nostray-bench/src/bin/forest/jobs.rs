//! The commands of `forest`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::process::{self, Command};

use crate::sys;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [shape @ ("wide" | "deep"), count] => leave(shape, count.parse()?).map(drop),
        ["link", below] => link(below.parse()?),
        ["floor", shape, count] => floor(shape, count.parse()?, None),
        ["informed-floor", shape, count] => floor(shape, count.parse()?, Some(read_to_find)),
        ["naming-floor", shape, count] => floor(shape, count.parse()?, Some(read_to_name)),
        ["crowd", count] => {
            plant("wide", count.parse()?)?;
            println!("standing");
            sys::reap_all();
            Ok(())
        }
        ["orphans", count] => orphans(count.parse()?),
        ["time", runs, program, ref arguments @ ..] => {
            time(runs.parse()?, Command::new(program).args(arguments))
        }
        _ => Err("usage: see the top of forest/main.rs".into()),
    }
}

/// Returns the members' pids, four bytes each, once all of them stand.
fn plant(shape: &str, count: usize) -> Result<Vec<u8>> {
    let (mut reader, writer) = io::pipe()?;
    let mut pids = vec![0; 4 * count];
    if shape == "wide" {
        // In batches whose answers fit in the pipe.
        for batch in pids.chunks_mut(4096) {
            for _ in 0..batch.len() / 4 {
                if sys::fork()? {
                    stand(&writer);
                }
            }
            reader.read_exact(batch)?;
        }
    } else {
        start_link(count)?.stderr(writer).spawn()?;
        reader.read_exact(&mut pids)?;
    }
    Ok(pids)
}

/// Each link is a new program: along a chain of plain forks, the kernel's memory grows with the square of its length.
fn start_link(count: usize) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([
        "link",
        &count
            .checked_sub(1)
            .ok_or("a chain needs a link")?
            .to_string(),
    ]);
    Ok(command)
}

fn link(below: usize) -> Result {
    if below > 0 {
        start_link(below)?.spawn()?;
    }
    stand(io::stderr())
}

fn stand(mut roll: impl Write) -> ! {
    sys::leave_session();
    if roll.write_all(&process::id().to_ne_bytes()).is_ok() {
        let _ = io::stdin().read(&mut [0]);
    }
    process::exit(0)
}

fn leave(shape: &str, count: usize) -> Result<Vec<u8>> {
    let pids = plant(shape, count)?;
    println!("left {}", sys::now());
    Ok(pids)
}

/// The least that any guard must do: adopt the root's orphans, signal each, and reap each.
fn floor(shape: &str, count: usize, read_first: Option<fn(u32) -> io::Result<()>>) -> Result {
    sys::become_subreaper()?;
    let (mut reader, mut writer) = io::pipe()?;
    if sys::fork()? {
        writer.write_all(&leave(shape, count)?)?;
        process::exit(0);
    }
    let mut pids = vec![0; 4 * count];
    drop(writer);
    reader.read_exact(&mut pids)?;
    sys::reap_one();
    if let Some(read) = read_first {
        let read_up = |pids: &[[u8; 4]]| {
            pids.iter()
                .try_for_each(|&pid| read(u32::from_ne_bytes(pid)))
        };
        let (first, second) = pids.as_chunks().0.split_at(count / 2);
        std::thread::scope(|scope| {
            let helper = scope.spawn(|| read_up(second));
            read_up(first).and(helper.join().expect("reading does not panic"))
        })?;
    }
    // Nothing reaps a member before this loop ends, so no pid can have been recycled.
    for pid in pids.as_chunks().0 {
        sys::kill(u32::from_ne_bytes(*pid))?;
    }
    sys::reap_all();
    Ok(())
}

/// The least that a guard must read to find each member, and to know a daemon that it should spare.
fn read_to_find(pid: u32) -> io::Result<()> {
    read_once(pid, &format!("task/{pid}/children"))?;
    read_once(pid, "cmdline")
}

/// And to report its parent, age, test, directory, ports and pipes.
fn read_to_name(pid: u32) -> io::Result<()> {
    read_to_find(pid)?;
    read_once(pid, "stat")?;
    read_once(pid, "environ")?;
    fs::read_link(format!("/proc/{pid}/cwd"))?;
    fs::read_dir(format!("/proc/{pid}/fd"))?
        .try_for_each(|entry| fs::read_link(entry?.path()).map(drop))
}

fn read_once(pid: u32, file: &str) -> io::Result<()> {
    File::open(format!("/proc/{pid}/{file}"))?
        .read(&mut [0; 4096])
        .map(drop)
}

fn orphans(count: usize) -> Result {
    for _ in 0..count {
        if sys::fork()? {
            sys::fork()?;
            process::exit(0);
        }
        sys::reap_one();
    }
    Ok(())
}

fn time(runs: u32, command: &mut Command) -> Result {
    let mut ended = 0;
    for _ in 0..runs {
        let began = sys::now();
        let status = command.status()?;
        ended = sys::now();
        if !status.success() {
            return Err(format!("{command:?}: {status}").into());
        }
        println!("took {}", ended - began);
    }
    println!("ended {ended}\npeak {}", sys::peak_of_children());
    Ok(())
}
