//! Weighted logistic regression by Newton's method.
//!
//! It minimises ½‖w‖² + Σ sᵢ ln(1 + exp(−yᵢ w·zᵢ)), where z ends in a constant 1, so the intercept is penalised too.
//! Rows lie in tiles that fit the L1 cache, and every sum runs in eight lanes in a fixed order, without fused
//! multiply-adds, so that each instruction set gives the same bits.

const LANES: usize = 8;
/// The rows in a tile.
pub const TILE: usize = 64;
/// A large fit starts on one tile in this many.
const SAMPLE: usize = 8;
const MOST_PASSES: usize = 500;

type Lanes = [f64; LANES];

/// One column of one tile, aligned so that no vector straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Strip(pub [f64; TILE]);

/// Training rows. Each tile is `width` strips of z, then the weights, then the labels as 0 or 1. Rows that only fill
/// up the last tile have no weight.
#[derive(Default)]
pub struct Design {
    pub width: usize,
    pub strips: Vec<Strip>,
}

/// The logistic function of a score clamped to ±80, good to a few units in the last place. It has no branches or
/// tables, so that a loop over it is vectorised.
#[inline(always)]
pub fn sigmoid(score: f64) -> f64 {
    const ROUND: f64 = (3u64 << 51) as f64;
    // ln 2 in two parts, the first of which has few enough bits for its multiples to be exact.
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    // exp x = 2ᵏ exp r with |r| ≤ ½ ln 2, where thirteen terms of Taylor's series are enough.
    const TAYLOR: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut n = 1;
        while n < 14 {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let x = -score.clamp(-80.0, 80.0);
    let shifted = x * std::f64::consts::LOG2_E + ROUND;
    let k = shifted - ROUND;
    let r = x - k * LN_2[0] - k * LN_2[1];
    let mut series = TAYLOR[13];
    for n in (0..13).rev() {
        series = series * r + TAYLOR[n];
    }
    1.0 / (1.0 + series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52))
}

/// Adds the products of two strips to eight running sums.
#[inline(always)]
fn add_products<S: pulp::Simd>(simd: S, sums: &mut Lanes, a: &[f64; TILE], b: &Strip) {
    let sums = S::as_mut_simd_f64s(sums).0;
    let a = S::as_simd_f64s(a).0;
    let b = S::as_simd_f64s(&b.0).0;
    let vectors = sums.len();
    for (part, sum) in sums.iter_mut().enumerate() {
        let mut products = simd.mul_f64s(a[part], b[part]);
        for at in 1..TILE / LANES {
            products = simd.add_f64s(products, simd.mul_f64s(a[at * vectors + part], b[at * vectors + part]));
        }
        *sum = simd.add_f64s(*sum, products);
    }
}

/// The objective's derivatives at one point.
struct Slope {
    gradient: Vec<f64>,
    /// The rows of the Hessian's lower triangle, if it was asked for.
    hessian: Vec<f64>,
}

/// Where row `a` of a lower triangle starts.
fn row(a: usize) -> usize {
    a * (a + 1) / 2
}

/// One pass over every `stride`th tile. A closure in its place would not be compiled for the instruction set.
struct Pass<'a> {
    design: &'a Design,
    stride: usize,
    w: &'a [f64],
    gradient: &'a mut [Lanes],
    hessian: &'a mut [Lanes],
}

impl pulp::WithSimd for Pass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) {
        self.design.sum_tiles(simd, self.stride, self.w, self.gradient, self.hessian);
    }
}

impl Design {
    #[inline(always)]
    fn sum_tiles(
        &self,
        simd: impl pulp::Simd,
        stride: usize,
        w: &[f64],
        gradient: &mut [Lanes],
        hessian: &mut [Lanes],
    ) {
        for tile in self.strips.chunks_exact(self.width + 2).step_by(stride) {
            let z = &tile[..self.width];
            let weight = tile[self.width].0;
            let label = tile[self.width + 1].0;
            let mut score = [0.0; TILE];
            let mut residual = [0.0; TILE];
            let mut curvature = [0.0; TILE];
            for (z, w) in z.iter().zip(w) {
                for (score, z) in score.iter_mut().zip(&z.0) {
                    *score += w * z;
                }
            }
            for i in 0..TILE {
                let p = sigmoid(score[i]);
                residual[i] = weight[i] * (p - label[i]);
                curvature[i] = weight[i] * p * (1.0 - p);
            }
            for (sums, z) in gradient.iter_mut().zip(z) {
                add_products(simd, sums, &residual, z);
            }
            for a in 0..if hessian.is_empty() { 0 } else { self.width } {
                let mut scaled = curvature;
                for (scaled, z) in scaled.iter_mut().zip(&z[a].0) {
                    *scaled *= z;
                }
                for (sums, z) in hessian[row(a)..row(a + 1)].iter_mut().zip(z) {
                    add_products(simd, sums, &scaled, z);
                }
            }
        }
    }

    fn slope(&self, stride: usize, w: &[f64], with_hessian: bool) -> Slope {
        let mut gradient = vec![[0.0; LANES]; self.width];
        let mut hessian = vec![[0.0; LANES]; if with_hessian { row(self.width) } else { 0 }];
        pulp::Arch::new().dispatch(Pass { design: self, stride, w, gradient: &mut gradient, hessian: &mut hessian });
        Slope {
            gradient: gradient.iter().zip(w).map(|(lanes, w)| w + lanes.iter().sum::<f64>()).collect(),
            hessian: hessian.iter().map(|lanes| lanes.iter().sum()).collect(),
        }
    }

    /// The minimum, or `None` if the iteration does not settle.
    pub fn solve(&self) -> Option<Vec<f64>> {
        // The first steps are rough, and a sample of the rows takes them as well as all would.
        let zero = vec![0.0; self.width];
        let is_large = self.strips.len() >= 4 * SAMPLE * (self.width + 2);
        let start = is_large.then(|| self.descend(zero.clone(), SAMPLE, 0.1)).flatten();
        self.descend(start.unwrap_or(zero), 1, 1e-9)
    }

    /// Steps from `w` towards the minimum for every `stride`th tile, until a step is shorter than `tolerance`.
    fn descend(&self, mut w: Vec<f64>, stride: usize, tolerance: f64) -> Option<Vec<f64>> {
        let mut here = self.slope(stride, &w, true);
        let mut factor = cholesky(&here.hessian, self.width);
        let mut length = 1.0;
        for _ in 0..MOST_PASSES {
            let step = solve_with(&factor, &here.gradient);
            let size = dot(&step, &step).sqrt();
            let next: Vec<f64> = w.iter().zip(&step).map(|(w, step)| w - length * step).collect();
            if size < tolerance {
                return Some(next);
            }
            // Close to the minimum the Hessian hardly changes, and it is most of the work.
            let there = self.slope(stride, &next, size > 1e-2 || length < 1.0);
            // The objective is strongly convex, so a short enough step always lessens the gradient.
            let [before, after] = [&here, &there].map(|slope| dot(&slope.gradient, &slope.gradient));
            if after <= (1.0 - 1e-4 * length) * before {
                if !there.hessian.is_empty() {
                    factor = cholesky(&there.hessian, self.width);
                }
                w = next;
                here = there;
                length = 1.0;
            } else if size < 1e-7 {
                // What is left of the gradient is rounding.
                return Some(w);
            } else {
                length /= 2.0;
            }
        }
        None
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// L with L Lᵀ = `hessian` + I, where the identity is the penalty's part.
fn cholesky(hessian: &[f64], width: usize) -> Vec<f64> {
    let mut factor = hessian.to_vec();
    for a in 0..width {
        for b in 0..=a {
            let rest = factor[row(a) + b] - dot(&factor[row(a)..][..b], &factor[row(b)..][..b]);
            factor[row(a) + b] = if a == b { (rest + 1.0).sqrt() } else { rest / factor[row(b) + b] };
        }
    }
    factor
}

fn solve_with(factor: &[f64], right: &[f64]) -> Vec<f64> {
    let mut x = right.to_vec();
    for a in 0..x.len() {
        x[a] = (x[a] - dot(&factor[row(a)..][..a], &x)) / factor[row(a) + a];
    }
    for a in (0..x.len()).rev() {
        x[a] /= factor[row(a) + a];
        (0..a).for_each(|b| x[b] -= factor[row(a) + b] * x[a]);
    }
    x
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sigmoid_is_exact_to_rounding_and_clamped() {
        for score in (-8000..=8000).map(|step| f64::from(step) / 100.0) {
            assert!((sigmoid(score) * (1.0 + libm::exp(-score)) - 1.0).abs() < 1e-15, "{score}");
        }
        assert_eq!([sigmoid(0.0), sigmoid(-1e9), sigmoid(f64::INFINITY)], [0.5, sigmoid(-80.0), 1.0]);
    }
}
