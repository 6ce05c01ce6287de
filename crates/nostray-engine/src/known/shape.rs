//! Recognises a command line by its program and by the positions of its arguments.
//!
//! A text that may stand anywhere is not enough: `grep GradleDaemon` is no daemon. Nothing here
//! allocates.

pub enum Program {
    Any,
    /// Its file has one of these names, in any case, with or without `.exe`.
    Named(&'static [&'static str]),
    /// Its file's name starts with one of these, as `python3.12` does.
    Versioned(&'static [&'static str]),
    /// It has written a title with this start and this end.
    Titled(&'static str, &'static str),
}

pub enum Arguments {
    Any,
    None,
    /// The first starts with this.
    First(&'static str),
    /// One of them is this.
    Has(&'static str),
    /// One of them starts with one of these.
    HasStart(&'static [&'static str]),
    /// The first that is neither an option nor an option's value is one of these.
    Operand(&'static [&'static str]),
    /// That argument is a path whose last components are these.
    Script(&'static str),
    /// Python's `-c` imports `main` from one of these modules, and from no other.
    PythonMain(&'static [&'static str]),
    All(&'static [Arguments]),
}

/// The options of java, node, git, docker and python that may come before an operand, and whose
/// value is the next argument.
const OPTIONS_WITH_VALUE: [&str; 15] = [
    "-C",
    "-c",
    "-cp",
    "-classpath",
    "--class-path",
    "--module-path",
    "--add-exports",
    "--add-modules",
    "--add-opens",
    "--add-reads",
    "--require",
    "--context",
    "-H",
    "-W",
    "-X",
];

const SEPARATORS: [char; 2] = ['/', '\\'];

impl Program {
    pub fn fits(&self, title: &str, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Named(names) => names.iter().any(|known| name.eq_ignore_ascii_case(known)),
            Self::Versioned(stems) => stems.iter().any(|stem| {
                name.get(..stem.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(stem))
            }),
            Self::Titled(start, end) => title.starts_with(start) && title.trim_end().ends_with(end),
        }
    }
}

impl Arguments {
    pub fn fit(&self, arguments: &[String]) -> bool {
        match self {
            Self::Any => true,
            Self::None => arguments.is_empty(),
            Self::First(start) => arguments
                .first()
                .is_some_and(|first| first.starts_with(start)),
            Self::Has(wanted) => arguments
                .iter()
                .any(|argument| argument.eq_ignore_ascii_case(wanted)),
            Self::HasStart(starts) => arguments
                .iter()
                .any(|argument| starts.iter().any(|start| argument.starts_with(start))),
            Self::Operand(words) => operand(arguments).is_some_and(|word| words.contains(&word)),
            Self::Script(tail) => operand(arguments).is_some_and(|path| {
                let mut components = path.rsplit(SEPARATORS);
                tail.rsplit('/').all(|part| components.next() == Some(part))
            }),
            Self::PythonMain(modules) => {
                imported_main(arguments).is_some_and(|module| modules.contains(&module))
            }
            Self::All(shapes) => shapes.iter().all(|shape| shape.fit(arguments)),
        }
    }
}

/// The index of `wanted` among the leading options, or else of the first argument after them.
fn skip_options(arguments: &[String], wanted: Option<&str>) -> usize {
    let mut place = 0;
    while let Some(argument) = arguments.get(place).map(String::as_str) {
        // `dotnet exec FILE` is `dotnet FILE`.
        let is_option = argument.starts_with('-') || (place == 0 && argument == "exec");
        if !is_option || wanted == Some(argument) {
            break;
        }
        place += 1 + usize::from(OPTIONS_WITH_VALUE.contains(&argument));
    }
    place
}

fn operand(arguments: &[String]) -> Option<&str> {
    Some(arguments.get(skip_options(arguments, None))?)
}

fn imported_main(arguments: &[String]) -> Option<&str> {
    let [option, code, ..] = arguments.get(skip_options(arguments, Some("-c"))..)? else {
        return None;
    };
    let code = code.strip_prefix("import sys; ").unwrap_or(code);
    let (module, rest) = code.strip_prefix("from ")?.split_once(' ')?;
    (option == "-c" && rest.starts_with("import main;")).then_some(module)
}
