//! Where the table in a CSV file starts and how it is cut, worked out from the top of the file.

use arrow::array::{StringArray, StringBuilder};
use csv::StringRecord;

use super::csv::records;

/// A spreadsheet runs text that starts with one of these as a formula, unless an apostrophe precedes it.
pub(crate) const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}

fn is_comment(record: &StringRecord) -> bool {
    record.get(0).is_some_and(|cell| cell.starts_with("# ")) && filled(record) == 1
}

fn is_number(cell: &str) -> bool {
    cell.trim().parse::<f64>().is_ok()
}

/// Whether two lines are the end of a header that names each column on several lines, as pandas does after `agg`.
fn is_stacked(upper: &StringRecord, lower: &StringRecord) -> bool {
    let leading =
        |line: &StringRecord, blank: bool| line.iter().take_while(|cell| cell.trim().is_empty() == blank).count();
    let indices = leading(lower, false);
    // The names of the index stand alone on the last line, under blanks or the name of a level.
    let names_index = (1..lower.len()).contains(&indices)
        && filled(lower) == indices
        && upper.iter().enumerate().skip(1).all(|(at, cell)| cell.trim().is_empty() == (at < indices))
        && (indices > 1 || upper[0].trim().is_empty());
    // Without an index, the lower line is blank under the parameters and tells apart columns of one name.
    let repeats = || upper.iter().zip(upper.iter().skip(1)).any(|(a, b)| a == b && !a.is_empty());
    let qualifies = leading(lower, true) > 0 && filled(lower) > 1 && !upper.iter().any(is_number) && repeats();
    upper.len() == lower.len() && !lower.iter().any(is_number) && (names_index || qualifies)
}

/// What is wrong with taking the line `at` for the header.
fn header_fault(lines: &[&StringRecord], at: usize) -> Option<&'static str> {
    let above_numbers = lines.iter().position(|line| line.iter().skip(1).any(is_number)).filter(|&first| first >= at);
    let top = &lines[..lines.len().min(above_numbers.unwrap_or(at) + 1).min(at + 4)];
    if top.windows(2).any(|pair| is_stacked(pair[0], pair[1])) {
        Some(
            "its header takes several lines, as pandas writes for grouped columns; join them into one, as with \
             `table.columns = table.columns.map(\"_\".join)`",
        )
    } else if lines[at].iter().all(|cell| is_number(cell) || cell.trim().is_empty()) {
        Some("its first full line holds only numbers; add a header line that names the columns")
    } else {
        None
    }
}

/// The delimiter, and the header line.
pub(super) struct Layout {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// The offset of the first byte after the header.
    pub body: usize,
    /// Why no line of the file can serve as its header.
    fault: Option<&'static str>,
}

impl Layout {
    /// The layout under `delimiter`, and how many of the first lines fit it.
    fn with(text: &str, delimiter: u8) -> Option<(usize, Self)> {
        let mut reader = records(text, delimiter);
        let mut record = StringRecord::new();
        let mut lines = Vec::new();
        while lines.len() < 100 && reader.read_record(&mut record).ok()? {
            if filled(&record) > 0 && !is_comment(&record) {
                lines.push((record.clone(), reader.position().byte() as usize));
            }
        }
        // Titles above the header fill fewer cells than the table's rows do.
        let widest = lines.iter().map(|(line, _)| filled(line)).max().filter(|&widest| widest > 1)?;
        let could_be_header = |line: &StringRecord| filled(line) > 1 && filled(line) + 1 >= widest;
        let first = lines.iter().position(|(line, _)| could_be_header(line))?;
        let words = lines[first..].iter().take_while(|(line, _)| could_be_header(line) && !line.iter().any(is_number));
        let fullest = words.take(3).enumerate().min_by_key(|(_, (line, _))| widest - filled(line));
        let at = first + fullest.map_or(0, |(index, _)| index);
        let (header, body) = &lines[at];
        let mut names: Vec<String> = header.iter().map(|name| unguarded(name.trim()).to_owned()).collect();
        let rows = &lines[at + 1..];
        // R's write.table gives its row names no heading.
        let row_names = |(row, _): &(StringRecord, usize)| row.len() == names.len() + 1 && !row[names.len()].is_empty();
        if !rows.is_empty() && rows.iter().all(row_names) && text[*body..].trim_start().starts_with('"') {
            names.insert(0, String::new());
        }
        let fitting = rows.iter().filter(|(row, _)| row.len() == names.len()).count();
        let fault = header_fault(&lines.iter().map(|(line, _)| line).collect::<Vec<_>>(), at);
        Some((fitting, Self { delimiter, names, body: *body, fault }))
    }

    pub fn find(text: &str) -> Result<Self, &'static str> {
        let layouts = [b'|', b'\t', b';', b','].into_iter().filter_map(|delimiter| Self::with(text, delimiter));
        let has_numbers = |layout: &Self| layout.names.iter().any(|name| name.parse::<f64>().is_ok());
        let likeliest = layouts.max_by_key(|(fitting, layout)| (!has_numbers(layout), *fitting, layout.names.len()));
        let (_, layout) = likeliest.ok_or("it has no header line with commas, semicolons or tabs between the names")?;
        layout.fault.map_or(Ok(layout), Err)
    }

    /// The cells of `text[start..end]`, column by column.
    pub fn cells(&self, text: &str, start: usize, end: usize) -> Result<Vec<StringArray>, String> {
        let mut columns: Vec<StringBuilder> = self.names.iter().map(|_| StringBuilder::new()).collect();
        let mut reader = records(&text[start..end], self.delimiter);
        let mut record = StringRecord::new();
        while reader.read_record(&mut record).map_err(|cause| cause.to_string())? {
            let repeats_header = record.iter().map(str::trim).eq(&self.names);
            if record.iter().all(|cell| cell.trim().is_empty()) || is_comment(&record) || repeats_header {
                continue;
            }
            let needed = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
            if record.len() < needed || record.iter().skip(columns.len()).any(|cell| !cell.trim().is_empty()) {
                let line = text[..start + reader.position().byte() as usize].trim_end().lines().count();
                let found = crate::wording::count(record.len(), "cell");
                let wanted = columns.len();
                return Err(format!("line {line} has {found} but the header has {wanted}; mend or remove that line"));
            }
            let cells = record.iter().map(str::trim).chain(std::iter::repeat(""));
            columns.iter_mut().zip(cells).for_each(|(column, cell)| column.append_value(unguarded(cell)));
        }
        Ok(columns.iter_mut().map(StringBuilder::finish).collect())
    }
}

/// Text without the apostrophe that keeps a spreadsheet from running it.
fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}
