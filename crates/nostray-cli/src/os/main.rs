//! The program's entry point.
//!
//! With glibc it skips Rust's runtime, which reads `/proc/self/maps` and sets up a signal stack,
//! and so slows a short run. Other C libraries need the runtime to pass the arguments on.
#![cfg_attr(all(target_os = "linux", target_env = "gnu"), no_main)]
#![allow(unsafe_code)]

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn main() {
    nostray_cli::main()
}

// SAFETY: under `no_main` nothing else has this name.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    // As the runtime would: a file that we open must not take a standard stream's number, and a
    // closed pipe must not end us. The library's start-up hook has noted what the root should get.
    // SAFETY: the path is terminated, and none of these calls has another precondition.
    unsafe {
        for stream in 0..3 {
            if libc::fcntl(stream, libc::F_GETFD) == -1
                && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) == -1
            {
                libc::abort();
            }
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
    nostray_cli::main()
}
