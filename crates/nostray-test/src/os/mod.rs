//! Everything that is unsafe or differs between systems.

#![allow(unsafe_code)]

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::ffi::OsStr;

pub use native::{ORPHANS_ARE_ADOPTED, input_has_closed};

/// Evaluates an expression while the program starts.
#[doc(hidden)]
#[macro_export]
macro_rules! __before_main {
    ($call:expr) => {
        const _: () = {
            extern "C" fn before_main() {
                $call
            }
            // SAFETY: each of these sections is a list of C functions that are called once, at start-up.
            #[used]
            #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
            #[cfg_attr(
                target_vendor = "apple",
                unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
            )]
            #[cfg_attr(
                not(any(windows, target_vendor = "apple")),
                unsafe(link_section = ".init_array")
            )]
            static BEFORE_MAIN: extern "C" fn() = before_main;
        };
    };
}

pub fn set_variable_before_main(name: &str, value: &OsStr) {
    // SAFETY: before `main`, the harness has started no thread that could read the environment.
    unsafe { std::env::set_var(name, value) }
}
