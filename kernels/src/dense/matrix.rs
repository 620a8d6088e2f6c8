//! Row-major matrices whose rows start on cache lines.

use bytemuck::{Pod, Zeroable};

use crate::simd::{F32s, Isa, MAX_LANES};

/// Rows are stored in whole groups of this many, which kernels take together.
pub(super) const GROUP: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; MAX_LANES]);

/// Each row is padded with zeros to whole vectors. The kernels keep that padding zero.
#[derive(Clone)]
pub(crate) struct Matrix {
    lines: Vec<Line>,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self { lines: Vec::new(), rows: 0, columns: 0, stride: 0 };
        matrix.reshape(rows, columns);
        matrix
    }

    /// Takes another shape, in which what it held is left over.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        // Rows an odd number of lines apart use all sets of a cache. Short ones are read whole, and need no gap.
        let lines = columns.div_ceil(MAX_LANES);
        let lines = if lines > 2 { lines | 1 } else { lines };
        self.lines.resize(self.lines.len().max(rows.next_multiple_of(GROUP) * lines), Line::zeroed());
        (self.rows, self.columns, self.stride) = (rows, columns, lines * MAX_LANES);
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The distance between rows in [`Matrix::values`].
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    /// A row with its padding.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values()[row * self.stride..][..self.columns.next_multiple_of(MAX_LANES)]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let (start, length) = (row * self.stride, self.columns.next_multiple_of(MAX_LANES));
        &mut self.values_mut()[start..][..length]
    }

    /// Becomes the transpose of the top left corner of `source`.
    #[inline(always)]
    pub fn transpose_from<S: Isa>(&mut self, simd: S, source: &Matrix) {
        let (rows, columns, stride) = (self.rows, self.columns, self.stride);
        let whole = columns - columns % 8;
        let values = self.values_mut();
        for row in (0..rows).step_by(8) {
            for column in (0..whole).step_by(8) {
                let from = &source.values()[column * source.stride + row..];
                simd.transpose_8x8(from, source.stride, &mut values[row * stride + column..], stride);
            }
        }
        // The source's further rows must not leak into the padding, so the last columns are copied one by one.
        for column in whole..columns {
            for (row, &value) in source.row(column)[..rows].iter().enumerate() {
                values[row * stride + column] = value;
            }
        }
    }
}

/// A sum of squares in which each term goes to the part that its column names, whatever the width of a vector.
#[derive(Default)]
pub(crate) struct SquareSum([f32; MAX_LANES]);

impl SquareSum {
    /// Adds a padded row.
    #[inline(always)]
    pub fn add<S: Isa>(&mut self, simd: S, row: &[f32]) {
        for start in (0..MAX_LANES).step_by(F32s::<S>::LANES) {
            // The row's own sum does not wait for the previous row's.
            let mut sum = F32s::splat(simd, 0.0);
            for line in row.chunks_exact(MAX_LANES) {
                let value = F32s::load(simd, &line[start..]);
                sum = value.mul_add(value, sum);
            }
            (F32s::load(simd, &self.0[start..]) + sum).store(&mut self.0[start..]);
        }
    }

    pub fn total(&self) -> f64 {
        self.0.iter().map(|&part| f64::from(part)).sum()
    }
}
