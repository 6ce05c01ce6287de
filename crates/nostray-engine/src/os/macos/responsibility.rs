//! The option of knowing members by the process that macOS holds responsible for them.
//!
//! Descendants inherit it through any fork, exec and `setsid`. A process becomes responsible only
//! at an exec, so the library's keeper, or the `nostray` command, runs itself again in place.

use std::ffi::{CString, OsString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::{env, mem, ptr};

use super::libproc::{about, optional_function};
use super::records::UniqueIds;
use crate::os::unix::{CStrings, SignalSet, environment_entry};

const OPTION_VARIABLE: &str = "NOSTRAY_RESPONSIBILITY";

/// Holds the pid of a process that has run itself again, so that it does so only once.
pub const ATTEMPT_VARIABLE: &str = "NOSTRAY_DISCLAIMED_BY";

/// Both are private: `responsibility_spawnattrs_setdisclaim` and
/// `responsibility_get_uniqueid_responsible_for_pid`.
type Disclaim = unsafe extern "C" fn(*mut libc::posix_spawnattr_t, i32) -> i32;
type ResponsibleSerial = unsafe extern "C" fn(libc::pid_t) -> u64;

/// The call, and our serial, once the call has named us responsible for ourselves. The command's
/// keeper inherits it with the fork.
static TAKEN: OnceLock<(ResponsibleSerial, u64)> = OnceLock::new();

fn is_wanted() -> bool {
    env::var(OPTION_VARIABLE).is_ok_and(|value| !matches!(value.trim(), "" | "0"))
}

pub fn has_failed() -> bool {
    is_wanted() && TAKEN.get().is_none()
}

pub fn is_ours(pid: u32) -> bool {
    // SAFETY: the call takes any pid.
    TAKEN
        .get()
        .is_some_and(|&(ask, ours)| unsafe { ask(pid as i32) } == ours)
}

/// Where the option is set, the first call starts this program again, and the second returns.
///
/// The arguments say what Rust's runtime has changed since the start, and must be undone.
pub fn take_responsibility(restore_sigpipe: bool, close: [bool; 3]) {
    if !is_wanted() {
        return;
    }
    let this = std::process::id();
    if env::var_os(ATTEMPT_VARIABLE).is_some_and(|pid| *pid == *this.to_string()) {
        if let Some(tested) = self_test(this) {
            let _ = TAKEN.set(tested);
        }
    } else {
        // If it fails, the tree is tracked without the option, and the outcome says so.
        run_again(this, restore_sigpipe, close);
    }
}

fn self_test(this: u32) -> Option<(ResponsibleSerial, u64)> {
    let address = optional_function(c"responsibility_get_uniqueid_responsible_for_pid")?;
    // SAFETY: the function takes a pid and returns a unique id.
    let ask = unsafe { mem::transmute::<*mut c_void, ResponsibleSerial>(address.as_ptr()) };
    let ours = about::<UniqueIds>(this).ok()?.serial;
    // SAFETY: the call takes any pid.
    let (for_us, for_launchd) = unsafe { (ask(this as i32), ask(1)) };
    (for_us == ours && for_launchd != ours).then_some((ask, ours))
}

/// Returns only if it could not.
fn run_again(this: u32, restore_sigpipe: bool, close: [bool; 3]) -> Option<()> {
    let address = optional_function(c"responsibility_spawnattrs_setdisclaim")?;
    // SAFETY: the function takes spawn attributes and a flag, and returns an error number.
    let disclaim = unsafe { mem::transmute::<*mut c_void, Disclaim>(address.as_ptr()) };
    let program = super::own_executable(run_again as *const () as usize).ok()?;
    let program = CString::new(program.into_os_string().into_vec()).ok()?;
    let argv = CStrings::new(env::args_os()).ok()?;
    let attempt = (OsString::from(ATTEMPT_VARIABLE), this.to_string().into());
    let others = env::vars_os().filter(|(name, _)| name != ATTEMPT_VARIABLE);
    let envp = CStrings::new(others.chain([attempt]).map(environment_entry)).ok()?;
    let defaults = SignalSet::of(restore_sigpipe.then_some(libc::SIGPIPE));
    let flags = libc::POSIX_SPAWN_SETEXEC | libc::POSIX_SPAWN_SETSIGDEF;
    // SAFETY: the attributes are initialised before use and destroyed after it, and every string
    // and list outlives the call. The flags of the standard descriptors concern only an exec.
    unsafe {
        for (fd, _) in (0..).zip(close).filter(|&(_, close)| close) {
            libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        let mut attributes = ptr::null_mut();
        if libc::posix_spawnattr_init(&mut attributes) != 0 {
            return None;
        }
        if libc::posix_spawnattr_setflags(&mut attributes, flags as _) == 0
            && libc::posix_spawnattr_setsigdefault(&mut attributes, defaults.raw()) == 0
            && disclaim(&mut attributes, 1) == 0
        {
            let (argv, envp) = (argv.as_ptr().cast(), envp.as_ptr().cast());
            libc::posix_spawn(
                &mut 0,
                program.as_ptr(),
                ptr::null(),
                &attributes,
                argv,
                envp,
            );
        }
        libc::posix_spawnattr_destroy(&mut attributes);
    }
    None
}
