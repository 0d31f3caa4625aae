//! 95% intervals for `newton`, from batch means of its one-round estimates.

use serde::{Deserialize, Serialize};

const BATCHES: usize = 10;
/// The 97.5% points of Student's t with 1 to 9 degrees of freedom.
const STUDENT_T: [f64; BATCHES - 1] = [12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646, 2.3060, 2.2622];

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sum {
    /// Σ j·y_j.
    estimates: Vec<f64>,
    /// Σ j.
    weight: f64,
}

impl Sum {
    fn add(&mut self, weight: f64, weighted: impl ExactSizeIterator<Item = f64>) {
        self.estimates.resize(weighted.len(), 0.0);
        self.estimates.iter_mut().zip(weighted).for_each(|(sum, value)| *sum += value);
        self.weight += weight;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct BatchSums([Sum; BATCHES]);

impl BatchSums {
    /// Adds y_j of `last`. Round j has weight j, so cubic edges give the batches equal variances.
    pub fn add(&mut self, j: f64, last: f64, estimate: impl ExactSizeIterator<Item = f64>) {
        let position = (j - 0.5) / last;
        let batch = (BATCHES as f64 * position * position * position) as usize;
        self.0[batch.min(BATCHES - 1)].add(j, estimate.map(|y| j * y));
    }

    /// When the run doubles, all so far is an eighth of its variance: about one batch.
    pub fn merge(&mut self) {
        for sum in std::mem::take(&mut self.0).into_iter().filter(|sum| sum.weight > 0.0) {
            self.0[0].add(sum.weight, sum.estimates.into_iter());
        }
    }

    pub fn around(&self, answer: &[f64]) -> Option<Batches> {
        let total: f64 = self.0.iter().map(|sum| sum.weight).sum();
        let deviation = |sum: &Sum| {
            sum.estimates
                .iter()
                .zip(answer)
                .map(|(estimates, answer)| (estimates - sum.weight * answer) / total)
                .collect()
        };
        let deviations: Vec<_> = self.0.iter().filter(|sum| sum.weight > 0.0).map(deviation).collect();
        (deviations.len() >= 2).then_some(Batches { deviations })
    }
}

/// Each batch's share of the sampling error, in training coordinates.
#[derive(Clone, Debug)]
pub struct Batches {
    deviations: Vec<Vec<f64>>,
}

impl Batches {
    /// The half-width of each coordinate's interval, after the linear map `to_output`.
    pub fn half_widths(&self, to_output: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let deviations: Vec<_> = self.deviations.iter().map(|deviation| to_output(deviation)).collect();
        let count = deviations.len() as f64;
        let half_width = |j: usize| {
            let squares: f64 = deviations.iter().map(|deviation| deviation[j] * deviation[j]).sum();
            STUDENT_T[deviations.len() - 2] * (count / (count - 1.0) * squares).sqrt()
        };
        (0..deviations[0].len()).map(half_width).collect()
    }
}
