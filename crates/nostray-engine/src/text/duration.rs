use std::fmt;
use std::time::Duration;

use super::escape;

const UNITS: [(&str, f64); 5] = [
    ("ms", 0.001),
    ("s", 1.0),
    ("m", 60.0),
    ("h", 3600.0),
    ("d", 86400.0),
];

/// Reads a duration as the `nostray` command does: seconds (`1.5`), or a number with `ms`, `s`,
/// `m`, `h` or `d`.
///
/// ```
/// # use nostray_engine::text as nostray;
/// assert_eq!(nostray::parse_duration("1.5m"), Ok(std::time::Duration::from_secs(90)));
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, ParseDurationError> {
    let with_unit = UNITS
        .iter()
        .find_map(|&(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
    let (number, seconds) = with_unit.unwrap_or((text, 1.0));
    match number.parse::<f64>() {
        // Rounding must not turn a tiny timeout into 0, which means none.
        Ok(number) if number > 0.0 => Ok(Duration::try_from_secs_f64(number * seconds)
            .map_or(Duration::MAX, |duration| {
                duration.max(Duration::from_nanos(1))
            })),
        Ok(0.0) => Ok(Duration::ZERO),
        _ => Err(ParseDurationError(text.into())),
    }
}

/// Some text is not a duration. The message names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseDurationError(String);

impl fmt::Display for ParseDurationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "'{}' is not a duration: write it like 500ms, 1.5, 30s, 2m, 1h or 1d",
            escape(&self.0)
        )
    }
}

impl std::error::Error for ParseDurationError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_read() {
        let millis = ["0", "1.5", "250ms", ".5s", "2m", "1h", "1d"]
            .map(|text| parse_duration(text).unwrap().as_millis());
        assert_eq!(millis, [0, 1500, 250, 500, 120_000, 3_600_000, 86_400_000]);
    }

    #[test]
    fn extremes_neither_vanish_nor_overflow() {
        assert_eq!(parse_duration("1e-30"), Ok(Duration::from_nanos(1)));
        assert_eq!(parse_duration("0ms"), Ok(Duration::ZERO));
        assert_eq!(parse_duration("1e30d"), Ok(Duration::MAX));
    }

    #[test]
    fn a_mistake_is_named() {
        for text in ["", "soon", "-1", "1 s", "5x", "1m30s", "nan", "ms", "1,5"] {
            assert!(
                parse_duration(text)
                    .unwrap_err()
                    .to_string()
                    .contains(&format!("'{text}'"))
            );
        }
    }
}
