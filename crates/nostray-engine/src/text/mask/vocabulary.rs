//! The names, tokens and options that mark a secret.
//!
//! Each list has an `ADDED` one beside it. The first is [`Edition::First`]'s, and never changes.

use super::Edition;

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

#[rustfmt::skip]
const ADDED_ENDINGS: &[&str] = &[
    "adminpass", "dbpass", "keypass", "pgpass", "rootpass", "smtppass", "userpass", "passcode", "key_base",
    "authkey", "encryptionkey", "licensekey", "masterkey", "signingkey",
];

/// These do so only as a word of their own: `--api-key`, but not `--monkey`.
const LAST_WORDS: [&str; 6] = ["pass", "pwd", "key", "auth", "masterauth", "sig"];

const ADDED_LAST_WORDS: &[&str] = &["pw", "pswd", "passin", "passout", "creds", "jwt", "bearer"];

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
#[rustfmt::skip]
const ADDED_TOKEN_STARTS: &[&str] = &[
    "glrt-", "xoxa-", "xapp-", "sk_test_", "rk_live_", "whsec_", "AIza", "ya29.", "ASIA", "dckr_pat_", "hvs.",
    "shpat_", "dop_v1_",
];
pub const SHORTEST_TOKEN: usize = 20;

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

/// `login` is the subcommand of docker, podman, helm and az.
#[rustfmt::skip]
const ADDED_PROGRAM_OPTIONS: &[(&str, &str)] = &[
    ("curl", "-U"), ("curl", "--proxy-user"), ("curl", "-b"), ("valkey-cli", "-a"), ("mysqladmin", "-p"),
    ("mariadb-dump", "-p"), ("mongo", "-p"), ("mongosh", "-p"), ("mongodump", "-p"), ("sqlcmd", "-P"),
    ("ldapsearch", "-w"), ("mosquitto_pub", "-P"), ("mosquitto_sub", "-P"), ("ssh-keygen", "-N"), ("zip", "-P"),
    ("unzip", "-P"), ("7z", "-p"), ("login", "-p"),
];

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

impl Edition {
    fn list<T>(self, first: &'static [T], added: &'static [T]) -> impl Iterator<Item = &'static T> {
        first
            .iter()
            .chain(if self == Self::First { &[] } else { added })
    }

    /// Whether the name ends in a word that can only mean a secret, unlike `key` or `auth`.
    pub(super) fn has_secret_ending(self, name: &str) -> bool {
        self.list(&ENDINGS, ADDED_ENDINGS).any(|ending| {
            let tail = name.get(name.len().saturating_sub(ending.len())..);
            tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
        })
    }

    pub(super) fn is_secret_name(self, name: &str) -> bool {
        let name = match self {
            Self::First => name,
            Self::Current => name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_'),
        };
        let last = name.rsplit(['-', '_', '.']).next().unwrap_or(name);
        // A capital starts a word too, as in `dbPass`.
        let capital = last.rfind(|it: char| it.is_ascii_uppercase());
        let capital = capital.filter(|_| self == Self::Current).unwrap_or(0);
        let is_last = |word: &&str| {
            [last, &last[capital..]]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(word))
        };
        self.has_secret_ending(name) || self.list(&LAST_WORDS, ADDED_LAST_WORDS).any(is_last)
    }

    pub(super) fn is_secret_option(self, word: &str) -> bool {
        word.starts_with('-')
            && !word.starts_with("--no-")
            && word.chars().all(is_name_character)
            && self.is_secret_name(word)
    }

    pub(super) fn is_token(self, name: &str) -> bool {
        let is_random =
            |rest: &str| rest.contains(|it: char| it.is_ascii_uppercase() || it.is_ascii_digit());
        let mut starts = self.list(&TOKEN_STARTS, ADDED_TOKEN_STARTS);
        name.len() >= SHORTEST_TOKEN
            && starts.any(|start| name.strip_prefix(start).is_some_and(is_random))
    }

    /// The options whose value is a secret to this program.
    pub(super) fn options_of(self, name: &str) -> Vec<&'static str> {
        let all = self.list(&PROGRAM_OPTIONS, ADDED_PROGRAM_OPTIONS);
        Vec::from_iter(all.filter_map(|&(program, option)| (program == name).then_some(option)))
    }
}
