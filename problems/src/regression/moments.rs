//! Means and deviations that can be pooled across sites.

use serde::{Deserialize, Serialize};

/// A column's count, mean and sum of squared deviations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    pub count: f64,
    pub mean: f64,
    pub squares: f64,
}

impl Moments {
    /// Of each column of `rows`, passing over NaN. A constant column gets its exact value and no deviation at all.
    pub(super) fn of_columns<'a>(rows: impl Iterator<Item = &'a [f64]> + Clone, width: usize) -> Vec<Self> {
        let first_seen = |column: usize| rows.clone().map(|row| row[column]).find(|x| !x.is_nan()).unwrap_or(0.0);
        let mut means: Vec<f64> = (0..width).map(first_seen).collect();
        let (mut counts, mut sums, mut squares) = (vec![0.0f64; width], vec![0.0; width], vec![0.0; width]);
        for row in rows.clone() {
            for (((count, sum), x), origin) in counts.iter_mut().zip(&mut sums).zip(row).zip(&means) {
                *count += if x.is_nan() { 0.0 } else { 1.0 };
                *sum += if x.is_nan() { 0.0 } else { x - origin };
            }
        }
        (0..width).for_each(|column| means[column] += sums[column] / counts[column].max(1.0));
        for row in rows {
            for ((square, x), mean) in squares.iter_mut().zip(row).zip(&means) {
                *square += if x.is_nan() { 0.0 } else { (x - mean) * (x - mean) };
            }
        }
        (0..width).map(|j| Self { count: counts[j], mean: means[j], squares: squares[j] }).collect()
    }

    /// Of a column of `count` entries, `ones` of which are 1 and the rest 0.
    pub(super) fn of_indicator(ones: f64, count: f64) -> Self {
        let mean = ones / count.max(1.0);
        Self { count, mean, squares: ones * (1.0 - mean) }
    }

    /// Of both columns end to end (Chan, Golub and LeVeque).
    pub(super) fn pool(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let squares = self.squares + other.squares + gap * gap * self.count * other.count / count;
        Self { count, mean: self.mean + gap * other.count / count, squares }
    }

    /// Σ (x − centre)².
    pub(super) fn squares_about(&self, centre: f64) -> f64 {
        self.squares + self.count * (self.mean - centre) * (self.mean - centre)
    }

    pub(super) fn is_sound(&self) -> bool {
        self.count >= 0.0 && self.squares >= 0.0 && self.squares_about(0.0) < 1e180
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[f64]) -> Moments {
        Moments::of_columns(values.chunks(1), 1)[0]
    }

    #[test]
    fn pooling_equals_one_pass_over_everything() {
        assert_eq!(of(&[1.0, f64::NAN, 3.0]).pool(of(&[5.0, 7.0])), Moments { count: 4.0, mean: 4.0, squares: 20.0 });
    }

    #[test]
    fn a_constant_has_no_deviation_however_it_rounds() {
        assert_eq!(of(&[0.1; 7]).pool(of(&[0.1; 3])), Moments { count: 10.0, mean: 0.1, squares: 0.0 });
    }
}
