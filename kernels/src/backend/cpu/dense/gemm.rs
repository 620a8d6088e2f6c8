//! The general matrix product (gemm) behind every layer, forward and backward.
//!
//! `out[r][c] = epilogue(start[r][c] + Σₖ A(r, k) · B[k][c])`. Vectors run along `c`, and A is broadcast, so it may be
//! read transposed at no cost. Each sum runs over `k` in order with fused multiply-adds: neither the tiling nor the
//! instruction set changes a bit. A tile of sums stays in registers from its start to its epilogue.
//!
//! [Quantised](super::quantised) factors go through the same tiles. Their sums are integers until the epilogue.
#![allow(unsafe_code, reason = "bounds are checked once a product, not in its inner loop")]

use super::matrix::Matrix;
use crate::math::activation::{silu, silu_and_slope};
use crate::math::lane::Lane;
use crate::math::simd::{F32s, InstructionSet, Isa, MAX_LANES, with_isa};

/// The broadcast factor.
#[derive(Clone, Copy)]
pub(crate) struct A<'a> {
    values: &'a [f32],
    rows: usize,
    depth: usize,
    row_step: usize,
    depth_step: usize,
}

impl<'a> A<'a> {
    /// The first `rows` rows and `depth` columns of a matrix.
    pub fn plain(matrix: &'a Matrix, rows: usize, depth: usize) -> Self {
        Self { values: matrix.values(), rows, depth, row_step: matrix.stride(), depth_step: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.depth, depth: self.rows, row_step: self.depth_step, depth_step: self.row_step, ..self }
    }

    /// One row of ones, which sums the rows of B.
    pub fn ones(depth: usize) -> Self {
        Self { values: &[1.0], rows: 1, depth, row_step: 0, depth_step: 0 }
    }
}

/// The factor whose rows are vectors.
#[derive(Clone, Copy)]
pub(crate) struct B<'a> {
    pub values: &'a Matrix,
    /// If both factors are quantised, the unit of each row of A and of each column of B.
    pub units: Option<[&'a Matrix; 2]>,
}

impl<'a> B<'a> {
    pub fn plain(values: &'a Matrix) -> Self {
        Self { values, units: None }
    }
}

/// What each sum starts from.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    Zero,
    /// A padded row of biases.
    Bias(&'a [f32]),
    /// What `out` holds.
    Output,
}

/// What becomes of a finished sum.
pub(crate) enum Epilogue<'a> {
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
    a: A<'a>,
    /// Of a tile's rows of `a`. Given the step alone, the compiler finds each row from the last, one after another.
    row_offsets: [usize; 8],
    b: *const f32,
    b_stride: usize,
    columns: usize,
    /// Null for sums that start from zero.
    start: *const f32,
    start_stride: usize,
    /// Null unless the factors are quantised.
    units: [*const f32; 2],
    out: *mut f32,
    slope: *mut f32,
    out_stride: usize,
}

/// Fills as many columns of `out` as B has, from row `first_row` on.
pub(crate) fn gemm(
    set: InstructionSet,
    a: A,
    B { values: b, units }: B,
    start: Start,
    (out, first_row): (&mut Matrix, usize),
    mut epilogue: Epilogue,
) {
    assert!(a.rows > 0 && a.depth > 0);
    assert!((a.rows - 1) * a.row_step + (a.depth - 1) * a.depth_step < a.values.len());
    assert!(a.depth <= b.rows() && !matches!(start, Start::Bias(bias) if bias.len() < b.row(0).len()));
    assert!(units.is_none_or(|[rows, columns]| rows.row(0).len() >= a.rows && columns.row(0).len() >= b.columns()));
    assert!(first_row + a.rows <= out.rows() && b.columns() <= out.columns());
    let out_stride = out.stride();
    let out_rows = out.rows();
    let out = out.values_mut()[first_row * out_stride..].as_mut_ptr();
    let (start, start_stride) = match start {
        Start::Zero => (std::ptr::null(), 0),
        Start::Bias(bias) => (bias.as_ptr(), 0),
        Start::Output => (out.cast_const(), out_stride),
    };
    let mut operands = Operands {
        a,
        row_offsets: std::array::from_fn(|row| row * a.row_step),
        b: b.values().as_ptr(),
        b_stride: b.stride(),
        columns: b.columns(),
        start,
        start_stride,
        units: units.map_or([std::ptr::null(); 2], |units| units.map(|units| units.values().as_ptr())),
        out,
        slope: std::ptr::null_mut(),
        out_stride,
    };
    if let Epilogue::SiluAndSlope(slope) = &mut epilogue {
        assert!(slope.stride() == out_stride && slope.rows() == out_rows);
        operands.slope = slope.values_mut()[first_row * out_stride..].as_mut_ptr();
    }
    // SAFETY: the assertions put every row in its matrix, and a `Matrix` aligns its rows and pads them to whole
    // vectors. `out` and `slope` are borrowed mutably, so they overlap nothing.
    unsafe {
        match units {
            None => with_isa!(set, simd => with_epilogue::<_, false>(simd, &operands, &epilogue)),
            Some(_) => {
                with_isa!(with_isa!(set, simd => simd.for_pairs()), simd => with_epilogue::<_, true>(simd, &operands, &epilogue))
            }
        }
    }
}

/// # Safety
/// The operands must be valid. If they are `QUANTISED`, `simd` must come from [`Isa::for_pairs`].
unsafe fn with_epilogue<S: Isa, const QUANTISED: bool>(simd: S, operands: &Operands, epilogue: &Epilogue) {
    // SAFETY: as the caller has promised.
    unsafe {
        match epilogue {
            Epilogue::Store => panels::<S, QUANTISED, STORE>(simd, operands),
            Epilogue::Silu => panels::<S, QUANTISED, SILU>(simd, operands),
            _ if QUANTISED => unreachable!("training is in f32"),
            Epilogue::Scale => panels::<S, false, SCALE>(simd, operands),
            Epilogue::SiluAndSlope(_) => panels::<S, false, SILU_AND_SLOPE>(simd, operands),
        }
    }
}

/// Cuts the columns into panels, each of which stays in the first-level cache while all rows pass by.
///
/// # Safety
/// As for [`with_epilogue`].
unsafe fn panels<S: Isa, const QUANTISED: bool, const EPILOGUE: u8>(simd: S, operands: &Operands) {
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
                4 if many_registers => panel::<S, QUANTISED, EPILOGUE, 6, 4>(simd, operands, column),
                3 if many_registers => panel::<S, QUANTISED, EPILOGUE, 8, 3>(simd, operands, column),
                2 if many_registers => panel::<S, QUANTISED, EPILOGUE, 8, 2>(simd, operands, column),
                2 => panel::<S, QUANTISED, EPILOGUE, 6, 2>(simd, operands, column),
                _ => panel::<S, QUANTISED, EPILOGUE, 8, 1>(simd, operands, column),
            }
        }
        done += width;
    }
}

/// # Safety
/// The operands must be valid for `WIDTH` vectors from `column`.
#[inline(never)]
unsafe fn panel<S: Isa, const QUANTISED: bool, const EPILOGUE: u8, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    operands: &Operands,
    column: usize,
) {
    simd.compiled(
        #[inline(always)]
        || {
            let rows = operands.a.rows;
            let mut row = 0;
            // SAFETY: each tile ends within `rows`.
            unsafe {
                while rows - row >= ROWS {
                    row += tile::<S, QUANTISED, EPILOGUE, ROWS, WIDTH>(simd, operands, row, column);
                }
                if rows - row >= 4 {
                    row += tile::<S, QUANTISED, EPILOGUE, 4, WIDTH>(simd, operands, row, column);
                }
                if rows - row >= 2 {
                    row += tile::<S, QUANTISED, EPILOGUE, 2, WIDTH>(simd, operands, row, column);
                }
                if rows > row {
                    tile::<S, QUANTISED, EPILOGUE, 1, WIDTH>(simd, operands, row, column);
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
unsafe fn tile<S: Isa, const QUANTISED: bool, const EPILOGUE: u8, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    operands: &Operands,
    row: usize,
    column: usize,
) -> usize {
    let Operands { a, b_stride, start_stride, out_stride, units: [row_units, column_units], .. } = *operands;
    let corner = row * out_stride + column;
    let mut sums = [[F32s::splat(simd, 0.0); WIDTH]; ROWS];
    // SAFETY: every address lies in the tile, in its rows of `a` or in its columns of `b`.
    unsafe {
        let mut broadcast = a.values.as_ptr().add(row * a.row_step);
        let mut b = operands.b.add(column);
        let out = operands.out.add(corner);
        let start =
            if operands.start.is_null() { ZEROS.as_ptr() } else { operands.start.add(row * start_stride + column) };
        if !QUANTISED {
            for r in 0..ROWS {
                for w in 0..WIDTH {
                    sums[r][w] = F32s::read(simd, start.add(r * start_stride + w * F32s::<S>::LANES));
                }
            }
        }
        for _ in 0..a.depth {
            let vectors = *b.cast::<[S::f32s; WIDTH]>();
            for r in 0..ROWS {
                let factor = F32s::splat(simd, *broadcast.add(operands.row_offsets[r]));
                for w in 0..WIDTH {
                    let vector = F32s(simd, vectors[w]);
                    let sum = sums[r][w];
                    sums[r][w] = match QUANTISED {
                        true => F32s::from_bits(simd, simd.pair_dot(factor.to_bits(), vector.to_bits(), sum.to_bits())),
                        false => factor.mul_add(vector, sum),
                    };
                }
            }
            broadcast = broadcast.wrapping_add(a.depth_step);
            b = b.wrapping_add(b_stride);
        }
        each_row!(r in ROWS, {
            for w in 0..WIDTH {
                let mut sum = sums[r][w];
                let place = out.add(r * out_stride).cast::<S::f32s>().add(w);
                if QUANTISED {
                    let start = F32s::read(simd, start.add(r * start_stride + w * F32s::<S>::LANES));
                    let counted = F32s(simd, simd.signed_to_f32s(sum.to_bits())) * *row_units.add(row + r);
                    sum = counted.mul_add(F32s::read(simd, column_units.add(column + w * F32s::<S>::LANES)), start);
                }
                let finished = match EPILOGUE {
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
