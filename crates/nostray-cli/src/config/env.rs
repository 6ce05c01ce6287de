//! Reads environment variables without the white space around them, such as the carriage return
//! that a `.env` file from Windows leaves. The environment itself is never changed, since the
//! command must get it as it was.

use std::ffi::{OsStr, OsString};

use clap::builder::{FalseyValueParser, PossibleValue, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, Command, Error};

/// `None` if the variable is unset or blank, as a CI input that nobody set is.
pub fn read(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    Some(trim(&value).to_owned()).filter(|value| !value.is_empty())
}

/// For clap's `env` attribute: returns the name, or `None` if the variable is blank, so that clap
/// ignores the variable.
pub fn unless_empty(name: &'static str) -> Option<&'static str> {
    let is_blank = std::env::var_os(name).is_some() && read(name).is_none();
    (!is_blank).then_some(name)
}

/// For clap's `mut_args`: the same option, which no environment variable sets.
pub fn without_variable(option: Arg) -> Arg {
    option.env(None)
}

fn trim(value: &OsStr) -> &OsStr {
    value.to_str().map_or(value, |text| text.trim().as_ref())
}

/// Wraps an option's parser so that it trims a value from the environment. A value from the command
/// line is left as typed.
#[derive(Clone)]
pub struct Trimmed<P>(pub P);

/// The parser of a switch that has a variable.
pub fn switch() -> Trimmed<FalseyValueParser> {
    Trimmed(FalseyValueParser::new())
}

impl<P: TypedValueParser> TypedValueParser for Trimmed<P> {
    type Value = P::Value;

    fn parse_ref(
        &self,
        command: &Command,
        option: Option<&Arg>,
        value: &OsStr,
    ) -> Result<P::Value, Error> {
        self.0.parse_ref(command, option, value)
    }

    fn parse_ref_(
        &self,
        command: &Command,
        option: Option<&Arg>,
        value: &OsStr,
        source: ValueSource,
    ) -> Result<P::Value, Error> {
        match source {
            ValueSource::EnvVariable => self.parse_ref(command, option, trim(value)),
            _ => self.parse_ref(command, option, value),
        }
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}
