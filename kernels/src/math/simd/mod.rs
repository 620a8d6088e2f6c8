//! The instruction sets, chosen at run time because the nodes of a cluster differ.
//!
//! Every kernel is generic over [`Isa`] and uses only operations that IEEE 754 defines exactly, in an order that
//! does not depend on the width of a vector. All instruction sets therefore give the same bits.
#![allow(unsafe_code, reason = "one operation needs more of the processor than its instruction set proves")]

mod vector;
mod x86;

use std::fmt;
use std::hint::black_box;
use std::str::FromStr;
use std::time::{Duration, Instant};

use bytemuck::cast;
pub(crate) use vector::{F32s, MAX_LANES};

use super::lane::Lane;

/// A proof that the processor has an instruction set.
pub(crate) trait Isa: pulp::Simd {
    /// `to[j * to_stride + i] = from[i * from_stride + j]` for `i` and `j` below 8.
    #[inline(always)]
    fn transpose_8x8(self, from: &[f32], from_stride: usize, to: &mut [f32], to_stride: usize) {
        for i in 0..8 {
            for j in 0..8 {
                to[j * to_stride + i] = from[i * from_stride + j];
            }
        }
    }

    /// Limits to ±`bound`. What becomes of a NaN depends on the instruction set.
    #[inline(always)]
    fn clamp(self, values: Self::f32s, bound: f32) -> Self::f32s {
        self.max_f32s(self.min_f32s(values, self.splat_f32s(bound)), self.splat_f32s(-bound))
    }

    fn floor(self, values: Self::f32s) -> Self::f32s;

    /// The sum of each row: its halves, then neighbours, then neighbouring pairs, then the two that are left.
    #[inline(always)]
    fn row_sums(self, rows: &[[f32; MAX_LANES]; 8]) -> [f32; 8] {
        rows.map(|row| {
            let [a, b, c, d, e, f, g, h] = std::array::from_fn(|i| row[i] + row[i + 8]);
            ((a + b) + (c + d)) + ((e + f) + (g + h))
        })
    }

    /// The fastest instruction set, this one or a lesser, on which [`Isa::pair_dot`] may be called.
    fn for_pairs(self) -> InstructionSet;

    /// In each lane, `sum` plus the products of the signed 16-bit halves of `a` and `b`.
    ///
    /// # Safety
    /// `self` must come from [`Isa::for_pairs`].
    unsafe fn pair_dot(self, a: Self::u32s, b: Self::u32s, sum: Self::u32s) -> Self::u32s;

    /// The f32 nearest to each signed integer.
    fn signed_to_f32s(self, integers: Self::u32s) -> Self::f32s;

    /// Runs `work`, which must be marked `inline(always)`, compiled for this instruction set.
    #[inline(always)]
    fn compiled<R>(self, work: impl FnOnce() -> R) -> R {
        pulp::Simd::vectorize(self, work)
    }
}

impl Isa for pulp::Scalar128b {
    #[inline(always)]
    fn floor(self, values: Self::f32s) -> Self::f32s {
        cast(cast::<_, [f32; 4]>(values).map(f32::floor))
    }

    fn for_pairs(self) -> InstructionSet {
        InstructionSet(Token::Portable(self))
    }

    #[inline(always)]
    unsafe fn pair_dot(self, a: Self::u32s, b: Self::u32s, sum: Self::u32s) -> Self::u32s {
        let [a, b]: [[[i16; 2]; 4]; 2] = cast([a, b]);
        let sum: [i32; 4] = cast(sum);
        let product = |lane: usize, half: usize| i32::from(a[lane][half]) * i32::from(b[lane][half]);
        let dot = |lane: usize| sum[lane].wrapping_add(product(lane, 0)).wrapping_add(product(lane, 1));
        cast([0, 1, 2, 3].map(dot))
    }

    #[inline(always)]
    fn signed_to_f32s(self, integers: Self::u32s) -> Self::f32s {
        cast(cast::<_, [i32; 4]>(integers).map(|integer| integer as f32))
    }
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(pub(crate) Token);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    Portable(pulp::Scalar128b),
}

/// Evaluates `$body` with `$simd` bound to the [`Isa`] of an [`InstructionSet`].
macro_rules! with_isa {
    ($set:expr, $simd:ident => $body:expr) => {
        match $set.0 {
            #[cfg(target_arch = "x86_64")]
            $crate::math::simd::Token::Avx512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::math::simd::Token::Avx2($simd) => $body,
            $crate::math::simd::Token::Portable($simd) => $body,
        }
    };
}
pub(crate) use with_isa;

impl InstructionSet {
    /// All that this processor has, the fastest first.
    pub fn available() -> Vec<Self> {
        let tokens = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Token::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Token::Avx2),
            Some(Token::Portable(pulp::Scalar128b)),
        ];
        tokens.into_iter().flatten().map(Self).collect()
    }

    /// The fastest that this processor has.
    pub fn best() -> Self {
        Self::available()[0]
    }

    /// Measures the multiply-adds a second of one core that does nothing else: the limit of all f32 code on it.
    pub fn peak(self) -> f64 {
        with_isa!(self, simd => peak(simd))
    }
}

fn peak<S: Isa>(simd: S) -> f64 {
    // Enough independent sums to hide the latency, and few enough for sixteen registers.
    const SUMS: usize = 12;
    let started = Instant::now();
    let mut rounds = 0.0;
    while started.elapsed() < Duration::from_millis(200) {
        simd.compiled(
            #[inline(always)]
            || {
                let mut sums = black_box([F32s::splat(simd, 0.5); SUMS]);
                let factor = F32s::splat(simd, 0.999);
                let term = F32s::splat(simd, 0.001);
                for _ in 0..100_000 {
                    for sum in &mut sums {
                        *sum = sum.mul_add(factor, term);
                    }
                }
                black_box(sums);
            },
        );
        rounds += 1e5;
    }
    rounds * (SUMS * F32s::<S>::LANES) as f64 / started.elapsed().as_secs_f64()
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(_) => "avx2",
            Token::Portable(_) => "scalar",
        })
    }
}

/// A name that is no instruction set of this processor.
#[derive(Debug, thiserror::Error)]
#[error("`{asked}` is not an instruction set of this processor, which has: {available}")]
pub struct InstructionSetError {
    asked: String,
    available: String,
}

impl FromStr for InstructionSet {
    type Err = InstructionSetError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let sets = Self::available();
        sets.iter().copied().find(|set| set.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<String> = sets.iter().map(Self::to_string).collect();
            InstructionSetError { asked: name.to_owned(), available: names.join(", ") }
        })
    }
}
