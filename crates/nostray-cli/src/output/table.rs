//! Lines up the columns of a table.

use std::fmt::Write;

/// Each row has its cells, of which an empty one is shown as a dash, and a text of any length.
pub fn align<const N: usize>(rows: &[([String; N], String)]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|(cells, _)| cells[column].chars().count());
        lengths.max().unwrap_or_default()
    });
    let mut text = String::new();
    for (cells, last) in rows {
        for (cell, width) in cells.iter().zip(widths) {
            let _ = write!(
                text,
                "{:width$}  ",
                if cell.is_empty() { "-" } else { cell }
            );
        }
        let _ = writeln!(text, "{last}");
    }
    text
}
