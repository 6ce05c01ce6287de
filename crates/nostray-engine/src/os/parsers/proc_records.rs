//! The formats of Linux's `/proc`.

use std::ops::Range;

/// The flag that a fork sets and an exec clears.
const PF_FORKNOEXEC: u64 = 0x40;

const PF_EXITING: u64 = 0x4;

/// The record in `/proc/PID/stat`.
#[derive(Debug, PartialEq, Eq)]
pub struct Stat {
    pub name: String,
    pub state: u8,
    pub ppid: u32,
    pub has_run_exec: bool,
    /// The thread has begun to exit. For a process, that is its first thread.
    pub is_exiting: bool,
    pub cpu_ticks: u64,
    pub threads: u64,
    pub start_ticks: u64,
    pub resident_pages: u64,
    /// Where the kernel put the code of the executable.
    pub code: Range<u64>,
}

impl Stat {
    /// The name may hold any byte, so the fields begin after the last parenthesis.
    pub fn parse(record: &[u8]) -> Option<Self> {
        let name_start = record.iter().position(|&byte| byte == b'(')? + 1;
        let name_end = record.iter().rposition(|&byte| byte == b')')?;
        let mut fields = record.get(name_end + 2..)?.split(u8::is_ascii_whitespace);
        let state = *fields.next()?.first()?;
        let mut next_column = 4;
        let mut column = |wanted: usize| {
            let field = fields.nth(wanted - next_column)?;
            next_column = wanted + 1;
            number::<u64>(field)
        };
        let (ppid, flags) = (column(4)?.try_into().ok()?, column(9)?);
        Some(Self {
            name: String::from_utf8_lossy(record.get(name_start..name_end)?).into_owned(),
            state,
            ppid,
            has_run_exec: flags & PF_FORKNOEXEC == 0,
            is_exiting: flags & PF_EXITING != 0,
            cpu_ticks: column(14)?.saturating_add(column(15)?),
            threads: column(20)?,
            start_ticks: column(22)?,
            resident_pages: column(24)?,
            code: column(26)?..column(27)?,
        })
    }
}

/// The arguments in `/proc/PID/cmdline`.
pub fn split_arguments(mut bytes: &[u8]) -> Vec<String> {
    // A process that rewrites its title pads it with NUL bytes.
    let padding = bytes.iter().rev().take_while(|&&byte| byte == 0).count();
    bytes = &bytes[..bytes.len() - if padding > 2 { padding } else { padding.min(1) }];
    if bytes.is_empty() {
        return Vec::new();
    }
    bytes
        .split(|&byte| byte == 0)
        .map(|arg| String::from_utf8_lossy(arg).into_owned())
        .collect()
}

/// The inode and local port of each socket that is in `state`.
pub fn sockets_in(text: &[u8], state: &str) -> Vec<(u64, u16)> {
    let row = |line: &str| {
        let columns: Vec<&str> = line.split_ascii_whitespace().take(10).collect();
        let port = u16::from_str_radix(columns.get(1)?.rsplit_once(':')?.1, 16).ok()?;
        (*columns.get(3)? == state).then_some((columns.get(9)?.parse().ok()?, port))
    };
    String::from_utf8_lossy(text)
        .lines()
        .filter_map(row)
        .collect()
}

/// The path in the line of `/proc/PID/maps` that covers this address.
pub fn file_mapped_at(maps: &[u8], address: u64) -> Option<&[u8]> {
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let mut columns = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(columns.next()?).ok()?.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let path = columns.nth(4)?.trim_ascii_start();
        range.contains(&address).then_some(path)
    })
}

pub fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// The rest of the first line that starts with `label`.
pub fn line_after<'a>(text: &'a [u8], label: &str) -> Option<&'a str> {
    let mut lines = text.split(|&byte| byte == b'\n');
    let rest = lines.find_map(|line| line.strip_prefix(label.as_bytes()))?;
    Some(str::from_utf8(rest).ok()?.trim())
}

#[cfg(test)]
mod tests {
    use super::{file_mapped_at, split_arguments};

    #[test]
    fn address_leads_to_the_whole_path_of_its_file() {
        let maps = b"1000-2000 r-xp 00000000 00:11 7      /my tools/host\n\
                     2000-3000 r-xp 00001000 00:11 8      /lib/plugin.so\n";
        assert_eq!(file_mapped_at(maps, 0x1fff), Some(&b"/my tools/host"[..]));
        assert_eq!(file_mapped_at(maps, 0x2000), Some(&b"/lib/plugin.so"[..]));
        assert_eq!(file_mapped_at(maps, 0x3000), None);
    }

    #[test]
    fn arguments_keep_an_empty_last_one_but_lose_a_titles_padding() {
        assert_eq!(
            split_arguments(b"printf\0\0a b\0\0"),
            ["printf", "", "a b", ""]
        );
        assert_eq!(
            split_arguments(b"nginx: worker\0\0\0\0\0"),
            ["nginx: worker"]
        );
        assert_eq!(split_arguments(b"unterminated"), ["unterminated"]);
        assert!(split_arguments(b"").is_empty());
    }
}
