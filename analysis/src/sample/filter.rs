//! `--where`: which rows meet a condition.

use arrow::datatypes::DataType;
use rayon::prelude::*;

use crate::error::refuse;
use crate::expr::Expr;
use crate::table::{Value, conventions, split_record};
use crate::{Result, Table};

/// Clears `keep` for the rows that fail `condition`, and notes those that it cannot judge.
pub(super) fn apply(condition: &str, table: &Table, keep: &mut [bool], notes: &mut Vec<String>) -> Result<()> {
    let Some(at) = condition.find(['=', '<', '>', '!']) else {
        refuse!("`{condition}` is not a condition; write A=V, A=V1,V2, A!=V, A<V, A<=V, A>V or A>=V");
    };
    let (left, rest) = condition.split_at(at);
    let (operator, right) = rest.split_at(if rest[1..].starts_with('=') { 2 } else { 1 });
    let column = table.find(left);

    if let (Some(name), "=" | "==" | "!=") = (column, operator) {
        let factor = table.factor(name)?;
        let whole = factor.find(right);
        if whole.is_ok() || table.find(right).is_none() {
            let mut listed = vec![false; factor.levels.len()];
            for code in if whole.is_ok() {
                vec![whole]
            } else {
                split_record(right).iter().map(|text| factor.find(text)).collect()
            } {
                match code {
                    Ok(code) => listed[code as usize] = true,
                    Err(_) if table.rows() == 0 => {}
                    Err(absent) if operator == "!=" => {
                        notes.push(format!("`{condition}` leaves nothing out: {absent}"))
                    }
                    Err(absent) => return Err(absent),
                }
            }
            let wanted = operator != "!=";
            keep.par_iter_mut()
                .zip(&factor.codes[..])
                .for_each(|(keep, &code)| *keep &= listed[code as usize] == wanted);
            return Ok(());
        }
    }

    // In single precision 0.1 is above 0.1, so the limit is rounded as the column was.
    let condition = match (column, conventions::parse(left.trim(), right.trim())) {
        (Some(name), Value::Float(limit)) if table.kind(name)? == DataType::Float32 => {
            format!("`{name}`{operator}{:e}", f64::from(limit as f32))
        }
        (Some(name), _) if name != left.trim() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            format!("`{name}`{operator}{right}")
        }
        _ => condition.to_owned(),
    };
    let truths = Expr::parse(&condition, table)?.evaluate(table)?;
    let judge = |(keep, &truth): (&mut bool, &f64)| {
        let unknown = *keep && truth.is_nan();
        *keep &= truth == 1.0;
        usize::from(unknown)
    };
    if let unknown @ 1.. = keep.par_iter_mut().zip(&truths[..]).map(judge).sum() {
        notes.push(format!(
            "Left out because `{condition}` meets a null there: {}.",
            crate::wording::count(unknown, "row")
        ));
    }
    Ok(())
}
