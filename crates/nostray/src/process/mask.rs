//! Hides the values in a command line that look like secrets. Masking twice changes nothing more.

use std::ops::Range;

use super::program_name;

const MASK: &str = "***";

/// A name that ends in one of these names a secret.
const ENDINGS: [&str; 17] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "credential",
    "credentials",
    "authorization",
    "signature",
    "cookie",
    "requirepass",
    "storepass",
];

/// These do so only as a word of their own: `--api-key`, but not `--monkey`.
const LAST_WORDS: [&str; 6] = ["pass", "pwd", "key", "auth", "masterauth", "sig"];

/// How the tokens of some well-known services begin; `eyJ` begins a JSON web token.
const TOKEN_STARTS: [&str; 16] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "sk-",
    "sk_live_",
    "npm_",
    "pypi-",
    "hf_",
    "AKIA",
    "eyJ",
];
const SHORTEST_TOKEN: usize = 20;

/// Options whose value is a secret to one program only.
const PROGRAM_OPTIONS: [(&str, &str); 7] = [
    ("curl", "-u"),
    ("curl", "--user"),
    ("redis-cli", "-a"),
    ("sshpass", "-p"),
    ("mysql", "-p"),
    ("mysqldump", "-p"),
    ("mariadb", "-p"),
];

const QUOTES: [char; 2] = ['"', '\''];

/// A command line without its secrets.
pub fn masked(argv: &[String]) -> Vec<String> {
    let mut own_options: Vec<&str> = Vec::new();
    let mut previous = "";
    let mut shown = Vec::with_capacity(argv.len());
    for argument in argv {
        let is_value = own_options.contains(&previous) || is_secret_option(previous);
        let joined = own_options
            .iter()
            .filter_map(|option| Some((option, argument.strip_prefix(option)?)))
            .find(|(option, value)| {
                !value.is_empty() && (option.len() == 2 || value.starts_with('='))
            });
        shown.push(match joined {
            _ if is_value && !argument.starts_with("--") => MASK.into(),
            Some((option, _)) => format!("{option}{MASK}"),
            None => masked_text(argument, argv.len() == 1 || is_script_option(previous)),
        });
        // A program may be named anywhere, as in `timeout 5 curl -u …`.
        let name = program_name(argument);
        let options = PROGRAM_OPTIONS
            .iter()
            .filter(|(program, _)| *program == name);
        let options = Vec::from_iter(options.map(|&(_, option)| option));
        if !options.is_empty() {
            own_options = options;
        }
        previous = argument;
    }
    shown
}

fn is_script_option(argument: &str) -> bool {
    ["-c", "-ec", "-lc", "-e", "/c", "/C", "-Command"].contains(&argument)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

fn is_secret_name(name: &str) -> bool {
    let ends_with = |ending: &&str| {
        let tail = name.get(name.len().saturating_sub(ending.len())..);
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
    };
    let last = name.rsplit(['-', '_', '.']).next().unwrap_or(name);
    ENDINGS.iter().any(ends_with)
        || LAST_WORDS
            .iter()
            .any(|word| last.eq_ignore_ascii_case(word))
}

fn is_secret_option(word: &str) -> bool {
    word.starts_with('-')
        && !word.starts_with("--no-")
        && word.chars().all(is_name_character)
        && is_secret_name(word)
}

/// In a script or a title, `has_words` is set: white space may end a value.
fn masked_text(text: &str, has_words: bool) -> String {
    let mut shown = String::with_capacity(text.len());
    let (mut copied, mut at) = (0, 0);
    while let Some(offset) = text[at..].find(is_name_character) {
        let start = at + offset;
        let length = text[start..].find(|character| !is_name_character(character));
        let end = length.map_or(text.len(), |length| start + length);
        at = end;
        if let Some(secret) = secret_at(text, start..end, has_words).filter(|it| !it.is_empty()) {
            shown.extend([&text[copied..secret.start], MASK]);
            (copied, at) = (secret.end, secret.end);
        }
    }
    shown + &text[copied..]
}

/// The secret that this name is, or introduces.
fn secret_at(text: &str, place: Range<usize>, has_words: bool) -> Option<Range<usize>> {
    let (before, name, after) = (
        &text[..place.start],
        &text[place.clone()],
        &text[place.end..],
    );
    // Each value is a tail of the text, so its length gives its place.
    let within = |value: &str, part: Range<usize>| {
        let start = text.len() - value.len();
        Some(start + part.start..start + part.end)
    };
    if is_token(name) {
        return Some(place);
    }
    if let Some(rest) = after.strip_prefix("://") {
        return within(rest, url_secret(rest)?);
    }
    if !is_secret_name(name) {
        return None;
    }
    if let Some(value) = after.strip_prefix('=') {
        return match before.chars().next_back() {
            None if !has_words => within(value, 0..value.len()),
            Some('?' | '&') => within(value, value_in(value, &[' ', '\n', '&'])),
            Some(';') => within(value, value_in(value, &['\n', ';'])),
            Some('"') => within(value, value_in(value, &['"'])),
            Some('\'') => within(value, value_in(value, &['\''])),
            _ => within(value, value_in(value, &[' ', '\t', '\n'])),
        };
    }
    // A key in JSON, or a header such as `Authorization: Bearer …`.
    let quoted_key = after
        .strip_prefix(QUOTES)
        .and_then(|it| it.strip_prefix(':'));
    if let Some(value) = quoted_key.map(str::trim_start) {
        return within(value, value_in(value, &[',', '}', '\n']));
    }
    if let Some(value) = after.strip_prefix(": ") {
        return within(value, value_in(value, &['"', '\'', '\n']));
    }
    let value = after.strip_prefix([' ', '\t'])?.trim_start();
    (is_secret_option(name) && !value.starts_with("--"))
        .then(|| within(value, value_in(value, &[' ', '\t', '\n'])))?
}

fn is_token(name: &str) -> bool {
    let is_random =
        |rest: &str| rest.contains(|it: char| it.is_ascii_uppercase() || it.is_ascii_digit());
    name.len() >= SHORTEST_TOKEN
        && (TOKEN_STARTS.iter()).any(|start| name.strip_prefix(start).is_some_and(is_random))
}

/// What is inside the quotes that `text` starts with, or else all up to one of `ends`.
fn value_in(text: &str, ends: &[char]) -> Range<usize> {
    let Some(quote) = text.chars().next().filter(|first| QUOTES.contains(first)) else {
        return 0..text.find(ends).unwrap_or(text.len());
    };
    let mut closings = text.match_indices(quote).skip(1).map(|(at, _)| at);
    1..closings
        .find(|&at| !text[..at].ends_with('\\'))
        .unwrap_or(text.len())
}

/// The password in what follows `://`; or the user, where that stands alone and may be a token.
fn url_secret(rest: &str) -> Option<Range<usize>> {
    // Stopping at the next URL keeps a text of many from being searched once for each.
    let url = rest
        .split("://")
        .next()?
        .split(char::is_whitespace)
        .next()?;
    let authority = &url[..url.find(['/', '?', '#']).unwrap_or(url.len())];
    // A password with a `/` that nobody escaped cuts the authority short, at what is no port.
    let is_cut_short = || {
        let port = authority.rsplit_once(':').map(|(_, port)| port);
        port.is_some_and(|port| port.parse::<u16>().is_err() && !port.ends_with(']'))
    };
    let end = (authority.rfind('@')).or_else(|| url.find('@').filter(|_| is_cut_short()))?;
    match url[..end].split_once(':') {
        Some((user, _)) if user.len() < SHORTEST_TOKEN => Some(user.len() + 1..end),
        _ => Some(0..end),
    }
}

#[cfg(test)]
mod tests {
    use super::masked;

    /// Arguments are separated by `|`.
    fn mask(line: &str) -> String {
        masked(&Vec::from_iter(line.split('|').map(String::from))).join("|")
    }

    #[test]
    fn secrets_are_hidden_and_the_rest_is_kept() {
        for (line, shown) in [
            ("db|--password=a b&c|--port=1", "db|--password=***|--port=1"),
            ("db|--api-key|-abc|x", "db|--api-key|***|x"),
            ("env|PGPASSWORD=é|psql", "env|PGPASSWORD=***|psql"),
            ("java|-Ddb.authToken=x", "java|-Ddb.authToken=***"),
            (
                "redis-server|--requirepass|x",
                "redis-server|--requirepass|***",
            ),
            ("x|pg://me:p@ss@db:1/a", "x|pg://me:***@db:1/a"),
            ("x|--url=pg://me:a/b@db/a", "x|--url=pg://me:***@db/a"),
            ("git|https://abc@host/r", "git|https://***@host/r"),
            ("x|http://h/?a=1&sig=x&b=2", "x|http://h/?a=1&sig=***&b=2"),
            ("x|Server=a;Pwd=b c;Db=d", "x|Server=a;Pwd=***;Db=d"),
            (
                "curl|-H|Authorization: Bearer x|u",
                "curl|-H|Authorization: ***|u",
            ),
            (
                r#"x|{"secret": "a\"b", "n": 1}"#,
                r#"x|{"secret": "***", "n": 1}"#,
            ),
            (
                "sh|-c|TOKEN=x run --pass 'a b' -v",
                "sh|-c|TOKEN=*** run --pass '***' -v",
            ),
            ("sh|-c|run '--token=a b' -v", "sh|-c|run '--token=***' -v"),
            ("worker: --secret x idle", "worker: --secret *** idle"),
            ("x|use:ghp_0123456789abcdefghij", "x|use:***"),
            ("timeout|5|curl|-u|me:x|u", "timeout|5|curl|-u|***|u"),
            ("/bin/mysql|-px|db", "/bin/mysql|-p***|db"),
        ] {
            assert_eq!(mask(line), shown);
            assert_eq!(mask(shown), shown);
        }
    }

    #[test]
    fn look_alikes_are_kept() {
        for line in [
            "db|--password-file=/run/p|--max-tokens=5|--monkey|yes",
            "psql|--no-password|app",
            "psql|--password|--host|db",
            "npm|https://host:8443/@scope/name|http://[::1]/@a",
            "test|auth::token::expires|auth:8080",
            "ssh|-p|22|me@host",
            "curl|--user-agent|me",
            "env|npm_config_update_notifier=false|--token=",
        ] {
            assert_eq!(mask(line), line);
        }
    }
}
