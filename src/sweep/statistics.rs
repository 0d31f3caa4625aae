//! Means over seeds with their 95% intervals, and fitted slopes.

use serde::Serialize;

/// A mean over seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// `[low, high]`, 95%. One seed gives none.
    pub interval: Option<[f64; 2]>,
}

/// A running mean and spread, by Welford's method.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub count: usize,
    pub mean: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        let gap = value - self.mean;
        self.mean += gap / self.count as f64;
        self.squares += gap * (value - self.mean);
    }

    fn around(&self, interval: impl Fn(f64) -> [f64; 2]) -> Option<Estimate> {
        let n = self.count as f64;
        let half_width = (self.count > 1).then(|| student_t(self.count - 1) * (self.squares / (n - 1.0) / n).sqrt());
        (self.count > 0).then(|| Estimate { mean: self.mean, interval: half_width.map(interval) })
    }

    /// Student's interval.
    pub fn estimate(&self) -> Option<Estimate> {
        self.around(|half| [self.mean - half, self.mean + half])
    }

    /// Student's interval for the mean's logarithm, which suits skewed values such as squared errors and stays above 0.
    pub fn positive_estimate(&self) -> Option<Estimate> {
        self.around(|half| {
            let factor = if half > 0.0 { (half / self.mean).exp() } else { 1.0 };
            [self.mean / factor, self.mean * factor]
        })
    }
}

/// The 97.5% point of Student's t. Past two degrees of freedom, Fisher's expansion is within 0.2%.
fn student_t(freedom: usize) -> f64 {
    match freedom {
        1 => 12.7062,
        2 => 4.3027,
        _ => [1.5895, 2.5558, 2.8225, 2.3723, 1.959_964].into_iter().fold(0.0, |sum, term| sum / freedom as f64 + term),
    }
}

/// The least-squares slope of log y against log x, over the points where both are positive.
pub(super) fn log_slope(points: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (mut x, mut y, mut product) = (Moments::default(), Moments::default(), 0.0);
    for (across, up) in points.filter(|&(x, y)| x > 0.0 && y > 0.0).map(|(x, y)| (x.ln(), y.ln())) {
        let gap = across - x.mean;
        x.add(across);
        y.add(up);
        product += gap * (up - y.mean);
    }
    (x.squares > 0.0).then(|| product / x.squares)
}

#[cfg(test)]
mod tests {
    use fedsa_common::{keyed_stream, standard_normal};

    use super::*;

    #[test]
    fn the_t_points_match_the_tables() {
        for (freedom, expected) in [(3, 3.1824), (7, 2.3646), (31, 2.0395), (1000, 1.9623)] {
            assert!((student_t(freedom) / expected - 1.0).abs() < 2e-3, "{freedom}");
        }
    }

    #[test]
    fn the_band_covers_the_mean_of_squared_errors() {
        let mut stream = keyed_stream(0, &[]);
        let covers = |_: &usize| {
            let mut moments = Moments::default();
            (0..32).for_each(|_| moments.add((0..3).map(|_| standard_normal(&mut stream).powi(2)).sum()));
            moments.positive_estimate().unwrap().interval.is_some_and(|[low, high]| low < 3.0 && 3.0 < high)
        };
        assert!((1860..1940).contains(&(0..2000).filter(covers).count()));
    }

    #[test]
    fn a_power_law_gives_its_exponent() {
        let slope = log_slope([0.0, 1.0, 3.0, 50.0].into_iter().map(|x: f64| (x, 7.0 * x.powf(-1.5))));
        assert!((slope.unwrap() + 1.5).abs() < 1e-12);
        assert_eq!(log_slope([(2.0, 1.0)].into_iter()), None);
    }
}
