//! Sets of pixels as horizontal runs, so that time and memory follow a mask's outline rather than the image's size.

/// The pixels `x0..x1` of row `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub y: u16,
    pub x0: u16,
    pub x1: u16,
}

impl Run {
    pub fn area(self) -> u64 {
        (self.x1 - self.x0).into()
    }

    /// Its places in a row-major image.
    pub fn span(self, width: usize) -> std::ops::Range<usize> {
        let row = usize::from(self.y) * width;
        row + usize::from(self.x0)..row + usize::from(self.x1)
    }
}

/// Runs in raster order, no two of which touch within a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region(Vec<Run>);

impl FromIterator<Run> for Region {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let mut runs: Vec<Run> = runs.into_iter().filter(|run| run.x0 < run.x1).collect();
        runs.sort();
        runs.dedup_by(|next, run| {
            let joins = next.y == run.y && next.x0 <= run.x1;
            run.x1 = if joins { run.x1.max(next.x1) } else { run.x1 };
            joins
        });
        Self(runs)
    }
}

impl Region {
    /// The pixels of a row-major image that hold `class`.
    pub fn of_class(pixels: &[u8], width: usize, class: u8) -> Self {
        let mut runs = Vec::new();
        for (y, row) in pixels.chunks(width).enumerate() {
            let mut x1 = 0;
            while let Some(skipped) = row[x1..].iter().position(|&pixel| pixel == class) {
                let x0 = x1 + skipped;
                x1 = x0 + row[x0..].iter().take_while(|&&pixel| pixel == class).count();
                runs.push(Run { y: y as u16, x0: x0 as u16, x1: x1 as u16 });
            }
        }
        Self(runs)
    }

    pub fn runs(&self) -> &[Run] {
        &self.0
    }

    pub fn area(&self) -> u64 {
        self.0.iter().map(|run| run.area()).sum()
    }

    /// Calls `meet` with the indices of each two runs that share pixels, and with those pixels, in raster order.
    pub fn overlaps(&self, other: &Self, mut meet: impl FnMut(usize, usize, Run)) {
        let mut i = 0;
        let mut j = 0;
        while let (Some(a), Some(b)) = (self.0.get(i), other.0.get(j)) {
            if a.y == b.y && a.x0 < b.x1 && b.x0 < a.x1 {
                meet(i, j, Run { y: a.y, x0: a.x0.max(b.x0), x1: a.x1.min(b.x1) });
            }
            if (a.y, a.x1) < (b.y, b.x1) { i += 1 } else { j += 1 }
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).copied().collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut runs = Vec::new();
        self.overlaps(other, |_, _, shared| runs.push(shared));
        Self(runs)
    }

    pub fn minus(&self, other: &Self) -> Self {
        let mut rests = self.0.clone();
        let mut pieces = Vec::new();
        self.overlaps(other, |index, _, shared| {
            pieces.push(Run { x1: shared.x0, ..rests[index] });
            rests[index].x0 = shared.x1;
        });
        pieces.into_iter().chain(rests).collect()
    }

    /// Sets its pixels in a row-major image.
    pub fn paint<T: Clone>(&self, image: &mut [T], width: usize, value: T) {
        self.0.iter().for_each(|run| image[run.span(width)].fill(value.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_operations_agree_with_pixels() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let width = random.usize(1..14);
            let height = random.usize(1..6);
            let [a, b] = [(); 2].map(|()| (0..width * height).map(|_| random.u8(0..2)).collect::<Vec<_>>());
            let region = |keep: fn(u8, u8) -> u8| {
                Region::of_class(&a.iter().zip(&b).map(|(&a, &b)| keep(a, b)).collect::<Vec<_>>(), width, 1)
            };
            let first = region(|a, _| a);
            let second = region(|_, b| b);
            assert_eq!(first.area(), a.iter().map(|&pixel| u64::from(pixel)).sum::<u64>());
            assert_eq!(first.union(&second), region(|a, b| a | b));
            assert_eq!(first.intersection(&second), region(|a, b| a & b));
            assert_eq!(first.minus(&second), region(|a, b| a & !b));
        }
    }
}
