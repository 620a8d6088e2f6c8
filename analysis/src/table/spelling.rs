//! Cells of a CSV file that are one number, but may be two names: `3.1` and `3.10`, or `7` and `007`.

use std::collections::HashMap;

use arrow::array::StringArray;
use rayon::prelude::*;

/// Whether a number is negative, and its digits before and after the point.
type Digits<'a> = (bool, &'a str, &'a str);

/// A plain decimal's digits, and how many needless zeros lead and trail them. `4.0` has none: programs write whole
/// numbers both ways.
fn parts(cell: &str) -> Option<(Digits<'_>, [usize; 2])> {
    let digits = cell.trim_start_matches('-');
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let high = whole.trim_start_matches('0');
    let low = fraction.trim_end_matches('0');
    let leading = whole.len().saturating_sub(high.len().max(1));
    let trailing = if low.is_empty() { 0 } else { fraction.len() - low.len() };
    let is_plain = !digits.is_empty() && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    is_plain.then_some(((cell.starts_with('-'), high, low), [leading, trailing]))
}

/// The text of a numeric column.
#[derive(Default)]
pub(super) struct Spelling(pub Vec<StringArray>);

impl Spelling {
    /// Keeps the text only if it could hold twins.
    pub fn of(pieces: Vec<StringArray>) -> Self {
        let is_padded = |cell: &str| parts(cell).is_some_and(|(_, zeros)| zeros != [0; 2]);
        let is_needed = pieces.par_iter().any(|piece| piece.iter().flatten().any(is_padded));
        if is_needed { Self(pieces) } else { Self::default() }
    }

    /// Two cells that differ only in needless zeros.
    pub fn twins(&self) -> Option<[&str; 2]> {
        let mut first_with = HashMap::new();
        self.0.iter().flatten().flatten().find_map(|cell| {
            let (number, zeros) = parts(cell)?;
            let (first, its_zeros) = *first_with.entry(number).or_insert((cell, zeros));
            (its_zeros != zeros).then_some([first, cell])
        })
    }
}
