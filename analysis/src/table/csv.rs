//! CSV files as pandas, R and spreadsheets save them.
//!
//! A column is numeric if all its cells are; otherwise it is text, and using it as a number is an error that names the
//! cell.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use csv::ReaderBuilder;
use rayon::prelude::*;

use super::layout::Layout;
use super::source::Source;
use super::spelling::Spelling;
use super::{About, Table};
use crate::conventions::{Conventions, Role};
use crate::{Error, Result};

/// How the usual writers spell a missing number.
const MISSING: [&str; 14] = [
    "na", "nan", "n/a", "null", "none", "<na>", "-", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!",
];

const PIECE_BYTES: usize = 4 << 20;

pub(super) fn records(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// The values in a list such as `a,"b,c"`.
pub(crate) fn split_record(text: &str) -> Vec<String> {
    match records(text.trim(), b',').records().next() {
        Some(Ok(record)) => record.iter().map(str::to_owned).collect(),
        _ => vec![text.to_owned()],
    }
}

/// Offsets that cut `text[start..]` at line ends outside quotes.
fn cuts(text: &str, start: usize) -> Vec<usize> {
    let mut cuts = vec![start];
    let mut quotes = 0;
    let mut at = start;
    while at < text.len() {
        let from = text.len().min(at + if quotes % 2 == 0 { PIECE_BYTES } else { 0 });
        let line_end = text.as_bytes()[from..].iter().position(|&byte| byte == b'\n');
        let end = line_end.map_or(text.len(), |offset| from + offset + 1);
        quotes += text.as_bytes()[at..end].iter().filter(|&&byte| byte == b'"').count();
        if quotes % 2 == 0 || end == text.len() {
            cuts.push(end);
        }
        at = end;
    }
    cuts
}

/// The pieces of a column parsed by `parse`, if it takes every cell that is not missing.
fn parsed<T, A: FromIterator<Option<T>> + arrow::array::Array + 'static>(
    pieces: &[StringArray],
    parse: impl Fn(&str) -> Option<T> + Sync,
) -> Option<Vec<ArrayRef>> {
    let missing = |cell: &str| cell.is_empty() || MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell));
    let cell = |cell: Option<&str>| {
        let cell = cell.unwrap_or_default();
        parse(cell).map(Some).or_else(|| missing(cell).then_some(None))
    };
    pieces.par_iter().map(|piece| Some(Arc::new(piece.iter().map(cell).collect::<Option<A>>()?) as ArrayRef)).collect()
}

/// Whether a cell could be a whole number with one mark between its thousands.
fn could_be_thousands(cell: &str, mark: char) -> bool {
    cell.trim_start_matches('-').split_once(mark).is_some_and(|(high, low)| {
        (1..=3).contains(&high.len())
            && high.parse::<u16>().is_ok()
            && !high.starts_with('0')
            && low.len() == 3
            && low.parse::<u16>().is_ok()
    })
}

fn any_cell(pieces: &[StringArray], test: impl Fn(&str) -> bool + Sync) -> bool {
    pieces.par_iter().any(|piece| piece.iter().flatten().any(&test))
}

/// A column in the first type that fits all its cells.
pub(super) fn typed(pieces: &[StringArray], decimal_comma: bool, zero_label: Option<&str>) -> Vec<ArrayRef> {
    let float = |cell: &str| match cell.parse::<f64>() {
        Ok(x) => Some(x),
        Err(_) if decimal_comma => cell.replacen(',', ".", 1).parse().ok(),
        Err(_) => None,
    };
    let number = |cell: &str| {
        let percent = || float(cell.strip_suffix('%')?.trim_end()).and_then(|x| format!("{x}e-2").parse().ok());
        float(cell).or_else(percent).or(zero_label.filter(|word| word.eq_ignore_ascii_case(cell)).map(|_| 0.0))
    };
    // Whole numbers past 2⁶³ are hashes or seeds, which rounding would merge.
    let too_long = |cell: &str| cell.len() > 18 && cell.parse::<u64>().is_ok_and(|whole| whole > i64::MAX as u64);
    let text = |piece: &StringArray| {
        Arc::new(piece.iter().map(|cell| cell.filter(|cell| *cell != "NA")).collect::<StringArray>()) as ArrayRef
    };
    parsed::<i64, Int64Array>(pieces, |cell| cell.parse().ok())
        .or_else(|| parsed::<f64, Float64Array>(pieces, |cell| number(cell).filter(|_| !too_long(cell))))
        .or_else(|| parsed::<bool, BooleanArray>(pieces, |cell| cell.to_ascii_lowercase().parse().ok()))
        .unwrap_or_else(|| pieces.iter().map(text).collect())
}

pub(super) fn read(path: &Path, text: &str, conventions: &Conventions) -> Result<Table> {
    let layout = Layout::find(text).map_err(|cause| Error::read(path, cause))?;
    let cuts = cuts(text, layout.body);
    let pieces: Vec<_> = cuts.par_windows(2).map(|ends| layout.cells(text, ends[0], ends[1])).collect();
    let mut columns = vec![Vec::new(); layout.names.len()];
    for piece in pieces {
        let piece = piece.map_err(|cause| Error::read(path, cause))?;
        columns.iter_mut().zip(piece).for_each(|(column, cells)| column.push(cells));
    }

    // One cell such as 0,5 settles what the commas of the whole file mean; 1,234 alone does not.
    let proves_comma = |cell: &str| {
        cell.contains(',') && !could_be_thousands(cell, ',') && cell.replacen(',', ".", 1).parse::<f64>().is_ok()
    };
    let has_point = |cell: &str| cell.contains('.') && !could_be_thousands(cell, '.') && cell.parse::<f64>().is_ok();
    let decimal_point = || columns.iter().any(|pieces| any_cell(pieces, has_point));
    let decimal_comma =
        text.contains(',') && !decimal_point() && columns.iter().any(|pieces| any_cell(pieces, proves_comma));
    // Beside decimal commas, or the semicolons that go with them, 1.234 may well be a thousand and more. So may 1.020
    // beside 950, since no program pads one number and not another.
    let may_group = decimal_comma || (layout.delimiter != b',' && !decimal_point());
    for (name, pieces) in layout.names.iter().zip(&columns).filter(|_| may_group) {
        let is_likely = decimal_comma || layout.delimiter == b';';
        let has_whole = any_cell(pieces, |cell| cell.parse::<i16>().is_ok());
        let is_grouped =
            |cell: &&str| could_be_thousands(cell, '.') && (is_likely || (has_whole && cell.ends_with('0')));
        if let Some(cell) = pieces.iter().flatten().flatten().find(is_grouped) {
            let cure = "save it without separators between thousands, or as CSV with commas if that is a decimal point";
            return Err(Error::read(path, format!("`{cell}` in column `{name}` may be a thousand and more; {cure}")));
        }
    }
    // A column without a name holds the row numbers of pandas or R.
    let named = layout.names.into_iter().zip(columns).filter(|(name, _)| !name.is_empty());
    let mut table = Table::assemble([], About::default())?;
    for (name, pieces) in named {
        let zero_label = conventions.roles.iter().find_map(|(column, role)| match role {
            Role::ZeroLabel(word) if column.eq_ignore_ascii_case(&name) => Some(word.as_str()),
            _ => None,
        });
        let arrays = typed(&pieces, decimal_comma, zero_label);
        let is_numeric = arrays.first().is_some_and(|array| array.data_type().is_numeric());
        let spelling = if is_numeric { Spelling::of(pieces) } else { Spelling::default() };
        table.push_spelled(name, Source::Arrays(arrays), spelling)?;
    }
    Ok(table)
}
