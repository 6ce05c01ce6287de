//! Amounts of memory as text.

use super::escape;

const UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

/// Reads bytes, or a number with `K`, `M`, `G` or `T` in either case. As in Docker, each unit is
/// 1024 of the one before, whether or not `B` or `iB` follows it.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let digits = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let unit = text[digits.len()..].to_ascii_uppercase();
    let is_spelled = |name: &&str| match unit.strip_prefix(name) {
        Some("IB" | "I") => !name.is_empty(),
        rest => matches!(rest, Some("" | "B")),
    };
    let number = digits.trim_end().parse::<f64>().ok();
    match (
        number.filter(|number| *number >= 0.0),
        UNITS.iter().position(is_spelled),
    ) {
        // Rounding must not turn a tiny limit into 0, which means none.
        (Some(number), Some(power)) => Ok((number * 1024_f64.powi(power as i32)).ceil() as u64),
        _ => Err(format!(
            "'{}' is not a size: write it like 512M, 2GiB or 1.5g",
            escape(text)
        )),
    }
}

pub fn human_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog(1024) as usize).min(UNITS.len() - 1);
    let number = bytes as f64 / 1024_f64.powi(power as i32);
    match power {
        0 => format!("{bytes} B"),
        _ => format!("{} {}iB", (number * 10.0).round() / 10.0, UNITS[power]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_and_written() {
        for (text, bytes, written) in [
            ("512M", 512 << 20, "512 MiB"),
            ("2GiB", 2 << 30, "2 GiB"),
            ("1.5g", 3 << 29, "1.5 GiB"),
            ("64 kb", 64 << 10, "64 KiB"),
            ("1Ti", 1 << 40, "1 TiB"),
            ("1000", 1000, "1000 B"),
            ("0.1B", 1, "1 B"),
            ("0", 0, "0 B"),
        ] {
            assert_eq!(parse_size(text), Ok(bytes));
            assert_eq!(human_size(bytes), written);
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for text in ["", "M", "-1G", "1X", "1iB", "1MM", "nan", "inf", "1,5g"] {
            assert!(parse_size(text).unwrap_err().contains(&format!("'{text}'")));
        }
    }
}
