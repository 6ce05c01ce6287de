//! Starts a keeper: by running an executable that holds the start-up hook, or by a fork.

use std::ffi::{CString, OsStr, OsString};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{io, mem, ptr};

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::Pid;

use super::c_strings::{CStrings, environment_entry};
use super::signals::{Inherited, SignalSet, set_ignored};
use super::streams::open_null;
use super::{KeeperConnection, NativeKeeperIo, SignalForwarder, signal_forwarder};
use crate::model::{Identity, KEEPER_NAME};
use crate::os::{SingleThreaded, StreamSource, native};

/// Turns a process into a keeper. It has the version, so that two copies of this crate in one
/// program, or an installed binary of another version, never answer each other.
pub const MARKER: &str = concat!("NOSTRAY_KEEPER_", env!("CARGO_PKG_VERSION"));

/// Names the program that is to be the keeper, in the place of the host's own executable.
const BINARY_VARIABLE: &str = "NOSTRAY_KEEPER";

/// Defines `static $name: KeeperEntry`, and has `$serve` run before `main` in a launched keeper.
macro_rules! keeper_entry {
    ($visibility:vis $name:ident = $serve:path) => {
        #[allow(unsafe_code)]
        $visibility static $name: $crate::os::KeeperEntry = {
            extern "C" fn hook() {
                $crate::os::KeeperEntry::on_start($serve);
            }
            // The number puts it before the constructors of other crates.
            #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.00100"))]
            #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
            #[used]
            static HOOK: extern "C" fn() = hook;
            // Nothing may point at `HOOK`: from macOS 12 on, the linker removes its section. This
            // twin is in the same object file, so a program that uses it gets both.
            static TWIN: extern "C" fn() = hook;
            $crate::os::KeeperEntry(&TWIN)
        };
    };
}
pub(crate) use keeper_entry;

pub struct KeeperEntry(pub &'static extern "C" fn());

impl KeeperEntry {
    /// Runs before `main` in every program that links this crate, and returns unless it is a keeper.
    pub fn on_start(serve: fn(NativeKeeperIo)) {
        let Some(marker) = std::env::var_os(MARKER) else {
            return signal_forwarder::remember_start();
        };
        run_keeper(|| {
            if native::has_raised_privileges() {
                return None;
            }
            native::prepare_launched_keeper();
            serve(inherit_io(marker.to_str()?)?);
            Some(())
        })
    }

    /// The host's own executable where that holds the hook; else why not.
    fn own_executable(&self) -> io::Result<PathBuf> {
        static FOUND: OnceLock<PathBuf> = OnceLock::new();
        // Only Linux has a path that still runs the same file after that has been replaced.
        if let Some(path) = FOUND.get().filter(|_| cfg!(target_os = "linux")) {
            return Ok(path.clone());
        }
        // Reading the hook through its static keeps a linker from dropping it.
        let path = native::own_executable(*std::hint::black_box(self.0) as usize)?;
        FOUND.get_or_init(|| path.clone());
        Ok(path)
    }
}

/// Whether this process was started to be a keeper. Another constructor may need to know, since
/// macOS runs them in the order of linking, which can put the start-up hook last.
pub fn is_launched_keeper() -> bool {
    std::env::var_os(MARKER).is_some()
}

/// Never returns, nor runs exit handlers: the rest of this process's code is not the keeper's.
fn run_keeper(keep: impl FnOnce() -> Option<()>) -> ! {
    let succeeded = matches!(catch_unwind(AssertUnwindSafe(keep)), Ok(Some(())));
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(if succeeded { 0 } else { 125 }) }
}

fn inherit_io(marker: &str) -> Option<NativeKeeperIo> {
    let numbers: Vec<u64> = marker
        .split(',')
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    let [launcher, socket, mask] = numbers[..] else {
        return None;
    };
    let adopt = |fd: u64| {
        // SAFETY: the launcher put this descriptor here for us, and no other code knows of it.
        let socket = unsafe { UnixStream::from_raw_fd(fd.try_into().ok()?) };
        // A marker from anywhere else fails here.
        let is_ours =
            rustix::net::sockopt::socket_type(&socket).and(fcntl_setfd(&socket, FdFlags::CLOEXEC));
        let socket = mem::ManuallyDrop::new(socket);
        is_ours.ok().map(|()| mem::ManuallyDrop::into_inner(socket))
    };
    let inherited = Inherited {
        mask: SignalSet::from_bits(mask),
        ignores_sigpipe: false,
        ignores_sigchld: set_ignored(libc::SIGCHLD, false),
        closed: [false; 3],
    };
    Some(NativeKeeperIo::new(
        launcher.try_into().ok()?,
        adopt(socket)?,
        inherited,
    ))
}

/// Starts a keeper for the library. Its standard streams are `streams`, which the root inherits.
pub fn launch_keeper(
    entry: &KeeperEntry,
    streams: [StreamSource; 3],
) -> io::Result<KeeperConnection> {
    // A keeper obeys its environment, and so does the search for one. Here that is the caller's.
    if native::has_raised_privileges() {
        let message = "cannot start a keeper: this program runs with raised privileges";
        return Err(io::Error::new(io::ErrorKind::Unsupported, message));
    }
    let (socket, keepers_socket) = native::socket_pair()?;
    let mut spawn = Spawn::new()?;
    let socket_fd = spawn.pass(keepers_socket.into(), None)?;
    for (fd, source) in (0..).zip(streams) {
        match source {
            StreamSource::Inherit => continue,
            StreamSource::Null => spawn.pass(open_null()?, Some(fd))?,
            StreamSource::Channel(channel) => spawn.pass(channel, Some(fd))?,
        };
    }
    let mask = SignalSet::blocked().to_bits();
    let marker = format!("{},{socket_fd},{mask}", std::process::id());
    let run_binary = |binary: &OsStr, reason: &dyn std::fmt::Display| {
        spawn.run(binary, &marker).map_err(|error| {
            let message = format!(
                "cannot start a keeper: {reason}, and the nostray binary `{}` cannot be run \
                 ({error}); put it on PATH or name it in {BINARY_VARIABLE}",
                binary.display()
            );
            io::Error::new(io::ErrorKind::Unsupported, message)
        })
    };
    // The variable comes first, because a host cannot always tell that it would fail as a keeper.
    let keeper = match named_binary() {
        Some(binary) => run_binary(&binary, &format_args!("{BINARY_VARIABLE} is set"))?,
        None => match entry.own_executable() {
            Ok(host) => spawn.run(host.as_os_str(), &marker)?,
            Err(reason) => run_binary(OsStr::new("nostray"), &reason)?,
        },
    };
    Ok(KeeperConnection { keeper, socket })
}

fn named_binary() -> Option<OsString> {
    let named = std::env::var_os(BINARY_VARIABLE)?;
    match named.to_str().map(str::trim) {
        Some("") => None,
        Some(trimmed) => Some(trimmed.into()),
        None => Some(named),
    }
}

/// The command needs no second process here, since its keeper outlives it.
pub fn run_in_keeper_process() -> Option<std::process::ExitStatus> {
    None
}

/// The process that the user started, if that has left the run to this one. Here none ever does.
pub fn principal() -> Option<Identity> {
    None
}

/// Forks the `nostray` command, and runs `keep` in the child.
pub fn split_keeper(
    _: SingleThreaded,
    forwarder: &SignalForwarder,
    keep: impl FnOnce(NativeKeeperIo) + Send + 'static,
) -> io::Result<KeeperConnection> {
    let (socket, keepers_socket) = native::socket_pair()?;
    let launcher = std::process::id();
    // SAFETY: with one thread, no lock is held by a thread that the child lacks.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => run_keeper(|| {
            drop(socket);
            // SAFETY: the child of a fork has one thread, and `keep` has all that it needs.
            unsafe { super::title::set_title(KEEPER_NAME) };
            #[cfg(target_os = "linux")]
            native::name_keeper();
            let mut io = NativeKeeperIo::new(launcher, keepers_socket, forwarder.inherited);
            io.is_command = true;
            keep(io);
            Some(())
        }),
        pid => {
            let keeper = Pid::from_raw(pid).ok_or(io::ErrorKind::Other)?;
            Ok(KeeperConnection { keeper, socket })
        }
    }
}

/// `posix_spawn`, which unlike a fork neither copies nor pins the host's memory. The standard
/// library cannot pass further descriptors through it.
struct Spawn {
    actions: Box<libc::posix_spawn_file_actions_t>,
    /// Open until the spawn is over.
    held: Vec<OwnedFd>,
}

fn checked(result: i32) -> io::Result<()> {
    if result == 0 {
        Ok(())
    } else {
        Err(io::Error::from_raw_os_error(result))
    }
}

impl Spawn {
    fn new() -> io::Result<Self> {
        // SAFETY: all zeroes is a valid place for `init` to fill.
        let mut actions = Box::new(unsafe { mem::zeroed() });
        // SAFETY: as above; the box keeps it from moving afterwards.
        checked(unsafe { libc::posix_spawn_file_actions_init(&mut *actions) })?;
        Ok(Self {
            actions,
            held: Vec::new(),
        })
    }

    /// Has the child inherit `fd` as `target`, or under a free number. Here it stays close-on-exec,
    /// so a child that another thread starts meanwhile does not get it.
    fn pass(&mut self, fd: OwnedFd, target: Option<i32>) -> io::Result<i32> {
        let source = if fd.as_raw_fd() > 2 {
            fd
        } else {
            fcntl_dupfd_cloexec(&fd, 3)?
        };
        let target = match target {
            Some(target) => target,
            None => {
                let reserved = fcntl_dupfd_cloexec(&source, 3)?;
                let number = reserved.as_raw_fd();
                self.held.push(reserved);
                number
            }
        };
        // SAFETY: the actions are initialised.
        checked(unsafe {
            libc::posix_spawn_file_actions_adddup2(&mut *self.actions, source.as_raw_fd(), target)
        })?;
        self.held.push(source);
        Ok(target)
    }

    fn run(&self, program: &OsStr, marker: &str) -> io::Result<Pid> {
        let program = CString::new(program.as_bytes())?;
        // A binary of another version lacks the hook, and refuses this argument.
        let argv = CStrings::new([
            KEEPER_NAME,
            concat!("--keeper-for-", env!("CARGO_PKG_VERSION")),
        ])?;
        let variables = [(MARKER.into(), marker.into())]
            .into_iter()
            .chain(std::env::vars_os());
        let envp = CStrings::new(variables.map(environment_entry))?;
        let mut pid = 0;
        // SAFETY: the attributes are initialised before use and destroyed after it, and every
        // string and list outlives the call.
        checked(unsafe {
            let mut attributes = mem::zeroed();
            checked(libc::posix_spawnattr_init(&mut attributes))?;
            // Blocked from the first instruction, so that a Ctrl-C cannot take the keeper.
            libc::posix_spawnattr_setsigmask(&mut attributes, SignalSet::all().raw());
            libc::posix_spawnattr_setflags(&mut attributes, libc::POSIX_SPAWN_SETSIGMASK as _);
            let (argv, envp) = (argv.as_ptr().cast(), envp.as_ptr().cast());
            let result = libc::posix_spawnp(
                &mut pid,
                program.as_ptr(),
                &*self.actions,
                &attributes,
                argv,
                envp,
            );
            libc::posix_spawnattr_destroy(ptr::from_mut(&mut attributes));
            result
        })?;
        Pid::from_raw(pid).ok_or_else(|| io::ErrorKind::Other.into())
    }
}

impl Drop for Spawn {
    fn drop(&mut self) {
        // SAFETY: `new` initialised the actions, and nothing uses them after this.
        unsafe { libc::posix_spawn_file_actions_destroy(&mut *self.actions) };
    }
}
