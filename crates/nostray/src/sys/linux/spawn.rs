//! Starts a child that is about to exec, without copying our memory for it.

use std::ffi::c_void;
use std::io;

use rustix::process::Pid;

use crate::sys::unix::fork_child;

const STACK_BYTES: usize = 64 * 1024;

/// As a `vfork`, but the caller runs on, since it has to leave its session before the child's exec.
///
/// # Safety
/// `child` may only make system calls, and must not return. It shares the caller's `errno`, so the
/// caller should go by no error of libc's until the exec.
pub unsafe fn start_child<F: Fn() + 'static>(child: F) -> io::Result<Pid> {
    if runs_under_valgrind() {
        // SAFETY: passed on to the caller.
        return unsafe { fork_child(child) };
    }
    extern "C" fn enter<F: Fn()>(child: *mut c_void) -> i32 {
        // SAFETY: this is the closure that was leaked below.
        (unsafe { &*child.cast::<F>() })();
        127
    }
    // Both are leaked: a child that is suspended before its exec needs them for who knows how long.
    let child: &F = Box::leak(Box::new(child));
    let stack = Box::leak(Box::<[u128]>::new_uninit_slice(
        STACK_BYTES / size_of::<u128>(),
    ));
    let (top, argument) = (
        stack.as_mut_ptr_range().end.cast(),
        std::ptr::from_ref(child).cast_mut().cast(),
    );
    // SAFETY: the stack is aligned and is the child's alone; the rest is passed on to the caller.
    let pid = unsafe { libc::clone(enter::<F>, top, libc::CLONE_VM | libc::SIGCHLD, argument) };
    // Emulators refuse to share memory between processes.
    // SAFETY: passed on to the caller.
    Pid::from_raw(pid.max(0)).map_or_else(|| unsafe { fork_child(child) }, Ok)
}

/// Valgrind does not refuse such a clone: it ends the program.
fn runs_under_valgrind() -> bool {
    std::env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload_core"))
}
