//! Writes the option tables of `docs/reference.md` from the command's own definitions, and checks
//! that the page has them.

use std::{env, fs};

use clap::{Arg, ArgAction, Command};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md");
const START: &str = "<!-- scripts/update-reference writes the rest of this page. -->\n";

#[test]
fn the_reference_has_the_options_of_every_subcommand() {
    let page = fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (prose, tables) = page.split_once(START).expect("the page has lost its mark");
    let mut cli = nostray_cli::definitions().disable_help_subcommand(true);
    cli.build();
    let subcommands = cli.get_subcommands_mut().filter(|it| !it.is_hide_set());
    let current = String::from_iter(subcommands.map(section));

    if env::var_os("UPDATE_REFERENCE").is_some() {
        return fs::write(PAGE, [prose, START, &current].concat()).unwrap();
    }
    let missing = current.lines().find(|line| !tables.contains(line));
    assert!(
        tables == current,
        "docs/reference.md is out of date; run scripts/update-reference\n{}",
        missing.unwrap_or_default()
    );
}

fn section(command: &mut Command) -> String {
    let usage = command.render_usage().to_string();
    let mut text = format!(
        "\n## `nostray {}`\n\n{}.\n\n```text\n{}\n```\n\n| argument | meaning |\n|---|---|\n",
        command.get_name(),
        command.get_about().expect("a subcommand has no help"),
        usage.trim_start_matches("Usage: "),
    );
    let options = command.get_arguments().filter(|it| !it.is_positional());
    for argument in command.get_positionals().chain(options) {
        if !argument.is_hide_set() && argument.get_id() != "help" {
            let [name, meaning] =
                [name(argument), meaning(argument)].map(|it| it.replace('|', "\\|"));
            text += &format!("| `{name}` | {meaning} |\n");
        }
    }
    if let Some(notes) = command.get_after_help() {
        text += &format!("\n{notes}\n");
    }
    text
}

fn name(argument: &Arg) -> String {
    match argument.get_short() {
        Some(short) => format!("-{short}, {argument}"),
        None => argument.to_string(),
    }
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_help().map(ToString::to_string);
    let help = help.unwrap_or_else(|| panic!("{argument} has no help"));
    // A default that the configuration file can change is unknown to clap, and ends the help text.
    let mut sentences = match help
        .strip_suffix(']')
        .and_then(|it| it.split_once(" [default: "))
    {
        Some((help, default)) if !default.contains(']') => {
            vec![help.to_owned(), format!("Default: {default}")]
        }
        _ => vec![help],
    };
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let values = Vec::from_iter(values.iter().map(|value| match value.get_help() {
            Some(help) => format!("`{}` ({help})", value.get_name()),
            None => format!("`{}`", value.get_name()),
        }));
        if !values.is_empty() {
            sentences.push(format!("One of {}", values.join(", ")));
        }
        if let [default] = argument.get_default_values() {
            sentences.push(format!("Default: {}", default.display()));
        }
    }
    if matches!(argument.get_action(), ArgAction::Append) && !argument.is_positional() {
        sentences.push("May be repeated".to_owned());
    }
    if let Some(variable) = argument.get_env() {
        sentences.push(format!("Variable: `{}`", variable.display()));
    }
    sentences.join(". ") + "."
}
