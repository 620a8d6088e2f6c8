//! Printing one object, as `plan`, `status` and `verify` do.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray};
use serde_json::Value as Json;
use wmsweep_analysis::output::{Format, Output};

use wmsweep_core::words::count;

/// Prints `record`: as JSON, as a CSV table of one row, or with a line for each key that has something to say.
pub fn print(record: &Json, format: Format) -> Result<()> {
    let fields = record.as_object().into_iter().flatten();
    let mut out = std::io::stdout().lock();
    match format {
        Format::Json => writeln!(out, "{record:#}")?,
        Format::Csv => {
            let column = |value: &Json| -> ArrayRef {
                match value {
                    Json::Bool(flag) => Arc::new(BooleanArray::from(vec![*flag])),
                    Json::Number(number) if number.is_f64() => Arc::new(Float64Array::from(vec![number.as_f64()])),
                    Json::Number(number) => Arc::new(arrow::array::Int64Array::from(vec![number.as_i64()])),
                    other => {
                        Arc::new(StringArray::from(vec![Some(lines(other).join("; ")).filter(|text| !text.is_empty())]))
                    }
                }
            };
            Output::new(RecordBatch::try_from_iter(fields.map(|(key, value)| (key, column(value))))?)
                .write(format, &mut out)?;
        }
        Format::Table => {
            let width = fields.clone().map(|(key, _)| key.len()).max().unwrap_or(0);
            for (key, value) in fields {
                for (index, line) in lines(value).iter().enumerate() {
                    writeln!(out, "{:width$}  {line}", if index == 0 { key.as_str() } else { "" })?;
                }
            }
        }
    }
    Ok(())
}

fn lines(value: &Json) -> Vec<String> {
    match value {
        Json::Null => Vec::new(),
        Json::String(text) => vec![text.clone()],
        Json::Bool(flag) => vec![if *flag { "yes" } else { "no" }.to_owned()],
        Json::Number(number) => vec![number.as_u64().map_or_else(|| number.to_string(), count)],
        Json::Array(items) => items.iter().flat_map(lines).collect(),
        Json::Object(fields) => {
            vec![
                fields
                    .iter()
                    .map(|(key, value)| format!("{key}: {}", lines(value).join(" ")))
                    .collect::<Vec<_>>()
                    .join("; "),
            ]
        }
    }
}
