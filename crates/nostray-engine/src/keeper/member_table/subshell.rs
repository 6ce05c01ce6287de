//! Removes the script from a subshell's command line.
//!
//! A subshell has a copy of its shell's `-c` script there, but is none of the programs that the
//! script mentions.

const SHELLS: [&str; 11] = [
    "sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "tcsh", "yash", "zsh",
];

/// The command line without its script, if it is that of a shell that was given one with `-c`.
pub fn without_script(argv: &[String]) -> Option<Vec<String>> {
    // A login shell has a dash before its name.
    let name = |place: usize| Some(argv.get(place)?.rsplit('/').next()?.trim_start_matches('-'));
    let shell = usize::from(name(0)? == "busybox");
    if !SHELLS.contains(&name(shell)?) {
        return None;
    }
    let (mut place, mut has_script) = (shell + 1, false);
    // The script is the first argument that is neither an option nor an option's value.
    while let Some(letters) = argv.get(place)?.strip_prefix(['-', '+']) {
        place += 1;
        match letters {
            "" | "-" => break,
            "-rcfile" | "-init-file" => place += 1,
            _ if letters.starts_with('-') => {}
            _ => {
                has_script |= letters.contains('c');
                place += letters.matches(['o', 'O']).count();
            }
        }
    }
    let after = argv.get(place + 1..).filter(|_| has_script)?;
    Some([&argv[..place], after].concat())
}

#[cfg(test)]
mod tests {
    fn without_script(line: &str) -> Option<String> {
        let argv = Vec::from_iter(line.split_whitespace().map(String::from));
        super::without_script(&argv).map(|argv| argv.join(" "))
    }

    #[test]
    fn the_script_is_found_behind_any_options() {
        for line in [
            "sh -c SCRIPT",
            "/bin/sh -ec SCRIPT name argument",
            "-zsh -l -c SCRIPT",
            "busybox sh -c SCRIPT",
            "bash --norc --rcfile file -euo pipefail +O extglob -c SCRIPT",
            "bash -c -x -- SCRIPT",
        ] {
            assert_eq!(without_script(line), Some(line.replace(" SCRIPT", "")));
        }
    }

    #[test]
    fn other_command_lines_have_none() {
        for line in [
            "",
            "sh",
            "sh -c",
            "sh -c --",
            "bash --norc daemon.sh -c file",
            "nginx -c file",
            "ssh -c cipher host",
        ] {
            assert_eq!(without_script(line), None, "{line}");
        }
    }
}
