//! The matrix product behind every layer, forward and backward.
//!
//! `out[r][c] = finish(start[r][c] + Σₖ left(r, k) · right[k][c])`. Vectors run along `c`, and `left` is broadcast,
//! so it may be read transposed at no cost. Each sum runs over `k` in order with fused multiply-adds: neither the
//! tiling nor the instruction set changes a bit. A tile of sums stays in registers from `start` to `finish`.
#![allow(unsafe_code, reason = "bounds are checked once a product, not in its inner loop")]

use super::activation::{silu, silu_and_slope};
use super::matrix::Matrix;
use crate::simd::{F32s, Isa};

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

/// What each sum starts from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Zero,
    /// The row of `right` after the last one that is multiplied.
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

const STORE: u8 = 0;
const SILU: u8 = 1;
const SILU_AND_SLOPE: u8 = 2;
const SCALE: u8 = 3;

/// A product whose bounds have been checked. All but `left` are aligned for vectors.
struct Operands<'a> {
    left: Left<'a>,
    right: *const f32,
    right_stride: usize,
    start: Start,
    out: *mut f32,
    slope: *mut f32,
    out_stride: usize,
}

/// Fills `right.columns()` columns of `out`, from row `first_row` on.
pub(crate) fn product<S: Isa>(
    simd: S,
    left: Left,
    right: &Matrix,
    start: Start,
    (out, first_row): (&mut Matrix, usize),
    finish: Finish,
) {
    assert!(left.rows > 0 && left.depth > 0);
    assert!((left.rows - 1) * left.row_step + (left.depth - 1) * left.depth_step < left.values.len());
    assert!(left.depth + usize::from(start == Start::Bias) <= right.rows());
    assert!(first_row + left.rows <= out.rows() && right.columns() <= out.columns());
    let (out_stride, out_rows) = (out.stride(), out.rows());
    let mut operands = Operands {
        left,
        right: right.values().as_ptr(),
        right_stride: right.stride(),
        start,
        out: out.values_mut()[first_row * out_stride..].as_mut_ptr(),
        slope: std::ptr::null_mut(),
        out_stride,
    };
    let vectors = right.columns().div_ceil(F32s::<S>::LANES);
    // SAFETY: the assertions put every row in its matrix, and a `Matrix` aligns its rows and pads them to whole
    // vectors. `out` and `slope` are borrowed mutably, so they overlap nothing.
    unsafe {
        match finish {
            Finish::Store => panels::<S, STORE>(simd, &operands, vectors),
            Finish::Silu => panels::<S, SILU>(simd, &operands, vectors),
            Finish::Scale => panels::<S, SCALE>(simd, &operands, vectors),
            Finish::SiluAndSlope(slope) => {
                assert!(slope.stride() == out_stride && slope.rows() == out_rows);
                operands.slope = slope.values_mut()[first_row * out_stride..].as_mut_ptr();
                panels::<S, SILU_AND_SLOPE>(simd, &operands, vectors);
            }
        }
    }
}

/// Cuts the columns into panels, each of which stays in the first-level cache while all rows pass by.
///
/// # Safety
/// The operands must be valid for `vectors` vectors a row.
unsafe fn panels<S: Isa, const FINISH: u8>(simd: S, operands: &Operands, vectors: usize) {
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
                4 if many_registers => panel::<S, FINISH, 6, 4>(simd, operands, column),
                3 if many_registers => panel::<S, FINISH, 8, 3>(simd, operands, column),
                2 if many_registers => panel::<S, FINISH, 8, 2>(simd, operands, column),
                2 => panel::<S, FINISH, 6, 2>(simd, operands, column),
                _ => panel::<S, FINISH, 8, 1>(simd, operands, column),
            }
        }
        done += width;
    }
}

/// # Safety
/// The operands must be valid for `WIDTH` vectors from `column`.
#[inline(never)]
unsafe fn panel<S: Isa, const FINISH: u8, const ROWS: usize, const WIDTH: usize>(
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
                    row += tile::<S, FINISH, ROWS, WIDTH>(simd, operands, row, column);
                }
                if rows - row >= 4 {
                    row += tile::<S, FINISH, 4, WIDTH>(simd, operands, row, column);
                }
                if rows - row >= 2 {
                    row += tile::<S, FINISH, 2, WIDTH>(simd, operands, row, column);
                }
                if rows > row {
                    tile::<S, FINISH, 1, WIDTH>(simd, operands, row, column);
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
unsafe fn tile<S: Isa, const FINISH: u8, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    operands: &Operands,
    row: usize,
    column: usize,
) -> usize {
    let Operands { left, right_stride, out_stride, .. } = *operands;
    let corner = row * out_stride + column;
    let mut sums = [[F32s::splat(simd, 0.0); WIDTH]; ROWS];
    // SAFETY: every address lies in the tile, in its rows of `left` or in its columns of `right`.
    unsafe {
        let (mut broadcast, mut right) = (left.values.as_ptr().add(row * left.row_step), operands.right.add(column));
        let out = operands.out.add(corner);
        if operands.start != Start::Zero {
            let from_bias = operands.start == Start::Bias;
            let (from, step) =
                if from_bias { (right.add(left.depth * right_stride), 0) } else { (out as _, out_stride) };
            for r in 0..ROWS {
                for w in 0..WIDTH {
                    sums[r][w] = F32s(simd, *from.add(r * step).cast::<S::f32s>().add(w));
                }
            }
        }
        for _ in 0..left.depth {
            let vectors = *right.cast::<[S::f32s; WIDTH]>();
            for r in 0..ROWS {
                let factor = F32s::splat(simd, *broadcast.add(r * left.row_step));
                for w in 0..WIDTH {
                    sums[r][w] = factor.mul_add(F32s(simd, vectors[w]), sums[r][w]);
                }
            }
            (broadcast, right) = (broadcast.wrapping_add(left.depth_step), right.wrapping_add(right_stride));
        }
        each_row!(r in ROWS, {
            for w in 0..WIDTH {
                let (sum, place) = (sums[r][w], out.add(r * out_stride).cast::<S::f32s>().add(w));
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
