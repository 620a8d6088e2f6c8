//! A layer's weights as the second factor of products, in either precision.

use super::gemm::{A, B, Epilogue, Start, gemm};
use super::matrix::Matrix;
use super::quantised::{Quantised, words};
use crate::math::simd::{InstructionSet, MAX_LANES, with_isa};
use crate::network::Precision;

pub(crate) struct Weights {
    /// A row for each input, and then a row of biases. They may change only in f32.
    pub(super) values: Matrix,
    quantised: Option<Quantised>,
}

impl Weights {
    pub fn new(set: InstructionSet, values: Matrix, precision: Precision) -> Self {
        let inputs = values.rows() - 1;
        // So few inputs would each take a word of their own, and gain nothing. The raw observation thus stays exact.
        let quantises = precision == Precision::Int16 && inputs > MAX_LANES;
        let quantised = quantises.then(|| with_isa!(set, simd => Quantised::of_columns(simd, &values, inputs)));
        Self { values, quantised }
    }

    /// Passes the first `rows` rows of `input` through the layer. In int16 they are rounded into `scratch` first.
    pub fn apply(
        &self,
        set: InstructionSet,
        rows: usize,
        input: &Matrix,
        out: &mut Matrix,
        epilogue: Epilogue,
        scratch: &mut Quantised,
    ) {
        let inputs = self.values.rows() - 1;
        assert_eq!(input.columns(), inputs);
        let bias = Start::Bias(self.values.row(inputs));
        let Some(weights) = &self.quantised else {
            return gemm(set, A::plain(input, rows, inputs), B::plain(&self.values), bias, (out, 0), epilogue);
        };
        with_isa!(set, simd => scratch.take_rows(simd, input, rows));
        let b = B { values: &weights.words, units: Some([&scratch.units, &weights.units]) };
        gemm(set, A::plain(&scratch.words, rows, words(inputs)), b, bias, (out, 0), epilogue);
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
        let mut out = Matrix::zeros(input.rows(), weights.columns());
        let with_biases = |row, column| if row < weights.rows() { weights.row(row)[column] } else { 0.0 };
        let weights = Weights::new(set, filled(weights.rows() + 1, weights.columns(), with_biases), Precision::Int16);
        weights.apply(set, input.rows(), input, &mut out, Epilogue::Store, &mut Quantised::default());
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
            let input = filled(23, depth, entry);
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
