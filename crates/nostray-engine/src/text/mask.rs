//! Hides the values in a command line that look like secrets. Masking twice changes nothing more.

mod shapes;
#[cfg(test)]
mod tests;
mod vocabulary;

use shapes::Name;
use vocabulary::is_name_character;

use super::program_name;
use crate::model::Description;

const MASK: &str = "***";

/// Linux cuts a process's name at this many bytes, and macOS at no fewer.
const CUT_NAME: usize = 15;

/// Which rules apply. Baselines hold commands as the first edition masked them, so it never changes.
#[derive(Clone, Copy, PartialEq)]
enum Edition {
    First,
    Current,
}

/// A command line without its secrets.
pub fn masked(argv: &[String]) -> Vec<String> {
    Edition::Current.arguments(argv)
}

/// A command line as version 0.1.0 masked it. This is for matching its baselines, never for showing.
pub fn masked_as_at_first(argv: &[String]) -> Vec<String> {
    Edition::First.arguments(argv)
}

/// A message, or a command line in one piece, without its secrets.
pub fn masked_text(text: &str) -> String {
    Edition::Current.text(text, true)
}

/// A process's name without its secrets. `argv` is that process's, not yet masked.
///
/// A process that sets a title often gets the start of it as its name, and that may end in the
/// middle of a secret, before whatever would give the secret away.
pub fn masked_name(name: &str, argv: &[String]) -> String {
    if argv.join(" ").starts_with(name) {
        let title = masked(argv).join(" ");
        let mut pairs = name.char_indices().zip(title.chars());
        if let Some(((at, _), _)) = pairs.find(|((_, plain), shown)| plain != shown) {
            return format!("{}{MASK}", &name[..at]);
        }
    }
    // A zombie has no title to compare with. A URL that was cut may have lost the `@` after its password.
    let is_cut_url = name.len() >= CUT_NAME && name.contains("://") && !name.contains('@');
    match is_cut_url {
        true => masked_text(&format!("{name}@"))
            .trim_end_matches('@')
            .into(),
        false => masked_text(name),
    }
}

/// Hides the secrets in a process's name and command line.
pub fn mask_process(name: &mut String, argv: &mut Vec<String>) {
    (*name, *argv) = (masked_name(name, argv), masked(argv));
}

/// A copy that is safe to display.
pub fn masked_description(description: &Description) -> Description {
    let mut copy = description.clone();
    mask_process(&mut copy.name, &mut copy.argv);
    copy
}

impl Edition {
    fn arguments(self, argv: &[String]) -> Vec<String> {
        let mut own_options: Vec<&str> = Vec::new();
        let mut previous = "";
        let mut shown = Vec::with_capacity(argv.len());
        for argument in argv {
            let is_value = own_options.contains(&previous) || self.is_secret_option(previous);
            let joined = own_options
                .iter()
                .filter_map(|option| Some((option, argument.strip_prefix(option)?)))
                .find(|(option, value)| {
                    !value.is_empty() && (option.len() == 2 || value.starts_with('='))
                });
            shown.push(match joined {
                _ if is_value && !argument.starts_with("--") => MASK.into(),
                Some((option, _)) => format!("{option}{MASK}"),
                None => self.text(argument, argv.len() == 1 || is_script_option(previous)),
            });
            // A program may be named anywhere, as in `timeout 5 curl -u …`.
            let options = self.options_of(program_name(argument));
            if !options.is_empty() {
                own_options = options;
            }
            previous = argument;
        }
        shown
    }

    /// In a script or a title, `has_words` is set: white space may end a value.
    fn text(self, text: &str, has_words: bool) -> String {
        let mut shown = String::with_capacity(text.len());
        let mut own_options = Vec::new();
        let (mut copied, mut at) = (0, 0);
        while let Some(offset) = text[at..].find(is_name_character) {
            let (before, rest) = text.split_at(at + offset);
            let length = rest.find(|character| !is_name_character(character));
            let (name, after) = rest.split_at(length.unwrap_or(rest.len()));
            // A program's options end with its command.
            if before[at..].contains([';', '|', '&']) {
                own_options.clear();
            }
            at = before.len() + name.len();
            let found = Name {
                before,
                name,
                after,
                has_words,
            };
            if let Some(secret) = found.secret(self, &own_options).filter(|it| !it.is_empty()) {
                shown.extend([&text[copied..secret.start], MASK]);
                (copied, at) = (secret.end, secret.end);
            }
            let options = self.options_of(program_name(name));
            if !options.is_empty() {
                own_options = options;
            }
        }
        shown + &text[copied..]
    }
}

fn is_script_option(argument: &str) -> bool {
    ["-c", "-ec", "-lc", "-e", "/c", "/C", "-Command"].contains(&argument)
}
