//! The factors of a product under [`Precision::Int16`](crate::Precision): 16-bit integers, two to a word.
//!
//! Each row of A and each column of B is scaled to the 2-norm [`NORM`] and rounded. By Cauchy and
//! Schwarz no sum of products then leaves 32 bits, so the sums are exact in any order. A row's scale depends on that
//! row alone, so its result is the same in any company. One that is not finite gets a unit that is not finite either.
#![allow(unsafe_code, reason = "bounds are checked once a matrix, not in the inner loops")]

use super::matrix::{GROUP, Matrix};
use crate::math::lane::{Bits, Lane};
use crate::math::simd::{F32s, Isa, MAX_LANES};

/// Leaves room below 2¹⁵ for the rounding of the norm itself.
const NORM: f32 = 32_700.0;
/// Sums of squares start here, which keeps them normal and their roots above zero.
const FLOOR: f32 = 1e-32;
/// Adding it leaves the nearest integer in the lowest bits, in two's complement.
const ROUND: f32 = 12_582_912.0;

/// The words that hold `depth` numbers. Of each 32, the first 16 take the low halves and the others the high ones.
pub(super) fn words(depth: usize) -> usize {
    depth / (2 * MAX_LANES) * MAX_LANES + (depth % (2 * MAX_LANES)).min(MAX_LANES)
}

/// A matrix of integers, and what one of them is worth in each row or column.
#[derive(Default)]
pub(crate) struct Quantised {
    /// Bit patterns, not numbers.
    pub words: Matrix,
    /// In its first row.
    pub units: Matrix,
}

impl Quantised {
    /// Becomes the first `rows` rows of `source`.
    #[inline(never)]
    pub fn take_rows<S: Isa>(&mut self, simd: S, source: &Matrix, rows: usize) {
        assert!(rows <= source.rows());
        self.words.reshape(rows, words(source.columns()));
        self.units.reshape(2, rows);
        let width = self.units.stride();
        let (units, scales) = self.units.values_mut()[..2 * width].split_at_mut(width);
        simd.compiled(
            #[inline(always)]
            || {
                let lanes = F32s::<S>::LANES;
                let zero = F32s::splat(simd, 0.0);
                // Were these captured, they would be read again after every store.
                let from = Strided::of(source);
                let to = Strided::of_mut(&mut self.words);
                let lines = source.columns().div_ceil(MAX_LANES);
                let groups = (0..rows).step_by(GROUP);
                // Each square goes to the part that its column names, whatever the width of a vector.
                for (first, squares) in groups.clone().zip(scales.as_chunks_mut::<GROUP>().0) {
                    let mut parts = [[0.0; MAX_LANES]; GROUP];
                    for at in (0..MAX_LANES).step_by(lanes) {
                        let mut sums = [F32s::splat(simd, FLOOR); GROUP];
                        for column in (0..lines).map(|line| line * MAX_LANES + at) {
                            for (row, sum) in (first..).zip(&mut sums) {
                                // SAFETY: a matrix stores whole groups of rows, and whole lines of columns.
                                let value = unsafe { from.load(simd, row, column) };
                                *sum = value.mul_add(value, *sum);
                            }
                        }
                        sums.iter().zip(&mut parts).for_each(|(sum, parts)| sum.store(&mut parts[at..]));
                    }
                    *squares = simd.row_sums(&parts);
                }
                for (squares, units) in
                    scales.chunks_exact_mut(lanes).zip(units.chunks_exact_mut(lanes)).take(rows.div_ceil(lanes))
                {
                    scale(F32s::load(simd, squares), units).store(squares);
                }
                for (first, scales) in groups.zip(scales.as_chunks::<GROUP>().0) {
                    let scales = scales.map(|scale| F32s::splat(simd, scale));
                    for at in (0..MAX_LANES).step_by(lanes) {
                        for pair in 0..lines.div_ceil(2) {
                            let low = 2 * pair * MAX_LANES + at;
                            let has_high = 2 * pair + 1 < lines;
                            for (row, &scale) in (first..).zip(&scales) {
                                // SAFETY: as above. A line past the last is not read.
                                unsafe {
                                    let high = if has_high { from.load(simd, row, low + MAX_LANES) } else { zero };
                                    to.store(row, pair * MAX_LANES + at, word(from.load(simd, row, low), high, scale));
                                }
                            }
                        }
                    }
                }
            },
        );
    }

    /// The first `depth` numbers of each column.
    pub fn of_columns<S: Isa>(simd: S, source: &Matrix, depth: usize) -> Self {
        let columns = source.columns();
        let mut quantised = Self { words: Matrix::zeros(words(depth), columns), units: Matrix::zeros(1, columns) };
        simd.compiled(
            #[inline(always)]
            || {
                for column in (0..columns).step_by(F32s::<S>::LANES) {
                    let whole_groups = depth - depth % GROUP;
                    let mut sums = [F32s::splat(simd, FLOOR); GROUP];
                    for row in 0..whole_groups {
                        let value = F32s::load(simd, &source.row(row)[column..]);
                        sums[row % GROUP] = value.mul_add(value, sums[row % GROUP]);
                    }
                    let [a, b, c, d, e, f, g, h] = sums;
                    let mut squares = ((a + b) + (c + d)) + ((e + f) + (g + h));
                    for row in whole_groups..depth {
                        let value = F32s::load(simd, &source.row(row)[column..]);
                        squares = value.mul_add(value, squares);
                    }
                    let scale = scale(squares, &mut quantised.units.row_mut(0)[column..]);
                    for row in 0..words(depth) {
                        let low = row + row / MAX_LANES * MAX_LANES;
                        let high = source.row((low + MAX_LANES).min(depth - 1));
                        let high = if low + MAX_LANES < depth {
                            F32s::load(simd, &high[column..])
                        } else {
                            scale.constant(0.0)
                        };
                        let low = F32s::load(simd, &source.row(low)[column..]);
                        word(low, high, scale).store(&mut quantised.words.row_mut(row)[column..]);
                    }
                }
            },
        );
        quantised
    }
}

/// A matrix whose bounds have been checked.
#[derive(Clone, Copy)]
struct Strided(*mut f32, usize);

impl Strided {
    fn of(matrix: &Matrix) -> Self {
        Self(matrix.values().as_ptr().cast_mut(), matrix.stride())
    }

    fn of_mut(matrix: &mut Matrix) -> Self {
        Self(matrix.values_mut().as_mut_ptr(), matrix.stride())
    }

    /// # Safety
    /// The vector must lie in the matrix, at a multiple of its width.
    #[inline(always)]
    unsafe fn load<S: Isa>(self, simd: S, row: usize, column: usize) -> F32s<S> {
        // SAFETY: as the caller has promised.
        unsafe { F32s::read(simd, self.0.add(row * self.1 + column)) }
    }

    /// # Safety
    /// As for `load`, and `self` must come from `of_mut`.
    #[inline(always)]
    unsafe fn store<S: Isa>(self, row: usize, column: usize, vector: F32s<S>) {
        // SAFETY: as the caller has promised.
        unsafe { *self.0.add(row * self.1 + column).cast() = vector.1 }
    }
}

/// The factor that brings a sum of squares to [`NORM`]. Its inverse goes to `units`.
#[inline(always)]
fn scale<S: Isa>(squares: F32s<S>, units: &mut [f32]) -> F32s<S> {
    let unit = squares.sqrt() * (1.0 / NORM);
    unit.store(units);
    unit.constant(1.0) / unit
}

#[inline(always)]
fn word<S: Isa>(low: F32s<S>, high: F32s<S>, scale: F32s<S>) -> F32s<S> {
    let round = scale.constant(ROUND);
    low.mul_add(scale, round).and_bits(0xFFFF).or(high.mul_add(scale, round).shift_left(16))
}
