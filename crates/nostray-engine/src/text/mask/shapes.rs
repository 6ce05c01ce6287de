//! Where the secret is, once a name in a text has been found.

use std::ops::Range;

use super::vocabulary::{SHORTEST_TOKEN, is_name_character};
use super::{Edition, MASK};

const QUOTES: [char; 2] = ['"', '\''];
const BLANKS: [char; 2] = [' ', '\t'];
const WORD_ENDS: [char; 3] = [' ', '\t', '\n'];

/// The words that may come before the credentials in an `Authorization` header.
const SCHEMES: [&str; 6] = ["Basic", "Bearer", "Digest", "Negotiate", "NTLM", "Token"];

/// What follows these and a colon is an address or a package, though it has an `@`.
const NOT_USERS: [&str; 7] = ["mailto", "sip", "npm", "jsr", "pkg", "github", "workspace"];

/// How far to look for the `@` after a password, so that a long text is not searched once for each colon.
const LONGEST_PASSWORD: usize = 256;

/// A run of name characters, and the text on either side. Every range here is a place in that text.
pub struct Name<'a> {
    pub before: &'a str,
    pub name: &'a str,
    pub after: &'a str,
    /// Set in a script or a title, where white space may end a value.
    pub has_words: bool,
}

impl Name<'_> {
    /// The secret that this name is, or introduces. `options` are those of the program named last.
    pub fn secret(&self, edition: Edition, options: &[&str]) -> Option<Range<usize>> {
        self.in_first_shapes(edition).or_else(|| match edition {
            Edition::First => None,
            Edition::Current => (self.after_loose_separator())
                .or_else(|| self.after_keyword())
                .or_else(|| self.before_host())
                .or_else(|| self.after_option(options)),
        })
    }

    /// `tail` is an end of the text, so its length gives its place.
    fn within(&self, tail: &str, part: Range<usize>) -> Option<Range<usize>> {
        let start = self.before.len() + self.name.len() + self.after.len() - tail.len();
        Some(start + part.start..start + part.end)
    }

    fn value(&self, tail: &str, ends: &[char]) -> Option<Range<usize>> {
        self.within(tail, value_in(tail, ends))
    }

    fn in_first_shapes(&self, edition: Edition) -> Option<Range<usize>> {
        let Self {
            before,
            name,
            after,
            has_words,
        } = *self;
        if edition.is_token(name) {
            return Some(before.len()..before.len() + name.len());
        }
        if let Some(rest) = after.strip_prefix("://") {
            return self.within(rest, url_secret(rest)?);
        }
        if !edition.is_secret_name(name) {
            return None;
        }
        if let Some(value) = after.strip_prefix('=') {
            return match before.chars().next_back() {
                None if !has_words => self.within(value, 0..value.len()),
                Some('?' | '&') => self.value(value, &[' ', '\n', '&']),
                Some(';') => self.value(value, &['\n', ';']),
                Some(quote @ ('"' | '\'')) => self.value(value, &[quote]),
                _ => self.value(value, &WORD_ENDS),
            };
        }
        // A key in JSON, or a header such as `Authorization: Bearer …`.
        let quoted_key = after
            .strip_prefix(QUOTES)
            .and_then(|it| it.strip_prefix(':'));
        if let Some(value) = quoted_key.map(str::trim_start) {
            return self.value(value, &[',', '}', '\n']);
        }
        if let Some(value) = after.strip_prefix(": ") {
            // In a masked command line that has since been joined, the next argument follows.
            let is_done = edition == Edition::Current && value.split(' ').next() == Some(MASK);
            return self.value(
                value,
                if is_done {
                    &WORD_ENDS
                } else {
                    &['"', '\'', '\n']
                },
            );
        }
        let value = after.strip_prefix(BLANKS)?.trim_start();
        (edition.is_secret_option(name) && !value.starts_with("--"))
            .then(|| self.value(value, &WORD_ENDS))?
    }

    /// `"password" : "x"`, `\"token\":\"x\"`, `secret = x`, `'key' => 'x'` and `Authorization:Bearer x`.
    fn after_loose_separator(&self) -> Option<Range<usize>> {
        if !Edition::Current.is_secret_name(self.name) {
            return None;
        }
        let rest = self
            .after
            .trim_start_matches(['\\', '"', '\''])
            .trim_start();
        let mut separators = ["=>", ":=", "=", ":"].into_iter();
        let value = separators
            .find_map(|it| rest.strip_prefix(it))?
            .trim_start();
        if value.starts_with([':', '=']) || value.starts_with("//") {
            return None;
        }
        if let Some(inside) = value.strip_prefix("\\\"") {
            return self.within(inside, 0..inside.find("\\\"").unwrap_or(inside.len()));
        }
        if value.len() + 1 < self.after.len() || value.starts_with(QUOTES) {
            return self.value(value, &[' ', '\t', '\n', ',', '}', ';']);
        }
        // A bare colon is also in `auth:8080`, `npm run auth:dev` and the image `acme/secret:1.2`.
        let is_header =
            self.name.contains('-') && !value.starts_with(|it: char| it.is_ascii_digit());
        let is_sure = Edition::Current.has_secret_ending(self.name)
            || self.name.starts_with(['X', 'x']) && self.name[1..].starts_with('-')
            || is_header && self.name.to_ascii_lowercase().ends_with("-key");
        let is_in_path =
            (self.before.strip_suffix('/')).is_some_and(|it| it.ends_with(is_name_character));
        if !is_sure || is_in_path {
            return None;
        }
        match self.before.chars().next_back() {
            None if !self.has_words => self.within(value, 0..value.len()),
            Some(quote @ ('"' | '\'')) => self.value(value, &[quote]),
            _ => {
                let first = &value[value_in(value, &WORD_ENDS)];
                let has_scheme = SCHEMES
                    .iter()
                    .any(|scheme| scheme.eq_ignore_ascii_case(first));
                let last = if has_scheme {
                    value[first.len()..].trim_start()
                } else {
                    value
                };
                Some(self.within(value, 0..0)?.start..self.value(last, &WORD_ENDS)?.end)
            }
        }
    }

    /// `Bearer x`, SQL's `PASSWORD 'x'` and `IDENTIFIED BY 'x'`, and the body of a private key.
    fn after_keyword(&self) -> Option<Range<usize>> {
        if self.name == "KEY-----" && self.before.ends_with("PRIVATE ") {
            let body = self.after.trim_start();
            // The line that ends the key has the same words.
            let is_start = self.before.rsplit("-----").next()?.starts_with("BEGIN");
            return is_start
                .then(|| self.within(body, 0..body.find("-----END").unwrap_or(body.len())))?;
        }
        let value = self.after.strip_prefix(BLANKS)?.trim_start();
        let is = |word: &str, keyword| word.eq_ignore_ascii_case(keyword);
        let is_sql = || {
            let previous = self
                .before
                .split_whitespace()
                .next_back()
                .unwrap_or_default();
            is(self.name, "password") || (is(self.name, "by") && is(previous, "identified"))
        };
        (self.name == "Bearer" || (value.starts_with(QUOTES) && is_sql()))
            .then(|| self.value(value, &[' ', '\t', '\n', '"', '\'']))?
    }

    /// The password in `user:x@host` with no scheme, as Go's MySQL driver and proxies take it.
    fn before_host(&self) -> Option<Range<usize>> {
        let rest = self.after.strip_prefix(':')?;
        let word = rest.char_indices().take(LONGEST_PASSWORD);
        let word = word.take_while(|&(_, it)| !it.is_whitespace() && !QUOTES.contains(&it));
        let (end, _) = word.filter(|&(_, it)| it == '@').last()?;
        let (password, host) = (&rest[..end], &rest[end + 1..]);
        let is_path = password
            .trim_start_matches(|it: char| it.is_ascii_digit())
            .starts_with(['/', '\\'])
            || password.ends_with(['/', '\\']);
        let is_other = NOT_USERS.contains(&self.name)
            || host.starts_with("sha256:")
            || password.starts_with(':')
            || password.contains("://");
        let is_driver = host.starts_with("tcp(") || host.starts_with("unix(");
        (is_driver || !(is_path || is_other)).then(|| self.within(rest, 0..end))?
    }

    /// One program's option inside a script or a title: `curl -u x`, `mysql -px`.
    fn after_option(&self, options: &[&str]) -> Option<Range<usize>> {
        let is_start =
            |it: &&&str| self.name == **it || (it.len() == 2 && self.name.starts_with(**it));
        let option = options.iter().find(is_start)?;
        let start = self.before.len() + option.len();
        if self.name != *option {
            let rest = self.after.find(WORD_ENDS).unwrap_or(self.after.len());
            return Some(start..self.before.len() + self.name.len() + rest);
        }
        let value = self.after.trim_start_matches([' ', '\t', '=']);
        (!value.starts_with("--")).then(|| self.value(value, &WORD_ENDS))?
    }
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
