//! `nostray completions`

use clap::CommandFactory;
use clap_complete::Shell;
use nostray_engine::runtime::Exit;

use crate::Cli;
use crate::output::console;
use crate::status::Failure;

/// The subcommands whose argument may be a guard's name.
const TAKE_NAMES: [&str; 5] = ["ps", "stop", "wait", "logs", "why"];

/// It runs the generated function, and then adds names unless the word is an option's value.
const BASH_WRAPPER: &str = r#"
_nostray_with_names() {
    _nostray "$@"
    [[ $COMP_CWORD -gt 1 && " SUBCOMMANDS " == *" ${COMP_WORDS[1]} "* ]] || return 0
    [[ $3 == --grace || $3 == --confirm-within || $3 == : ]] && return 0
    COMPREPLY=($(compgen -W "$(nostray ps --names 2>/dev/null)" -- "$2") "${COMPREPLY[@]}")
}
"#;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will load the script
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Exit, Failure> {
        // The generator panics if a write fails, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "nostray", &mut script);
        console::print(&with_names(self.shell, &String::from_utf8_lossy(&script)))?;
        Ok(Exit::Code(0))
    }
}

/// The generator knows only fixed words, so its script is made to ask `nostray ps --names` too.
fn with_names(shell: Shell, script: &str) -> String {
    let subcommands = TAKE_NAMES.join(" ");
    match shell {
        Shell::Bash => {
            script.replace("complete -F _nostray ", "complete -F _nostray_with_names ")
                + &BASH_WRAPPER.replace("SUBCOMMANDS", &subcommands)
        }
        Shell::Zsh => {
            let names = ":{compadd -- $(nostray ps --names 2>/dev/null)}'";
            let complete = |line: &str| match line.trim_start_matches(['\'', ':']) {
                argument if argument.starts_with("target -- ") => line.replace(":_default'", names),
                _ => line.into(),
            };
            script.lines().map(|line| complete(line) + "\n").collect()
        }
        Shell::Fish => format!(
            "{script}complete -c nostray -n \"__fish_nostray_using_subcommand {subcommands}\" \
             -f -a \"(nostray ps --names 2>/dev/null)\"\n"
        ),
        _ => script.into(),
    }
}
