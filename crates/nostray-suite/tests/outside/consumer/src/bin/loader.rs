//! Loads the shared object named by its argument, as an interpreter loads an extension. It does not link nostray.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn()>;
}

fn main() {
    const RTLD_NOW: c_int = 2;
    let log = std::path::Path::new(&std::env::var("TEST_DIR").unwrap()).join("starts");
    writeln!(std::fs::File::options().create(true).append(true).open(log).unwrap(), "main").unwrap();
    let path = CString::new(std::env::args().nth(1).unwrap()).unwrap();
    // SAFETY: both names are C strings, and the symbol has this type in `lib.rs`.
    let entry = unsafe { dlsym(dlopen(path.as_ptr(), RTLD_NOW), c"print_reclaim".as_ptr()) };
    entry.expect("the shared object loads")();
}
