//! The matrix product behind every layer, forward and backward.
//!
//! `out[r][c] = finish(start[r][c] + Σₖ left(r, k) · right[k][c])`. Vectors run along `c`, and `left` is broadcast,
//! so it may be read transposed at no cost. Each sum runs over `k` in order with fused multiply-adds: neither the
//! tiling nor the instruction set changes a bit. A tile of sums stays in registers from `start` to `finish`.
//!
//! [Rounded](super::rounded) factors go through the same tiles. Their sums are integers until they are finished.
#![allow(unsafe_code, reason = "bounds are checked once a product, not in its inner loop")]

use super::activation::{silu, silu_and_slope};
use super::matrix::Matrix;
use crate::simd::{F32s, Isa, MAX_LANES, with_isa};

/// The broadcast factor.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    values: &'a [f32],
    rows: usize,
    depth: usize,
    row_step: usize,
    depth_step: usize,
}

impl<'a> Left<'a> {
    /// The first `rows` rows and `depth` columns of a matrix.
    pub fn plain(matrix: &'a Matrix, rows: usize, depth: usize) -> Self {
        Self { values: matrix.values(), rows, depth, row_step: matrix.stride(), depth_step: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.depth, depth: self.rows, row_step: self.depth_step, depth_step: self.row_step, ..self }
    }

    /// One row of ones, which sums the rows of the right factor.
    pub fn ones(depth: usize) -> Self {
        Self { values: &[1.0], rows: 1, depth, row_step: 0, depth_step: 0 }
    }
}

/// The factor whose rows are vectors.
#[derive(Clone, Copy)]
pub(crate) struct Right<'a> {
    pub values: &'a Matrix,
    /// A padded row, if sums start from it.
    pub bias: &'a [f32],
    /// If both factors are rounded, the unit of each row of the left one and of each column of this one.
    pub units: Option<[&'a Matrix; 2]>,
}

/// What each sum starts from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Zero,
    Bias,
    /// What `out` holds.
    Output,
}

/// What becomes of a finished sum.
pub(crate) enum Finish<'a> {
    Store,
    Silu,
    /// Also stores the derivative, in a matrix of `out`'s shape.
    SiluAndSlope(&'a mut Matrix),
    /// Multiplies it by what `out` holds.
    Scale,
}

/// A row of the widest tile.
static ZEROS: [f32; 4 * MAX_LANES] = [0.0; 4 * MAX_LANES];

const STORE: u8 = 0;
const SILU: u8 = 1;
const SILU_AND_SLOPE: u8 = 2;
const SCALE: u8 = 3;

/// A product whose bounds have been checked. Strides are in numbers.
struct Operands<'a> {
    left: Left<'a>,
    /// Of a tile's rows of `left`. Given the step alone, the compiler finds each row from the last, one after another.
    row_offsets: [usize; 8],
    right: *const f32,
    right_stride: usize,
    columns: usize,
    /// Null for sums that start from zero.
    start: *const f32,
    start_stride: usize,
    /// Null unless the factors are rounded.
    units: [*const f32; 2],
    out: *mut f32,
    slope: *mut f32,
    out_stride: usize,
}

/// Fills as many columns of `out` as the right factor has, from row `first_row` on.
pub(crate) fn product<S: Isa>(
    simd: S,
    left: Left,
    Right { values: right, bias, units }: Right,
    start: Start,
    (out, first_row): (&mut Matrix, usize),
    mut finish: Finish,
) {
    assert!(left.rows > 0 && left.depth > 0);
    assert!((left.rows - 1) * left.row_step + (left.depth - 1) * left.depth_step < left.values.len());
    assert!(left.depth <= right.rows() && (start != Start::Bias || bias.len() >= right.row(0).len()));
    assert!(
        units.is_none_or(|[rows, columns]| rows.row(0).len() >= left.rows && columns.row(0).len() >= right.columns())
    );
    assert!(first_row + left.rows <= out.rows() && right.columns() <= out.columns());
    let (out_stride, out_rows) = (out.stride(), out.rows());
    let out = out.values_mut()[first_row * out_stride..].as_mut_ptr();
    let (start, start_stride) = match start {
        Start::Zero => (std::ptr::null(), 0),
        Start::Bias => (bias.as_ptr(), 0),
        Start::Output => (out.cast_const(), out_stride),
    };
    let mut operands = Operands {
        left,
        row_offsets: std::array::from_fn(|row| row * left.row_step),
        right: right.values().as_ptr(),
        right_stride: right.stride(),
        columns: right.columns(),
        start,
        start_stride,
        units: units.map_or([std::ptr::null(); 2], |units| units.map(|units| units.values().as_ptr())),
        out,
        slope: std::ptr::null_mut(),
        out_stride,
    };
    if let Finish::SiluAndSlope(slope) = &mut finish {
        assert!(slope.stride() == out_stride && slope.rows() == out_rows);
        operands.slope = slope.values_mut()[first_row * out_stride..].as_mut_ptr();
    }
    // SAFETY: the assertions put every row in its matrix, and a `Matrix` aligns its rows and pads them to whole
    // vectors. `out` and `slope` are borrowed mutably, so they overlap nothing.
    unsafe {
        match units {
            None => finished::<S, false>(simd, &operands, &finish),
            Some(_) => with_isa!(simd.for_pairs(), simd => finished::<_, true>(simd, &operands, &finish)),
        }
    }
}

/// # Safety
/// The operands must be valid. If they are `ROUNDED`, `simd` must come from [`Isa::for_pairs`].
unsafe fn finished<S: Isa, const ROUNDED: bool>(simd: S, operands: &Operands, finish: &Finish) {
    // SAFETY: as the caller has promised.
    unsafe {
        match finish {
            Finish::Store => panels::<S, ROUNDED, STORE>(simd, operands),
            Finish::Silu => panels::<S, ROUNDED, SILU>(simd, operands),
            _ if ROUNDED => unreachable!("training is in f32"),
            Finish::Scale => panels::<S, false, SCALE>(simd, operands),
            Finish::SiluAndSlope(_) => panels::<S, false, SILU_AND_SLOPE>(simd, operands),
        }
    }
}

/// Cuts the columns into panels, each of which stays in the first-level cache while all rows pass by.
///
/// # Safety
/// As for [`finished`].
unsafe fn panels<S: Isa, const ROUNDED: bool, const FINISH: u8>(simd: S, operands: &Operands) {
    let vectors = operands.columns.div_ceil(F32s::<S>::LANES);
    let many_registers = S::REGISTER_COUNT >= 32;
    let widest = if many_registers { 4 } else { 2 };
    let mut done = 0;
    for panels_left in (1..=vectors.div_ceil(widest)).rev() {
        // Panels of even width: a narrow one would load more than it multiplies.
        let width = (vectors - done).div_ceil(panels_left);
        let column = done * F32s::<S>::LANES;
        // SAFETY: the panel ends within `vectors`.
        unsafe {
            match width {
                4 if many_registers => panel::<S, ROUNDED, FINISH, 6, 4>(simd, operands, column),
                3 if many_registers => panel::<S, ROUNDED, FINISH, 8, 3>(simd, operands, column),
                2 if many_registers => panel::<S, ROUNDED, FINISH, 8, 2>(simd, operands, column),
                2 => panel::<S, ROUNDED, FINISH, 6, 2>(simd, operands, column),
                _ => panel::<S, ROUNDED, FINISH, 8, 1>(simd, operands, column),
            }
        }
        done += width;
    }
}

/// # Safety
/// The operands must be valid for `WIDTH` vectors from `column`.
#[inline(never)]
unsafe fn panel<S: Isa, const ROUNDED: bool, const FINISH: u8, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    operands: &Operands,
    column: usize,
) {
    simd.compiled(
        #[inline(always)]
        || {
            let (rows, mut row) = (operands.left.rows, 0);
            // SAFETY: each tile ends within `rows`.
            unsafe {
                while rows - row >= ROWS {
                    row += tile::<S, ROUNDED, FINISH, ROWS, WIDTH>(simd, operands, row, column);
                }
                if rows - row >= 4 {
                    row += tile::<S, ROUNDED, FINISH, 4, WIDTH>(simd, operands, row, column);
                }
                if rows - row >= 2 {
                    row += tile::<S, ROUNDED, FINISH, 2, WIDTH>(simd, operands, row, column);
                }
                if rows > row {
                    tile::<S, ROUNDED, FINISH, 1, WIDTH>(simd, operands, row, column);
                }
            }
        },
    );
}

/// A loop that is unrolled however long its body. Sums that a rolled loop indexes cannot live in registers.
macro_rules! each_row {
    ($row:ident in $rows:ident, $body:block) => {
        each_row!($row in $rows, $body, 0 1 2 3 4 5 6 7)
    };
    ($row:ident in $rows:ident, $body:block, $($index:literal)*) => {{$(
        let $row: usize = std::convert::identity($index);
        if $row < $rows $body
    )*}};
}

/// Computes `ROWS` rows of `WIDTH` vectors, and gives `ROWS`.
///
/// # Safety
/// The operands must be valid for that tile.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the counters also address memory")]
unsafe fn tile<S: Isa, const ROUNDED: bool, const FINISH: u8, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    operands: &Operands,
    row: usize,
    column: usize,
) -> usize {
    let Operands { left, right_stride, start_stride, out_stride, units: [row_units, column_units], .. } = *operands;
    let corner = row * out_stride + column;
    let mut sums = [[F32s::splat(simd, 0.0); WIDTH]; ROWS];
    // SAFETY: every address lies in the tile, in its rows of `left` or in its columns of `right`.
    unsafe {
        let (mut broadcast, mut right) = (left.values.as_ptr().add(row * left.row_step), operands.right.add(column));
        let out = operands.out.add(corner);
        let start =
            if operands.start.is_null() { ZEROS.as_ptr() } else { operands.start.add(row * start_stride + column) };
        if !ROUNDED {
            for r in 0..ROWS {
                for w in 0..WIDTH {
                    sums[r][w] = vector(simd, start.add(r * start_stride), w);
                }
            }
        }
        for _ in 0..left.depth {
            let vectors = *right.cast::<[S::f32s; WIDTH]>();
            for r in 0..ROWS {
                let factor = F32s::splat(simd, *broadcast.add(operands.row_offsets[r]));
                for w in 0..WIDTH {
                    let (vector, sum) = (F32s(simd, vectors[w]), sums[r][w]);
                    sums[r][w] = match ROUNDED {
                        true => F32s::from_bits(simd, simd.pair_dot(factor.to_bits(), vector.to_bits(), sum.to_bits())),
                        false => factor.mul_add(vector, sum),
                    };
                }
            }
            (broadcast, right) = (broadcast.wrapping_add(left.depth_step), right.wrapping_add(right_stride));
        }
        each_row!(r in ROWS, {
            for w in 0..WIDTH {
                let (mut sum, place) = (sums[r][w], out.add(r * out_stride).cast::<S::f32s>().add(w));
                if ROUNDED {
                    let start = vector(simd, start.add(r * start_stride), w);
                    let counted = F32s(simd, simd.signed_to_f32s(sum.to_bits())) * *row_units.add(row + r);
                    sum = counted.mul_add(vector(simd, column_units.add(column), w), start);
                }
                let finished = match FINISH {
                    SILU => silu(sum),
                    SILU_AND_SLOPE => {
                        let (value, slope) = silu_and_slope(sum);
                        *operands.slope.add(corner + r * out_stride).cast::<S::f32s>().add(w) = slope.1;
                        value
                    }
                    SCALE => sum * F32s(simd, *place),
                    _ => sum,
                };
                *place = finished.1;
            }
        });
    }
    ROWS
}

/// # Safety
/// The row must have more than `index` vectors.
#[inline(always)]
unsafe fn vector<S: Isa>(simd: S, row: *const f32, index: usize) -> F32s<S> {
    // SAFETY: as the caller has promised.
    F32s(simd, unsafe { row.cast::<S::f32s>().add(index).read_unaligned() })
}
