//! Arguments and environments, as `exec` takes them.

use std::ffi::{CString, OsString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::{io, ptr};

/// A null-terminated list of C strings.
pub struct CStrings {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl CStrings {
    pub fn new(items: impl IntoIterator<Item = impl Into<OsString>>) -> io::Result<Self> {
        let strings = items
            .into_iter()
            .map(|item| CString::new(item.into().into_vec()));
        let strings = strings.collect::<Result<Vec<_>, _>>()?;
        let pointers = strings
            .iter()
            .map(|string| string.as_ptr())
            .chain([ptr::null()])
            .collect();
        Ok(Self {
            pointers,
            _strings: strings,
        })
    }

    /// Puts another string in the place of the one at `index`, without allocating.
    ///
    /// # Safety
    /// `string` must be terminated, and must last for as long as the list is used.
    pub unsafe fn replace(&mut self, index: usize, string: *const c_char) {
        self.pointers[index] = string;
    }

    pub fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}

pub fn environment_entry((mut name, value): (OsString, OsString)) -> OsString {
    name.extend(["=".into(), value]);
    name
}
