//! Starts the root as it would have started unguarded.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, waitid};

use super::c_strings::{CStrings, environment_entry};
use super::launch::MARKER;
use super::session::new_session;
use super::signals::Inherited;
use super::streams::release_descriptors;
use super::{NativeKeeperIo, SignalForwarder, poll};
use crate::model::{Proof, RootSpec, SOCKET_VARIABLE, StartError};
use crate::os::native;
use crate::os::native::NativeTracker;
use crate::os::tracker_api::{ParentApi, TrackerApi};

/// A tracker's part in the start of the root.
pub trait PreparedTracker: ParentApi + Sized {
    /// Call it before the root is forked. `SIGCHLD` must be blocked.
    fn prepare(spec: &mut RootSpec) -> io::Result<Self>;

    /// A descriptor of ours that the root is to inherit.
    fn marker_fd(&self) -> Option<RawFd>;

    /// The root has been forked, and waits for this call before it runs any code.
    fn admit(&mut self, root: Pid, spec: &RootSpec) -> io::Result<()>;

    /// Readable when the tracker may have changes to report.
    fn wake_fd(&self) -> Arc<OwnedFd>;

    fn into_api(self) -> TrackerApi;
}

pub fn start_root(spec: RootSpec, side: &mut NativeKeeperIo) -> Result<TrackerApi, StartError> {
    #[cfg(all(target_os = "linux", debug_assertions))]
    if super::behaves_as_macos() {
        return start_under::<native::imitated_macos::ImitatedTracker>(spec, side);
    }
    start_under::<NativeTracker>(spec, side)
}

fn start_under<T: PreparedTracker>(
    mut spec: RootSpec,
    side: &mut NativeKeeperIo,
) -> Result<TrackerApi, StartError> {
    let mut tracker = T::prepare(&mut spec).map_err(StartError::Guard)?;
    if spec.require_guard && tracker.proof() == Proof::None {
        let losses: Vec<String> = tracker.lost().iter().map(ToString::to_string).collect();
        return Err(StartError::Guard(io::Error::other(losses.join("; "))));
    }
    if spec.scopes {
        // Without the socket, plugins do nothing, and the run as a whole is still checked.
        let address = side.listen().map(Into::into);
        spec.env.push((SOCKET_VARIABLE.into(), address));
    }
    spec.other_owners
        .iter()
        .for_each(|&owner| side.watch_owner(owner));
    if spec.is_owned_by_stdin {
        let watch = native::HangupWatch::of(rustix::stdio::stdin());
        side.stdin_owner = Some(watch.map_err(StartError::Guard)?);
    }
    let exec = Exec::new(&spec, side.inherited, side.is_command).map_err(StartError::Command)?;
    fork_root(exec, &spec, &mut tracker)?;

    side.wake_fd = Some(tracker.wake_fd());
    release_descriptors(side.is_command);
    if !side.is_command {
        // The host may want to unmount or remove the folder that it was in.
        let _ = rustix::process::chdir(c"/");
        // The library's owner is no subreaper, and could not find the orphans of a failed keeper.
        #[cfg(target_os = "linux")]
        native::kill_children_on_abort();
    }
    Ok(tracker.into_api())
}

/// Becomes the command, for want of a guard; so it returns only an error.
pub fn run_unguarded(spec: &RootSpec, forwarder: &SignalForwarder) -> io::Result<ExitStatus> {
    Err(io::Error::from_raw_os_error(
        Exec::new(spec, forwarder.inherited, true)?.run(),
    ))
}

fn fork_root(
    mut exec: Exec,
    spec: &RootSpec,
    tracker: &mut impl PreparedTracker,
) -> Result<(), StartError> {
    // One byte to the root lets it go on. Back comes an error number, or the end of file of its exec.
    let (mut gate, roots_gate) = native::socket_pair().map_err(StartError::Guard)?;
    // SAFETY: a constructor of the host may have started threads, whose locks stay taken in the
    // child. So the child makes only system calls, allocates nothing, and never returns.
    let root = unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::close(gate.as_raw_fd());
            if libc::read(roots_gate.as_raw_fd(), [0_u8].as_mut_ptr().cast(), 1) == 1 {
                if let Some(fd) = tracker.marker_fd() {
                    libc::fcntl(fd, libc::F_SETFD, 0);
                }
                let error = exec.run().to_ne_bytes();
                libc::write(roots_gate.as_raw_fd(), error.as_ptr().cast(), error.len());
            }
            libc::_exit(127)
        }
        Pid::from_raw(pid.max(0)).ok_or_else(|| StartError::Guard(io::Error::last_os_error()))?
    };
    drop(roots_gate);
    let started = release_root(&mut gate, root, spec, tracker);
    if started.is_err() {
        drop(gate);
        let _ = rustix::process::waitpid(Some(root), WaitOptions::empty());
    }
    started
}

fn release_root(
    gate: &mut UnixStream,
    root: Pid,
    spec: &RootSpec,
    tracker: &mut impl PreparedTracker,
) -> Result<(), StartError> {
    #[cfg(target_os = "linux")]
    native::prepare_for_setsid();
    // A SIGKILL to the caller's group must spare the keeper. Until this call it would not, but
    // until then the root has run nothing, and dies of the same signal.
    new_session().map_err(|error| StartError::Guard(error.into()))?;
    tracker.admit(root, spec).map_err(StartError::Guard)?;
    let mut error = [0; 4];
    // A root that was killed at the gate is reported like any other that has exited.
    if gate.write_all(&[1]).is_ok()
        && awaits_exec(gate, root)
        && gate.read_exact(&mut error).is_ok()
    {
        return Err(StartError::Command(io::Error::from_raw_os_error(
            i32::from_ne_bytes(error),
        )));
    }
    Ok(())
}

/// False if a Ctrl-Z has suspended the root before its exec. The keeper must then go on, so that
/// the owner is suspended too; if the exec fails later, the root exits with 127.
fn awaits_exec(gate: &UnixStream, root: Pid) -> bool {
    let suspended = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while matches!(
        poll(
            &mut [PollFd::new(gate, PollFlags::IN)],
            Some(Duration::from_millis(50))
        ),
        Ok(0)
    ) {
        if matches!(waitid(WaitId::Pid(root), suspended), Ok(Some(_))) {
            return false;
        }
    }
    true
}

/// A service manager sets these to the pid of the process that it starts. A server that finds
/// another pid there ignores the sockets that it was given, or sends its watchdog nothing.
const PID_VARIABLES: [&str; 3] = ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"];

/// The root's environment: ours, in its order, with the changes that `spec` asks for.
fn environment_for(spec: &RootSpec) -> Vec<(OsString, OsString)> {
    // `LISTEN_PIDFDID` names the same process as `LISTEN_PID`, and servers do without it.
    let is_inherited = |name: &OsString| {
        !spec.clear_env
            && name != MARKER
            && (spec.stands_in_for.is_none() || name != "LISTEN_PIDFDID")
    };
    let mut environment =
        Vec::from_iter(std::env::vars_os().filter(|(name, _)| is_inherited(name)));
    for (name, value) in &spec.env {
        environment.retain(|(other, _)| other != name);
        environment.extend(value.clone().map(|value| (name.clone(), value)));
    }
    environment
}

/// All that the forked root needs, prepared so that it need not allocate.
struct Exec {
    /// Each path to try, with the arguments that have `sh` run it, if a script may lack its `#!`.
    candidates: Vec<(CString, Option<CStrings>)>,
    argv: CStrings,
    envp: CStrings,
    /// The places in `envp` of the variables that are to hold the root's own pid, and their names.
    pid_variables: Vec<(usize, &'static str)>,
    cwd: Option<CString>,
    own_terminal: bool,
    inherited: Inherited,
}

impl Exec {
    fn new(spec: &RootSpec, inherited: Inherited, as_shells_do: bool) -> io::Result<Self> {
        let environment = environment_for(spec);
        let place_of = |wanted: &str| environment.iter().position(|(name, _)| name == wanted);
        let path = place_of("PATH").map(|place| &*environment[place].1);
        let pid_variables = PID_VARIABLES.into_iter().filter_map(|name| {
            let place = place_of(name)?;
            (*environment[place].1 == *spec.stands_in_for?.to_string()).then_some((place, name))
        });
        let candidate = |path: OsString| {
            let script = || {
                CStrings::new(
                    [OsStr::new("sh"), &path]
                        .into_iter()
                        .chain(spec.args.iter().map(AsRef::as_ref)),
                )
            };
            let script = as_shells_do.then(script).transpose()?;
            Ok((CString::new(path.into_vec())?, script))
        };
        Ok(Self {
            candidates: search(&spec.program, path)
                .into_iter()
                .map(candidate)
                .collect::<io::Result<_>>()?,
            argv: CStrings::new([&spec.program].into_iter().chain(&spec.args))?,
            pid_variables: pid_variables.collect(),
            envp: CStrings::new(environment.into_iter().map(environment_entry))?,
            cwd: spec
                .cwd
                .as_ref()
                .map(|cwd| CString::new(cwd.as_bytes()))
                .transpose()?,
            own_terminal: spec.own_terminal,
            inherited,
        })
    }

    /// Returns only with an error number.
    fn run(&mut self) -> i32 {
        let mut entries = [[0_u8; 32]; PID_VARIABLES.len()];
        for (entry, &(place, name)) in entries.iter_mut().zip(&self.pid_variables) {
            let _ = write!(&mut entry[..], "{name}={}", std::process::id());
            // SAFETY: the entry is longer than its text, so it ends in a zero, and the list is
            // used only until this function returns.
            unsafe { self.envp.replace(place, entry.as_ptr().cast()) };
        }
        if let Err(error) = self.set_up() {
            return error.raw_os_error();
        }
        self.inherited.restore();
        if self.own_terminal {
            super::session::reset_signals();
        }
        let exec = |path: *const c_char, argv: &CStrings| {
            // SAFETY: the path and both lists are terminated, and outlive the call.
            unsafe { libc::execve(path, argv.as_ptr(), self.envp.as_ptr()) };
            io::Error::last_os_error()
                .raw_os_error()
                .unwrap_or(libc::EINVAL)
        };
        let mut failure = libc::ENOENT;
        for (path, script) in &self.candidates {
            match (exec(path.as_ptr(), &self.argv), script) {
                (libc::ENOEXEC, Some(script)) => return exec(c"/bin/sh".as_ptr(), script),
                (libc::EACCES, _) => failure = libc::EACCES,
                (libc::ENOENT | libc::ENOTDIR, _) if self.candidates.len() > 1 => {}
                (error, _) => return error,
            }
        }
        failure
    }

    fn set_up(&self) -> rustix::io::Result<()> {
        if self.own_terminal {
            new_session()?;
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        self.cwd.as_deref().map_or(Ok(()), rustix::process::chdir)
    }
}

/// Where a program may be, as `execvp` has it.
fn search(program: &OsStr, path: Option<&OsStr>) -> Vec<OsString> {
    if program.is_empty() || program.as_bytes().contains(&b'/') {
        return vec![program.to_owned()];
    }
    let folders = std::env::split_paths(path.unwrap_or(OsStr::new("/bin:/usr/bin")));
    folders.map(|folder| folder.join(program).into()).collect()
}
