//! The options that every analysis takes, and the rows that they select.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Grouping, Held, Reduce, filter};
use crate::error::refuse;
use crate::table::{Factor, Key, Value, names};
use crate::wording::{count, list};
use crate::{Result, Table};

/// Which rows to analyse, and how to group them.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Scope {
    /// Keep the rows where A=V, A=V1,V2, A!=V, A<V, V1<=A<=V2 or the like holds (repeat it, or use `and`, `or` and `not`)
    #[arg(long = "where", value_name = "CONDITION")]
    pub conditions: Vec<String>,
    /// Further conditions, which the program made itself.
    #[arg(skip)]
    pub held: Vec<Held>,
    /// One output row for each value of these parameters, or `none` [default: all that vary but the seed]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub by: Option<Vec<String>>,
    /// The column that tells independent replicates apart, or `none` [default: seed]
    #[arg(long, value_name = "COLUMN")]
    pub unit: Option<String>,
    /// How a seed's rows in one group are combined: mean, median, min, max, sd, cv, q90 and the like
    #[arg(long, value_name = "HOW", default_value_t)]
    pub reduce: Reduce,
    /// Judge a metric of the surviving episodes as it is, even where failing early flatters it
    #[arg(long)]
    pub survivors: bool,
}

/// The rows of a table that an analysis looks at, and the notes that it has gathered so far.
pub(crate) struct Selection<'a> {
    pub table: &'a Table,
    pub scope: &'a Scope,
    /// The seed of each row; all null if the table is one replicate.
    pub unit: Key,
    /// `None` keeps every row.
    pub keep: Option<Vec<bool>>,
    pub notes: Vec<String>,
}

impl<'a> Selection<'a> {
    pub fn new(table: &'a Table, scope: &'a Scope) -> Result<Self> {
        let is_ours = table.about.study.is_some() || table.find(names::CELL_ID).is_some();
        let selection = Self::lenient(table, scope)?;
        if scope.unit.is_none() && !selection.has_seeds() && table.rows() > 0 {
            if !is_ours {
                let columns = list(table.names());
                refuse!("the table has no `seed` column; name the column of replicates with --unit (it has {columns})");
            } else if selection.listed_parameters().is_none_or(|listed| listed.is_empty()) {
                refuse!("the table has no seeds or parameters of its own; add those of its results with --join DIR");
            }
        }
        Ok(selection)
    }

    /// Like [`Self::new`], but any table without seeds counts as one replicate.
    pub fn lenient(table: &'a Table, scope: &'a Scope) -> Result<Self> {
        let unit = match scope.unit.as_deref() {
            None => table.optional_factor(names::SEED)?,
            Some(name) if name == "none" && table.find(name).is_none() => None,
            Some(name) => Some(table.factor(name)?),
        };
        let unit = unit.unwrap_or_else(|| Arc::new(Factor::null("", table.rows())));
        let mut selection = Self { table, scope, unit, keep: None, notes: table.notes.clone() };
        for condition in &scope.conditions {
            let keep = selection.keep.get_or_insert_with(|| vec![true; table.rows()]);
            filter::apply(condition, table, keep, &mut selection.notes)?;
        }
        if table.rows() > 0 && selection.keep.as_ref().is_some_and(|keep| !keep.contains(&true)) {
            refuse!("no row meets {}; loosen --where", scope.conditions.join(" and "));
        }
        for held in &scope.held {
            let (key, codes) = held.codes(table)?;
            let mut wanted = vec![false; key.levels.len()];
            codes.iter().for_each(|&code| wanted[code as usize] = true);
            selection.restrict(&key, |code| wanted[code as usize]);
        }
        selection.drop_seedless_rows()?;
        Ok(selection)
    }

    /// Rows without a seed cannot be told from replicates of each other, and a spreadsheet's totals are no seed.
    fn drop_seedless_rows(&mut self) -> Result<()> {
        let unit = self.unit.clone();
        if let Some(Value::Text(last)) = unit.levels.iter().rfind(|level| !level.is_null())
            && matches!(&unit.levels[0], Value::Text(first) if first.parse::<u16>().is_ok())
            && last.parse::<f64>().is_err()
            && !last.bytes().all(|byte| byte.is_ascii_hexdigit())
            && unit.codes.iter().enumerate().any(|(row, _)| self.keeps(row) && unit.label(row as u32) == **last)
        {
            refuse!("column `{}` has `{last}` among its numbers; remove that row, or mend it", unit.name);
        }
        if unit.levels.len() > 1 && unit.levels.last().is_some_and(Value::is_null) {
            let null = unit.levels.len() as u32 - 1;
            if let rows @ 1.. = (0..unit.codes.len()).filter(|&row| self.keeps(row) && unit.codes[row] == null).count()
            {
                self.notes.push(format!("Left out for having no {}: {}.", unit.name, count(rows, "row")));
            }
            self.restrict(&unit, |code| code != null);
        }
        Ok(())
    }

    pub fn has_seeds(&self) -> bool {
        !self.unit.name.is_empty()
    }

    pub fn keeps(&self, row: usize) -> bool {
        self.keep.as_ref().is_none_or(|keep| keep[row])
    }

    /// Keeps only the rows whose code in `key` is `wanted`.
    pub fn restrict(&mut self, key: &Factor, wanted: impl Fn(u32) -> bool + Sync) {
        let keep = self.keep.get_or_insert_with(|| vec![true; key.codes.len()]);
        keep.par_iter_mut().zip(&key.codes[..]).for_each(|(keep, &code)| *keep &= wanted(code));
    }

    /// The selected rows in groups, ordered by `outer` and then by `inner`.
    pub fn group(&self, outer: &[Key], inner: &[Key]) -> Grouping {
        Grouping::new(outer.iter().chain(inner).map(Arc::as_ref), self.table.rows(), self.keep.as_deref())
    }
}
