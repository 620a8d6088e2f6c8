//! Row-major matrices whose rows start on cache lines.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::math::lane::Lane;
use crate::math::simd::{F32s, InstructionSet, Isa, MAX_LANES, with_isa};
use crate::network::Linear;

/// Rows are stored in whole groups of this many, which kernels take together.
pub(super) const GROUP: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; MAX_LANES]);

/// Each row is padded with zeros to whole vectors. The kernels keep that padding zero.
#[derive(Clone, Default)]
pub(crate) struct Matrix {
    lines: Vec<Line>,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns);
        matrix
    }

    /// The first `outputs` outputs of a layer, from all `parameters`: a row for each input, and then a row of biases.
    pub fn of_layer(layer: &Linear, outputs: usize, parameters: &[f32]) -> Self {
        let mut matrix = Self::zeros(layer.inputs + 1, outputs);
        for (output, weights) in parameters[layer.weights()].chunks(layer.inputs).take(outputs).enumerate() {
            weights.iter().zip(matrix.column_mut(0, output)).for_each(|(&weight, place)| *place = weight);
        }
        matrix.row_mut(layer.inputs)[..outputs].copy_from_slice(&parameters[layer.biases()][..outputs]);
        matrix
    }

    /// The reverse of [`Matrix::of_layer`], appended to `parameters`.
    pub fn append_layer(&self, parameters: &mut Vec<f32>) {
        let inputs = self.rows - 1;
        (0..self.columns).for_each(|output| parameters.extend(self.column(0, output).take(inputs)));
        parameters.extend_from_slice(&self.row(inputs)[..self.columns]);
    }

    /// Takes another shape, in which what it held is left over.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        // Rows an odd number of lines apart use all sets of a cache. Short ones are read whole, and need no gap.
        let lines = columns.div_ceil(MAX_LANES);
        let lines = if lines > 2 { lines | 1 } else { lines };
        self.lines.resize(self.lines.len().max(rows.next_multiple_of(GROUP) * lines), Line::zeroed());
        self.rows = rows;
        self.columns = columns;
        self.stride = lines * MAX_LANES;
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
        let start = row * self.stride;
        let length = self.columns.next_multiple_of(MAX_LANES);
        &mut self.values_mut()[start..][..length]
    }

    /// A column, from `first_row` on.
    #[inline(always)]
    pub fn column(&self, first_row: usize, column: usize) -> impl Iterator<Item = f32> {
        self.values()[first_row * self.stride + column..].iter().step_by(self.stride).copied()
    }

    #[inline(always)]
    pub fn column_mut(&mut self, first_row: usize, column: usize) -> impl Iterator<Item = &mut f32> {
        let stride = self.stride;
        self.values_mut()[first_row * stride + column..].iter_mut().step_by(stride)
    }

    pub fn clear_padding(&mut self, rows: usize) {
        let columns = self.columns;
        if !columns.is_multiple_of(MAX_LANES) {
            (0..rows).for_each(|row| self.row_mut(row)[columns..].fill(0.0));
        }
    }

    /// Copies some `columns` of `source` to those from `first` on, in the first `rows` rows.
    pub fn copy_columns(
        &mut self,
        set: InstructionSet,
        rows: usize,
        first: usize,
        source: &Self,
        columns: Range<usize>,
    ) {
        with_isa!(set, simd => self.combine_columns::<_, false>(simd, rows, first, source, columns));
    }

    /// Adds some `columns` of `source` to those from `first` on, in the first `rows` rows.
    pub fn add_columns(
        &mut self,
        set: InstructionSet,
        rows: usize,
        first: usize,
        source: &Self,
        columns: Range<usize>,
    ) {
        with_isa!(set, simd => self.combine_columns::<_, true>(simd, rows, first, source, columns));
    }

    fn combine_columns<S: Isa, const ADD: bool>(
        &mut self,
        simd: S,
        rows: usize,
        first: usize,
        source: &Self,
        columns: Range<usize>,
    ) {
        let stride = self.stride;
        simd.compiled(
            #[inline(always)]
            || {
                for done in (0..columns.len()).step_by(F32s::<S>::LANES) {
                    let count = (columns.len() - done).min(F32s::<S>::LANES);
                    let targets = self.values_mut()[first + done..].chunks_mut(stride);
                    let sources = source.values()[columns.start + done..].chunks(source.stride);
                    for (target, source) in targets.zip(sources).take(rows) {
                        let value = F32s::load_some(simd, &source[..count]);
                        let value = if ADD { F32s::load_some(simd, &target[..count]) + value } else { value };
                        value.store_some(&mut target[..count]);
                    }
                }
            },
        );
    }

    /// Becomes the transpose of the top left corner of `source`.
    #[inline(always)]
    pub fn transpose_from<S: Isa>(&mut self, simd: S, source: &Matrix) {
        let Self { rows, columns, stride, .. } = *self;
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

/// A sum in which each term goes to the part that its column names, whatever the width of a vector.
#[derive(Default)]
pub(crate) struct ColumnSums([f32; MAX_LANES]);

impl ColumnSums {
    /// Of the first `rows` rows.
    pub fn of_values(matrix: &Matrix, rows: usize) -> Self {
        let mut sums = Self::default();
        for line in (0..rows).flat_map(|row| matrix.row(row).as_chunks::<MAX_LANES>().0) {
            sums.0.iter_mut().zip(line).for_each(|(sum, value)| *sum += value);
        }
        sums
    }

    /// Of the squares of the first `rows` rows.
    pub fn of_squares(set: InstructionSet, matrix: &Matrix, rows: usize) -> Self {
        let mut sums = Self::default();
        with_isa!(set, simd => simd.compiled(
            #[inline(always)]
            || {
                for row in 0..rows {
                    sums.add_squares(simd, matrix.row(row));
                }
            },
        ));
        sums
    }

    #[inline(always)]
    fn add_squares<S: Isa>(&mut self, simd: S, row: &[f32]) {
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
