//! Finds the program for a name, as a shell would.

use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStringExt;
use std::path::{self, Component, Path, PathBuf, Prefix};
use std::sync::LazyLock;
use std::{env, io};

use windows_sys::Win32::Foundation::{ERROR_FILE_NOT_FOUND, MAX_PATH};
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;

/// In their default order. Other types in `PATHEXT` are documents, which a shell opens by association.
const RUNNABLE: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

pub fn system_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut units = [0; MAX_PATH as usize];
        // SAFETY: the buffer has that many units.
        let length = unsafe { GetSystemDirectoryW(units.as_mut_ptr(), MAX_PATH) };
        OsString::from_wide(units.get(..length as usize).unwrap_or_default()).into()
    });
    &FOLDER
}

/// The root's variables and folder, where it has its own.
pub struct Search<'a> {
    pub path: Option<&'a OsStr>,
    pub extensions: Option<&'a OsStr>,
    pub cwd: Option<&'a Path>,
}

impl Search<'_> {
    /// A bare name is never looked for in the current folder, where anybody may have put a file.
    pub fn find(&self, program: &OsStr) -> io::Result<PathBuf> {
        let is_bare = Path::new(program).file_name() == Some(program);
        let names = self.names(program);
        let found = if is_bare {
            let in_folder = |folder: PathBuf| self.first_file(&folder, &names);
            self.folders().into_iter().find_map(in_folder)
        } else if program.is_empty() {
            None
        } else {
            // If it is no file, the system has the best word for why.
            self.first_file(Path::new(""), &names)
                .or_else(|| Some(self.in_cwd(Path::new(program))))
        };
        let not_found = || io::Error::from_raw_os_error(ERROR_FILE_NOT_FOUND.cast_signed());
        ordinary(&found.ok_or_else(not_found)?)
    }

    /// A name without an extension is not tried as it is: beside `npm.cmd` lies `npm`, for `sh`.
    fn names(&self, program: &OsStr) -> Vec<OsString> {
        let listed = self.extensions.map_or_else(
            || RUNNABLE.join(";"),
            |listed| listed.to_string_lossy().to_ascii_lowercase(),
        );
        let extensions = listed
            .split(';')
            .filter(|extension| RUNNABLE.contains(extension));
        let as_it_is = Path::new(program).extension().map(|_| "");
        let extensions = as_it_is.into_iter().chain(extensions).chain([".exe"]);
        let extended = |extension| OsString::from_iter([program, OsStr::new(extension)]);
        extensions.map(extended).collect()
    }

    /// The path, and then the folders that the standard library searches too.
    fn folders(&self) -> Vec<PathBuf> {
        let path = self
            .path
            .map(OsString::from)
            .or_else(|| env::var_os("PATH"));
        let mut folders = Vec::from_iter(env::split_paths(&path.unwrap_or_default()));
        let host = env::current_exe().unwrap_or_default();
        let fallbacks = [
            host.parent(),
            Some(system_folder()),
            system_folder().parent(),
        ];
        folders.extend(fallbacks.into_iter().flatten().map(PathBuf::from));
        folders.retain(|folder| !folder.as_os_str().is_empty());
        folders
    }

    fn first_file(&self, folder: &Path, names: &[OsString]) -> Option<PathBuf> {
        // An alias of a Store app is a link that only starting it can follow.
        let is_file = |path: &PathBuf| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
        names
            .iter()
            .map(|name| self.in_cwd(&folder.join(name)))
            .find(is_file)
    }

    fn in_cwd(&self, path: &Path) -> PathBuf {
        self.cwd.map_or_else(|| path.into(), |cwd| cwd.join(path))
    }
}

/// The absolute path, without a `\\?\` where it means the same: `cmd.exe` cannot read that form.
pub fn ordinary(path: &Path) -> io::Result<PathBuf> {
    let path = path::absolute(path)?;
    let stripped = match (path.components().next(), path.to_str()) {
        (Some(Component::Prefix(prefix)), Some(text)) => match prefix.kind() {
            Prefix::VerbatimDisk(_) => text.get(r"\\?\".len()..).map(String::from),
            Prefix::VerbatimUNC(..) => text.get(r"\\?\UNC".len()..).map(|rest| format!(r"\{rest}")),
            _ => None,
        },
        _ => None,
    };
    let means_the_same = |short: &String| {
        short.len() < MAX_PATH as usize
            && path::absolute(short).is_ok_and(|full| full.as_os_str() == short.as_str())
    };
    Ok(stripped.filter(means_the_same).map_or(path, PathBuf::from))
}
