//! Whether a cell's stored values agree with those that it gives now.
//!
//! The sums of libtorch depend on what a cell is batched with, so there its values agree only up to rounding. In a loop
//! that amplifies rounding, some episodes then take another course altogether, and the values agree only as two samples
//! do. The metrics that have a standard error show which of the two has happened.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};

/// How many standard errors two samples may be apart.
const STANDARD_ERRORS: f64 = 4.0;
/// A mean that has moved by more than this share has episodes that took another course.
const SAME_COURSE: f64 = 1e-5;
/// How many times further than a mean another value may move, such as a maximum that one episode decides.
const LEVERAGE: f64 = 100.0;
/// The share by which rounding may move a value. It is ten times what `check` allows between back ends.
const ROUNDING: f64 = 1e-2;
/// What rounding may leave of a value that should be zero, such as a correlation or a difference.
const NEGLIGIBLE: f64 = 1e-4;

/// How alike two computations of a cell must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// The same in every bit.
    Bits,
    /// The same but for rounding, and what comes of it.
    Rounding,
}

/// One cell's values in one column.
pub struct Compared {
    /// The further table that the column belongs to, if it is not one of the results.
    pub table: Option<&'static str>,
    pub name: String,
    pub stored: ArrayRef,
    pub fresh: ArrayRef,
}

impl Compared {
    /// The stored and the fresh value. For several rows it is their mean, which a single stray episode hardly moves.
    fn means(&self) -> [Option<f64>; 2] {
        [&self.stored, &self.fresh].map(|values| {
            let numbers = cast(values, &DataType::Float64).ok()?;
            let sum: f64 = numbers.as_primitive::<Float64Type>().iter().flatten().sum();
            let count = numbers.len() - numbers.null_count();
            (count > 0).then(|| sum / count as f64)
        })
    }

    /// The difference between the two values and the larger of their sizes, if both exist.
    fn gap_and_size(&self) -> Option<(f64, f64)> {
        let [stored, fresh] = self.means();
        Some(((stored? - fresh?).abs(), stored?.abs().max(fresh?.abs())))
    }

    /// The larger of its two standard errors, if it has one among a cell's `columns`.
    fn standard_error(&self, columns: &[Compared]) -> Option<f64> {
        let is_its =
            |other: &&Compared| other.table == self.table && other.name.strip_suffix("_se") == Some(&self.name);
        Some(columns.iter().find(is_its)?.gap_and_size()?.1)
    }
}

/// The first of one cell's `columns` whose values do not agree.
pub fn first_difference(columns: &[Compared], strictness: Strictness) -> Option<&Compared> {
    let mut unequal = columns.iter().filter(|column| *column.stored != *column.fresh);
    if strictness == Strictness::Bits {
        return unequal.next();
    }
    let spread = sampling_spread(columns);
    unequal.find(|column| !agrees(column, columns, spread))
}

/// The share by which two samples of this cell may differ, or 0 if all episodes took the same course.
fn sampling_spread(columns: &[Compared]) -> f64 {
    let metrics = columns.iter().filter_map(|column| Some((column.gap_and_size()?, column.standard_error(columns)?)));
    let moved = metrics.filter(|&((gap, size), _)| gap > SAME_COURSE * size);
    moved.map(|((gap, size), error)| (STANDARD_ERRORS * error).min(LEVERAGE * gap) / size).fold(0.0, f64::max)
}

fn agrees(column: &Compared, columns: &[Compared], spread: f64) -> bool {
    let is_label = !column.stored.data_type().is_numeric() && column.table.is_none();
    let Some((gap, size)) = column.gap_and_size().filter(|_| !is_label) else { return false };
    if let Some(error) = column.standard_error(columns) {
        return gap <= STANDARD_ERRORS * error + 1e-3 * size;
    }
    let is_real = column.stored.data_type().is_floating();
    if !is_real && column.table.is_none() && spread == 0.0 {
        return false;
    }
    let floor = match is_real {
        // A squared error is never a difference, and may be tiny in earnest.
        true if column.name.contains("mse") => NEGLIGIBLE * NEGLIGIBLE,
        true => NEGLIGIBLE + ROUNDING * spread,
        false if spread > 0.0 => 1.0,
        false => NEGLIGIBLE,
    };
    gap <= (ROUNDING + spread) * size + floor
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{BooleanArray, Float64Array, Int64Array, StringArray};

    use super::*;

    fn pair<A: Array + 'static>(name: &str, stored: A, fresh: A) -> Compared {
        Compared { table: None, name: name.to_owned(), stored: Arc::new(stored), fresh: Arc::new(fresh) }
    }

    fn real(name: &str, stored: f64, fresh: f64) -> Compared {
        pair(name, Float64Array::from(vec![stored]), Float64Array::from(vec![fresh]))
    }

    fn count(name: &str, stored: i64, fresh: i64) -> Compared {
        pair(name, Int64Array::from(vec![stored]), Int64Array::from(vec![fresh]))
    }

    fn difference(columns: &[Compared]) -> Option<&str> {
        first_difference(columns, Strictness::Rounding).map(|column| column.name.as_str())
    }

    #[test]
    fn one_bit_is_a_difference_only_where_bits_are_promised() {
        let columns = [real("horizon", 12.5, 12.5f64.next_up())];
        assert!(first_difference(&columns, Strictness::Bits).is_some());
        assert_eq!(difference(&columns), None);
    }

    #[test]
    fn every_kind_of_column_is_compared_in_a_study_without_standard_errors() {
        for wrong in [
            real("horizon", 12.0, 12.5),
            real("first_nmse", 1e-6, 2e-6),
            real("raw_corr", 0.001, -0.001),
            count("model_parameters", 68_000, 68_001),
            pair("censored", BooleanArray::from(vec![true]), BooleanArray::from(vec![false])),
            pair("status", StringArray::from(vec!["ok"]), StringArray::from(vec!["diverged"])),
            pair("peak_nmse", Float64Array::from(vec![Some(1.0)]), Float64Array::from(vec![None])),
        ] {
            let name = wrong.name.clone();
            let columns = [real("obs_var", 2.0, 2.0001), real("tv_gap", 1e-6, -1e-6), wrong];
            assert_eq!(difference(&columns), Some(&*name));
        }
    }

    #[test]
    fn a_metric_may_move_by_four_standard_errors() {
        let cell = |fresh| [real("mean_dist", 1.0, fresh), real("mean_dist_se", 0.01, 0.01)];
        assert_eq!(difference(&cell(1.039)), None);
        assert_eq!(difference(&cell(1.045)), Some("mean_dist"));
    }

    #[test]
    fn the_other_columns_may_move_as_a_sample_does_only_if_episodes_took_another_course() {
        let cell = |mean, other| [real("mean_dist", 1.0, mean), real("mean_dist_se", 0.05, 0.05), other];
        // Four standard errors are a fifth of the mean.
        for other in [|| real("max_dist", 3.0, 3.4), || count("diverged_episodes", 0, 1)] {
            assert_eq!(difference(&cell(1.000001, other())), Some(&*other().name));
            assert_eq!(difference(&cell(1.02, other())), None);
        }
        assert_eq!(difference(&cell(1.02, real("max_dist", 3.0, 6.0))), Some("max_dist"));
        assert_eq!(difference(&cell(1.0001, real("max_dist", 3.0, 3.4))), Some("max_dist"));
    }

    #[test]
    fn a_further_table_is_compared_by_its_means() {
        let curve = |fresh: Vec<f64>| {
            let rows = pair("nmse", Float64Array::from(vec![0.1, 0.2, 0.3]), Float64Array::from(fresh));
            [Compared { table: Some("curves"), ..rows }]
        };
        assert_eq!(difference(&curve(vec![0.1, 0.2001, 0.3])), None);
        assert_eq!(difference(&curve(vec![0.1, 0.25, 0.3])), Some("nmse"));
        assert_eq!(difference(&curve(vec![0.1, 0.2])), Some("nmse"));
        assert_eq!(difference(&curve(vec![])), Some("nmse"));
    }
}
