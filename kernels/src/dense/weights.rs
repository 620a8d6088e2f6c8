//! A layer's weights as the right factor of products, in either precision.

use std::cell::RefCell;

use super::matrix::Matrix;
use super::product::{Finish, Left, Right, Start, product};
use super::rounded::{Rounded, words};
use crate::model::Precision;
use crate::simd::{InstructionSet, Isa, MAX_LANES, with_isa};

thread_local! {
    /// The left factor of a rounded product. It keeps its memory from one to the next.
    static SCRATCH: RefCell<Rounded> = RefCell::default();
}

/// A right factor that serves many products: a layer's weights, or their transpose.
pub(crate) struct Weights {
    /// A row for each input, and perhaps a row of biases. Only those in f32 may change.
    pub values: Matrix,
    inputs: usize,
    rounded: Option<Rounded>,
}

impl Weights {
    pub fn new(values: Matrix, inputs: usize, precision: Precision) -> Self {
        // So few inputs would each take a word of their own, and gain nothing. The raw observation thus stays exact.
        let rounds = precision == Precision::Int16 && inputs > MAX_LANES;
        let rounded =
            rounds.then(|| with_isa!(InstructionSet::best(), simd => Rounded::of_columns(simd, &values, inputs)));
        Self { values, inputs, rounded }
    }

    /// Multiplies the first `rows` rows of `input` by the weights.
    pub fn apply<S: Isa>(&self, simd: S, rows: usize, input: &Matrix, start: Start, out: &mut Matrix, finish: Finish) {
        let bias = if start == Start::Bias { self.values.row(self.inputs) } else { &[] };
        let Some(weights) = &self.rounded else {
            let right = Right { values: &self.values, bias, units: None };
            return product(simd, Left::plain(input, rows, self.inputs), right, start, (out, 0), finish);
        };
        SCRATCH.with_borrow_mut(|inputs| {
            inputs.take_rows(simd, input, rows, self.inputs);
            let right = Right { values: &weights.words, bias, units: Some([&inputs.units, &weights.units]) };
            product(simd, Left::plain(&inputs.words, rows, words(self.inputs)), right, start, (out, 0), finish);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(rows: usize, columns: usize, value: impl Fn(usize, usize) -> f32) -> Matrix {
        let mut matrix = Matrix::zeros(rows, columns);
        for row in 0..rows {
            (0..columns).for_each(|column| matrix.row_mut(row)[column] = value(row, column));
        }
        matrix
    }

    fn rounded_product(set: InstructionSet, input: &Matrix, weights: Matrix) -> Matrix {
        let (mut out, depth) = (Matrix::zeros(input.rows(), weights.columns()), weights.rows());
        let weights = Weights::new(weights, depth, Precision::Int16);
        with_isa!(set, simd => weights.apply(simd, input.rows(), input, Start::Zero, &mut out, Finish::Store));
        out
    }

    /// Each factor is off by at most half a unit in each of `depth` places, so by √depth/65,400 of its norm.
    #[test]
    fn rounded_products_are_within_the_bound_of_their_rounding() {
        let wave = |i: usize, j: usize| ((i * 37 + j * j) as f32).sin() * 10f32.powi(i as i32 % 19 - 9);
        let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
        for (set, depth) in InstructionSet::available().into_iter().flat_map(|set| [17, 34, 63, 2048].map(|d| (set, d)))
        {
            // Rows meet their own multiples, which give the largest sums that there are. One is all zeros, one a spike.
            let entry = |i, k| match i {
                0 => 0.0,
                1 => f32::from(k == depth - 1),
                _ => wave(i, k),
            };
            let input = filled(23, depth + 3, |row, k| if k < depth { entry(row, k) } else { f32::NAN });
            let out = rounded_product(set, &input, filled(depth, 21, |k, column| -entry(column, k)));
            for (row, column) in (0..23).flat_map(|row| (0..21).map(move |column| (row, column))) {
                let [a, b] = [row, column].map(|i| (0..depth).map(|k| f64::from(entry(i, k))).collect::<Vec<_>>());
                let exact: f64 = a.iter().zip(&b).map(|(a, b)| -a * b).sum();
                let bound = norm(&a) * norm(&b) * 2.01 * (depth as f64).sqrt() / 65_400.0;
                assert!((f64::from(out.row(row)[column]) - exact).abs() <= bound, "{set}, {depth}: {row}, {column}");
            }
        }
    }

    #[test]
    fn a_row_that_is_not_finite_stays_so_and_spoils_no_other() {
        for set in InstructionSet::available() {
            let input = filled(4, 40, |row, k| if k == 35 { [1.0, f32::NAN, f32::INFINITY, 1.0][row] } else { 0.5 });
            let out = rounded_product(set, &input, filled(40, 5, |_, _| 2.0));
            assert!([1, 2].iter().all(|&row| out.row(row)[..5].iter().all(|value| !value.is_finite())));
            assert!([0, 3].iter().all(|&row| out.row(row)[..5].iter().all(|value| (value - 41.0).abs() < 0.02)));
        }
    }
}
