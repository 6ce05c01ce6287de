//! Handles a command line that the parser refused: prints the error, and clears stale reports.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};
use nostray_engine::text::command_line;

use crate::files::{Format, InUse, destination};
use crate::output::console::{self, PLAIN, Stream};
use crate::output::mask;
use crate::{Cli, commands};

pub fn refuse(error: &clap::Error) {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    clear_reports(&arguments);
    console::show_foreign(&error.render().to_string());
    if let Some(command) = command_without_run(&arguments, error) {
        let words = Vec::from_iter(command.iter().map(|word| word.display().to_string()));
        let line = command_line(&mask::for_stream(Stream::Stderr, &words), "");
        console::say(
            PLAIN,
            &format!("to guard that command, use: nostray run -- {line}"),
        );
    }
}

/// Finds the command in a line that lacks `run`, such as `nostray cargo test`. A word that
/// resembles a subcommand counts as a typing mistake, unless a program has that name.
fn command_without_run<'a>(
    arguments: &'a [OsString],
    error: &clap::Error,
) -> Option<&'a [OsString]> {
    match arguments {
        [separator, command @ ..] if separator == "--" => (!command.is_empty()).then_some(command),
        [program, ..] if error.kind() == ErrorKind::InvalidSubcommand && program != "help" => {
            let is_close = error.get(ContextKind::SuggestedSubcommand).is_some();
            (!is_close || is_program(program)).then_some(arguments)
        }
        _ => None,
    }
}

fn is_program(name: &OsStr) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Path::new(name).components().count() > 1
        || std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
}

/// Clears the reports that this command line asked for, so that an earlier run's are not mistaken
/// for them. The parser stops at the first error, so the options are picked out by hand.
fn clear_reports(arguments: &[OsString]) {
    let mut cli = Cli::command();
    cli.build();
    let named = arguments.first().and_then(|name| cli.find_subcommand(name));
    // If the subcommand is missing or mistyped, assume `run`.
    let Some(subcommand) = named.or(cli.find_subcommand("run")) else {
        return;
    };
    let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"--");
    let has_command = subcommand.get_name() != "report";
    let mut rest = match arguments {
        [first, rest @ ..] if !is_option(first) => rest,
        all => all,
    };
    let (mut values, mut certain) = (Vec::new(), None);
    while let [word, after @ ..] = rest {
        if word == "--" || (has_command && !word.as_encoded_bytes().starts_with(b"-")) {
            break;
        }
        rest = after;
        let Some(option) = word.to_str().and_then(|word| word.strip_prefix("--")) else {
            continue;
        };
        let (name, attached) = option
            .split_once('=')
            .map_or((option, None), |(name, value)| (name, Some(value)));
        let known = subcommand
            .get_arguments()
            .find(|known| known.get_long() == Some(name));
        let takes_value = known.map(|known| known.get_action().takes_values());
        match (takes_value, attached, rest) {
            (Some(true), Some(value), _) => values.push((name, Path::new(value))),
            (Some(true), None, [value, after @ ..]) if !is_option(value) => {
                values.push((name, Path::new(value)));
                rest = after;
            }
            // The word after an unknown option is either its value or the command.
            (None, None, [value, after @ ..]) if has_command && !is_option(value) => {
                certain.get_or_insert(values.len());
                rest = after;
            }
            _ => {}
        }
    }
    // If no other command follows, that word was the command, and the options after it belong to
    // the command.
    if let Some(certain) = certain.filter(|_| rest.is_empty()) {
        values.truncate(certain);
    }
    let in_use = InUse::by(rest);
    let last = |wanted| {
        values
            .iter()
            .rfind(|(name, _)| *name == wanted)
            .map(|(_, path)| *path)
    };
    for (option, format) in [("json", Format::Json), ("junit", Format::Junit)] {
        if let Some(path) = last(option).filter(|path| !path.as_os_str().is_empty()) {
            destination::clear_earlier(path, format, &in_use);
            destination::mark_missing(path, format);
        }
    }
    if let Some(folder) = last("out") {
        destination::clear_earlier(&folder.join(commands::PROBE_REPORT), Format::Probe, &in_use);
    }
}
