//! The one operation that is written for an instruction set: transposing a block with AVX shuffles.
#![cfg(target_arch = "x86_64")]

use std::arch::x86_64::__m256;

use pulp::x86::{V3, V4};

use super::Isa;

impl Isa for V4 {
    #[inline(always)]
    fn transpose_8x8(self, from: &[f32], from_stride: usize, to: &mut [f32], to_stride: usize) {
        V3::transpose_8x8(*self, from, from_stride, to, to_stride);
    }
}

impl Isa for V3 {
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
            let (ab_low, ab_high) = (avx._mm256_unpacklo_ps(a, b), avx._mm256_unpackhi_ps(a, b));
            let (cd_low, cd_high) = (avx._mm256_unpacklo_ps(c, d), avx._mm256_unpackhi_ps(c, d));
            *quad = [
                avx._mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                avx._mm256_shuffle_ps::<0xEE>(ab_low, cd_low),
                avx._mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                avx._mm256_shuffle_ps::<0xEE>(ab_high, cd_high),
            ];
        }
        for j in 0..4 {
            let (top, bottom) = (quads[0][j], quads[1][j]);
            let left: [f32; 8] = bytemuck::cast(avx._mm256_permute2f128_ps::<0x20>(top, bottom));
            let right: [f32; 8] = bytemuck::cast(avx._mm256_permute2f128_ps::<0x31>(top, bottom));
            to[j * to_stride..][..8].copy_from_slice(&left);
            to[(j + 4) * to_stride..][..8].copy_from_slice(&right);
        }
    }
}
