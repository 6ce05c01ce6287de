//! Arguments and environments, as `exec` takes them.

use std::ffi::{CStr, CString, OsStr, OsString, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{io, ptr};

use super::launch::MARKER;
use crate::sys::{RootSpec, os};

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

    /// The root's environment. It points into ours, since the root would wait for a copy.
    ///
    /// # Safety
    /// This process's environment must not change while the list is in use.
    pub unsafe fn environment_for(spec: &RootSpec) -> io::Result<Self> {
        let changes = spec.env.iter().enumerate();
        let last_changes = changes
            .filter(|(at, (name, _))| spec.env[at + 1..].iter().all(|(later, _)| later != name));
        let mut list = Self::new(last_changes.filter_map(|(_, (name, value))| {
            Some(environment_entry((name.clone(), value.clone()?)))
        }))?;
        let is_inherited = |entry: &&CStr| {
            let names = spec.env.iter().map(|(name, _)| name.as_os_str());
            let mut dropped = names.chain([OsStr::new(MARKER)]);
            !spec.clear_env && dropped.all(|name| value_in(entry, name).is_none())
        };
        // SAFETY: the C library's list has this form; the rest is passed on to the caller.
        let inherited = unsafe { entries(os::environ()) }.filter(is_inherited);
        list.pointers.splice(..0, inherited.map(CStr::as_ptr));
        Ok(list)
    }

    /// For a list that is an environment.
    pub fn value_of(&self, name: &str) -> Option<&OsStr> {
        // SAFETY: both constructors make a terminated list, whose strings last as long as it does.
        unsafe { entries(self.as_ptr()) }.find_map(|entry| value_in(entry, name.as_ref()))
    }

    pub fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}

/// # Safety
/// `list` must be null, or a null-terminated list of C strings that does not change for `'a`.
unsafe fn entries<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a CStr> {
    (0..).map_while(move |at| {
        // SAFETY: the iteration ends at the first null; the rest is passed on to the caller.
        unsafe {
            let entry = *list.wrapping_add(at).as_ref()?;
            (!entry.is_null()).then(|| CStr::from_ptr(entry))
        }
    })
}

fn value_in<'a>(entry: &'a CStr, name: &OsStr) -> Option<&'a OsStr> {
    let rest = entry.to_bytes().strip_prefix(name.as_bytes())?;
    rest.strip_prefix(b"=").map(OsStr::from_bytes)
}

pub fn environment_entry((name, value): (OsString, OsString)) -> OsString {
    // With room for the terminator.
    let mut entry = OsString::with_capacity(name.len() + value.len() + 2);
    entry.extend([&*name, "=".as_ref(), &*value]);
    entry
}
