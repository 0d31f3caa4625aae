//! Gaussian elimination in a fixed order, so that what feeds θ̄ is the same on every machine.

use fedsa_common::simd::{Simd, WithSimd, arch};

/// P·A = L·U, both triangles in one square.
#[derive(Default)]
pub(super) struct Factors {
    square: Vec<f64>,
    /// The row swapped with each row in turn.
    swaps: Vec<usize>,
}

impl Factors {
    /// With partial pivoting.
    pub fn of(square: Vec<f64>, dim: usize) -> Self {
        arch().dispatch(Elimination { square, dim, pivoting: true })
    }

    /// Whether a symmetric matrix is positive definite, which is when elimination meets only positive pivots.
    pub fn is_positive_definite(square: Vec<f64>, dim: usize) -> bool {
        arch().dispatch(Elimination { square, dim, pivoting: false }).pivots().all(|pivot| pivot > 0.0)
    }

    pub fn is_empty(&self) -> bool {
        self.swaps.is_empty()
    }

    fn pivots(&self) -> impl Iterator<Item = f64> {
        self.square.iter().copied().step_by(self.swaps.len() + 1)
    }

    pub fn has_positive_determinant(&self) -> bool {
        let swaps = self.swaps.iter().enumerate().filter(|(row, other)| row != *other).count();
        let negatives = self.pivots().filter(|&pivot| pivot < 0.0).count();
        self.pivots().all(f64::is_normal) && (swaps + negatives) % 2 == 0
    }

    /// Replaces b with A⁻¹b.
    pub fn solve(&self, b: &mut [f64]) {
        let rows = self.square.chunks_exact(b.len()).enumerate();
        self.swaps.iter().enumerate().for_each(|(row, &other)| b.swap(row, other));
        for (i, row) in rows.clone() {
            b[i] -= dot(&row[..i], &b[..i]);
        }
        for (i, row) in rows.rev() {
            b[i] = (b[i] - dot(&row[i + 1..], &b[i + 1..])) / row[i];
        }
    }
}

/// Four partial sums, so that the additions need not wait for each other.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        (0..4).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

struct Elimination {
    square: Vec<f64>,
    dim: usize,
    pivoting: bool,
}

impl WithSimd for Elimination {
    type Output = Factors;

    /// Rows are only scaled and subtracted, which gives the same bits at any register width.
    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Factors {
        let Self { mut square, dim, pivoting } = self;
        let mut swaps = Vec::with_capacity(dim);
        for column in 0..dim {
            let size = |row: usize| square[row * dim + column].abs();
            let candidates = column..if pivoting { dim } else { column };
            let best = candidates.fold(column, |best, row| if size(row) > size(best) { row } else { best });
            swaps.push(best);
            let (above, below) = square.split_at_mut((column + 1) * dim);
            let pivot_row = &mut above[column * dim..];
            if best > column {
                pivot_row.swap_with_slice(&mut below[(best - column - 1) * dim..][..dim]);
            }
            for row in below.chunks_exact_mut(dim) {
                if row[column] != 0.0 {
                    let factor = row[column] / pivot_row[column];
                    row[column] = factor;
                    for (entry, pivot) in row[column + 1..].iter_mut().zip(&pivot_row[column + 1..]) {
                        *entry -= factor * pivot;
                    }
                }
            }
        }
        Factors { square, swaps }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solves_a_system_that_needs_pivoting() {
        let factors = Factors::of(vec![0.0, 2.0, 1.0, 1.0, 0.0, 0.0, 4.0, 1.0, 2.0], 3);
        let mut b = [7.0, 1.0, 12.0];
        factors.solve(&mut b);
        assert!(b.iter().zip([1.0, 2.0, 3.0]).all(|(x, expected)| (x - expected).abs() < 1e-14), "{b:?}");
        assert!(!factors.has_positive_determinant(), "the determinant is −3");
    }

    #[test]
    fn tells_definite_from_indefinite() {
        assert!(Factors::is_positive_definite(vec![2.0, 1.0, 1.0, 2.0], 2));
        assert!(!Factors::is_positive_definite(vec![1.0, 2.0, 2.0, 1.0], 2));
        assert!(!Factors::is_positive_definite(vec![-1.0, 0.0, 0.0, -1.0], 2));
    }
}
