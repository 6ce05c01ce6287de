//! Bounds what is kept of command lines, which can have megabytes each.

/// The memory for the command lines of all members together, and the bounds on one member's share.
const TOTAL_BYTES: usize = 8 << 20;
const LEAST_BYTES: usize = 1 << 10;
const MOST_BYTES: usize = 128 << 10;

/// What an argument takes in memory besides its text.
const OVERHEAD_BYTES: usize = 48;

/// The last argument of a shortened command line.
const OMISSION: &str = "[…]";

/// How many bytes of its command line each of this many members may keep.
pub fn room_for_each(members: usize) -> usize {
    (TOTAL_BYTES / members.max(1)).clamp(LEAST_BYTES, MOST_BYTES)
}

/// Keeps the start of a command line. It is cut only between words, since the first half of a
/// secret could not be recognised and masked.
pub fn shorten(mut argv: Vec<String>, mut room: usize) -> Vec<String> {
    let fitting = argv.iter().take_while(|argument| {
        let left = room.checked_sub(argument.len() + OVERHEAD_BYTES);
        left.inspect(|&left| room = left).is_some()
    });
    let fitting = fitting.count();
    let Some(next) = argv.get(fitting) else {
        return argv;
    };
    let start = &next.as_bytes()[..room.min(next.len())];
    let words = start
        .iter()
        .rposition(u8::is_ascii_whitespace)
        .map(|end| next[..end].to_owned());
    argv.truncate(fitting);
    argv.extend(words.into_iter().chain([OMISSION.into()]));
    argv.shrink_to_fit();
    argv
}

pub fn is_shortened(argv: &[String]) -> bool {
    argv.last().is_some_and(|last| last == OMISSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_command_line_is_cut_between_words() {
        let argv = ["sh", "-c", "psql pg://me:secret@db"]
            .map(String::from)
            .to_vec();
        assert_eq!(shorten(argv.clone(), 1000), argv);
        let short = shorten(argv, 2 * OVERHEAD_BYTES + 20);
        assert_eq!(short, ["sh", "-c", "psql", OMISSION]);
        assert!(is_shortened(&short));
    }
}
