//! The variables that set an option.

/// For clap's `env`: the name, unless the variable is empty, as a CI input that nobody set is.
/// It is passed over and not removed, since the command must get its environment as it was.
pub fn unless_empty(name: &'static str) -> Option<&'static str> {
    let is_empty = std::env::var_os(name).is_some_and(|value| value.is_empty());
    (!is_empty).then_some(name)
}
