//! The operations that are written for an instruction set: transposing and summing blocks, and integer dot products.
#![cfg(target_arch = "x86_64")]
#![allow(unsafe_code, reason = "one instruction is written out")]

use std::arch::asm;
use std::arch::x86_64::{__m256, __m512i, _MM_FROUND_FLOOR};

use bytemuck::cast;
use pulp::x86::{V3, V4};

use super::{InstructionSet, Isa, MAX_LANES, Token};

impl Isa for V4 {
    #[inline(always)]
    fn floor(self, values: Self::f32s) -> Self::f32s {
        cast(self.avx512f._mm512_roundscale_ps::<_MM_FROUND_FLOOR>(cast(values)))
    }

    #[inline(always)]
    fn clamp(self, values: Self::f32s, bound: f32) -> Self::f32s {
        // The lesser magnitude, with the sign of the first.
        cast(self.avx512dq._mm512_range_ps::<0b0010>(cast(values), self.avx512f._mm512_set1_ps(bound)))
    }

    #[inline(always)]
    fn row_sums(self, rows: &[[f32; MAX_LANES]; 8]) -> [f32; 8] {
        V3::row_sums(*self, rows)
    }

    #[inline(always)]
    fn transpose_8x8(self, from: &[f32], from_stride: usize, to: &mut [f32], to_stride: usize) {
        V3::transpose_8x8(*self, from, from_stride, to, to_stride);
    }

    fn for_pairs(self) -> InstructionSet {
        InstructionSet(if is_x86_feature_detected!("avx512vnni") { Token::Avx512(self) } else { Token::Avx2(*self) })
    }

    #[inline(always)]
    unsafe fn pair_dot(self, a: Self::u32s, b: Self::u32s, sum: Self::u32s) -> Self::u32s {
        // SAFETY: `for_pairs` has found VNNI.
        cast(unsafe { vpdpwssd(cast(sum), cast(a), cast(b)) })
    }

    #[inline(always)]
    fn signed_to_f32s(self, integers: Self::u32s) -> Self::f32s {
        cast(self.avx512f._mm512_cvtepi32_ps(cast(integers)))
    }
}

/// The compiler would split the intrinsic into a product and a sum, which halves its rate on Intel.
///
/// # Safety
/// The processor must have AVX-512 VNNI.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn vpdpwssd(mut sum: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) sum,
            in(zmm_reg) a,
            in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

impl Isa for V3 {
    #[inline(always)]
    fn floor(self, values: Self::f32s) -> Self::f32s {
        cast(self.avx._mm256_floor_ps(cast(values)))
    }

    #[inline(always)]
    fn row_sums(self, rows: &[[f32; MAX_LANES]; 8]) -> [f32; 8] {
        let avx = self.avx;
        let mut folded = [self.avx._mm256_setzero_ps(); 8];
        for (sum, &row) in folded.iter_mut().zip(rows) {
            let [low, high]: [__m256; 2] = cast(row);
            *sum = avx._mm256_add_ps(low, high);
        }
        let [a, b, c, d, e, f, g, h] = folded;
        let top = avx._mm256_hadd_ps(avx._mm256_hadd_ps(a, b), avx._mm256_hadd_ps(c, d));
        let bottom = avx._mm256_hadd_ps(avx._mm256_hadd_ps(e, f), avx._mm256_hadd_ps(g, h));
        let left = avx._mm256_permute2f128_ps::<0x20>(top, bottom);
        cast(avx._mm256_add_ps(left, avx._mm256_permute2f128_ps::<0x31>(top, bottom)))
    }

    fn for_pairs(self) -> InstructionSet {
        InstructionSet(Token::Avx2(self))
    }

    #[inline(always)]
    unsafe fn pair_dot(self, a: Self::u32s, b: Self::u32s, sum: Self::u32s) -> Self::u32s {
        cast(self.avx2._mm256_add_epi32(cast(sum), self.avx2._mm256_madd_epi16(cast(a), cast(b))))
    }

    #[inline(always)]
    fn signed_to_f32s(self, integers: Self::u32s) -> Self::f32s {
        cast(self.avx._mm256_cvtepi32_ps(cast(integers)))
    }

    #[inline(always)]
    fn transpose_8x8(self, from: &[f32], from_stride: usize, to: &mut [f32], to_stride: usize) {
        let avx = self.avx;
        let mut quads = [[avx._mm256_setzero_ps(); 4]; 2];
        for (half, quad) in quads.iter_mut().enumerate() {
            for (i, row) in quad.iter_mut().enumerate() {
                let values = &from[(4 * half + i) * from_stride..][..8];
                *row = bytemuck::pod_read_unaligned::<__m256>(bytemuck::cast_slice(values));
            }
            let [a, b, c, d] = *quad;
            let ab_low = avx._mm256_unpacklo_ps(a, b);
            let ab_high = avx._mm256_unpackhi_ps(a, b);
            let cd_low = avx._mm256_unpacklo_ps(c, d);
            let cd_high = avx._mm256_unpackhi_ps(c, d);
            *quad = [
                avx._mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                avx._mm256_shuffle_ps::<0xEE>(ab_low, cd_low),
                avx._mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                avx._mm256_shuffle_ps::<0xEE>(ab_high, cd_high),
            ];
        }
        for j in 0..4 {
            let top = quads[0][j];
            let bottom = quads[1][j];
            let left: [f32; 8] = cast(avx._mm256_permute2f128_ps::<0x20>(top, bottom));
            let right: [f32; 8] = cast(avx._mm256_permute2f128_ps::<0x31>(top, bottom));
            to[j * to_stride..][..8].copy_from_slice(&left);
            to[(j + 4) * to_stride..][..8].copy_from_slice(&right);
        }
    }
}
