//! The block that `KERN_PROCARGS2` returns: a count, the executable's path, the arguments, and
//! the environment unless the system withholds it.

/// The path is padded with NUL bytes to a multiple of this.
const ALIGNMENT: usize = 8;

#[derive(Default)]
pub struct Arguments(pub Vec<u8>);

impl Arguments {
    /// The number of arguments, and the strings from the first of them on.
    fn strings(&self) -> Option<(usize, impl Iterator<Item = &[u8]>)> {
        let (count, text) = self.0.split_first_chunk()?;
        let path_end = text.iter().position(|&byte| byte == 0)? + 1;
        // Skipping every NUL would skip an empty first argument, and show a variable as the last.
        let padding = (path_end..path_end.next_multiple_of(ALIGNMENT))
            .take_while(|&at| text.get(at) == Some(&0))
            .count();
        let strings = text[path_end + padding..].split(|&byte| byte == 0);
        Some((i32::from_ne_bytes(*count).try_into().ok()?, strings))
    }

    pub fn command_line(&self) -> Vec<String> {
        let Some((count, strings)) = self.strings() else {
            return Vec::new();
        };
        let mut argv: Vec<String> = (strings.take(count))
            .map(|argument| String::from_utf8_lossy(argument).into_owned())
            .collect();
        // A process that rewrites its title pads it with NUL bytes.
        let empty = argv.iter().rev().take_while(|text| text.is_empty()).count();
        argv.truncate(argv.len() - if empty > 1 { empty } else { 0 });
        argv
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let (count, strings) = self.strings()?;
        let value = (strings.skip(count))
            .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(String::from_utf8_lossy(value).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::Arguments;

    fn block(count: i32, strings: &[u8]) -> Arguments {
        Arguments(
            [
                &count.to_ne_bytes(),
                &b"/bin/echo\0\0\0\0\0\0\0"[..],
                strings,
            ]
            .concat(),
        )
    }

    #[test]
    fn arguments_and_variables_are_never_taken_for_each_other() {
        let block = block(3, b"\0A=argument\0\0AB=other\0A=variable\0");
        assert_eq!(block.command_line(), ["", "A=argument", ""]);
        assert_eq!(block.variable("A").unwrap(), "variable");
        assert_eq!(block.variable("B"), None);
    }

    #[test]
    fn a_titles_padding_is_dropped() {
        assert_eq!(block(4, b"npm test\0\0\0\0\0").command_line(), ["npm test"]);
    }

    #[test]
    fn a_broken_block_tells_nothing() {
        for broken in [
            Arguments::default(),
            Arguments(vec![1; 9]),
            block(-1, b"A=1\0"),
        ] {
            assert!(broken.command_line().is_empty());
            assert_eq!(broken.variable("A"), None);
        }
    }
}
