//! One server of `run --with`: a tree of its own, and the end of its output.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use nostray::{Command, Stdio, Stop, Tree};
use nostray_engine::model::SOCKET_VARIABLE;
use nostray_engine::os::lock;

use super::super::ready::show_tail;
use super::{PLAN_VARIABLE, Plan, ServerSpec};
use crate::guards::Log;
use crate::os::HAS_POSIX_SHELLS;
use crate::output::console::cut;
use crate::output::mask::masked_text;
use crate::status::Failure;

const KEPT_BYTES: usize = 64 << 10;

pub struct Server {
    pub title: String,
    pub tree: Tree,
    stop: Stop,
    output: Arc<Mutex<VecDeque<u8>>>,
    /// It is disconnected when the output has ended.
    reading: mpsc::Receiver<()>,
}

impl Server {
    pub fn start(spec: &ServerSpec, plan: &Plan) -> Result<Self, Failure> {
        let title = format!("the server '{}'", cut(&masked_text(&spec.command), 60));
        let failed = |error| Failure::new(format!("cannot start {title}: {error}"));
        for check in &spec.checks {
            check.require_free_port().map_err(failed)?;
        }
        let (reader, writer) = io::pipe()?;
        let mut tree = shell(&spec.command)
            .env_remove(PLAN_VARIABLE)
            .env_remove(SOCKET_VARIABLE)
            // Some servers exit at the end of their input, so it stays open.
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .settle(Duration::ZERO)
            .grace(plan.grace)
            .confirm_within(plan.confirm_within)
            .spawn()
            .map_err(failed)?;
        // From this call on, the shell's exit ends the tree.
        tree.try_wait()?;
        let (output, (done, reading)) = (Arc::default(), mpsc::channel());
        let kept = Arc::clone(&output);
        std::thread::Builder::new().spawn(move || {
            keep_end(reader, &kept);
            drop(done);
        })?;
        let stop = Stop::default().end_of_input(None).grace(plan.grace);
        Ok(Self {
            title,
            tree,
            stop: stop.confirm_within(plan.confirm_within),
            output,
            reading,
        })
    }

    pub fn ports(&self) -> BTreeSet<u16> {
        let members = self.tree.members().unwrap_or_default().into_iter();
        let described = members.filter_map(|member| member.describe().ok());
        described.flat_map(|about| about.ports).collect()
    }

    /// What survives this is still under the run's guard, which then reports it.
    pub fn stop(&mut self) {
        let _ = self.tree.stop(self.stop.clone());
    }

    pub fn stop_and_show_output(&mut self) {
        self.stop();
        let _ = self.reading.recv_timeout(Log::LAST_WRITES);
        show_tail(std::mem::take(&mut *lock(&self.output)));
    }

    /// For a server whose shell has exited.
    pub fn ended_early(&mut self) -> Failure {
        let status = self.tree.wait().ok().and_then(|outcome| outcome.status);
        let status = status.map(|it| format!(" ({it})")).unwrap_or_default();
        self.stop_and_show_output();
        Failure::new(format!("{} ended early{status}", self.title))
    }
}

fn shell(line: &str) -> Command {
    let mut command = Command::new(if HAS_POSIX_SHELLS {
        "/bin/sh"
    } else {
        "cmd.exe"
    });
    match HAS_POSIX_SHELLS {
        true => command.args(["-c", line]),
        // cmd.exe does not undo the quoting that an argument gets, but it expands a variable as it is.
        false => (command.args(["/d", "/c", "%NOSTRAY_SERVER%"])).env("NOSTRAY_SERVER", line),
    };
    command
}

fn keep_end(mut output: impl Read, kept: &Mutex<VecDeque<u8>>) {
    let mut chunk = vec![0; KEPT_BYTES];
    loop {
        let length = match output.read(&mut chunk) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(length) => length,
        };
        let mut kept = lock(kept);
        kept.extend(&chunk[..length]);
        let surplus = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..surplus);
    }
}
