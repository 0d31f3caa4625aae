//! Local SGD, equation (36): F is the gradient of one row's loss. The loop adds the l2 term.

use fedsa_common::simd::Kernel;
use fedsa_common::{Descent, Dice, Draws, Fault, Matrix, Operator, Sample};

use super::order::RowOrder;
use super::{Loss, RegressionTask, sigmoid, softmax};

/// Least squares, or logistic regression on two classes.
pub(crate) struct SingleOutput {
    order: RowOrder,
    /// The last sample's prediction.
    prediction: f64,
}

impl SingleOutput {
    pub fn new(task: &RegressionTask) -> Self {
        Self { order: RowOrder::new(task), prediction: 0.0 }
    }
}

impl Operator for SingleOutput {
    const PENALISED: bool = true;
    const SCORED: bool = true;

    fn draws(&self) -> Draws {
        self.order.draws()
    }

    #[inline(always)]
    fn sample(&mut self, dice: Dice, _: &[f64]) -> Sample {
        self.order.step(dice)
    }

    #[inline(always)]
    fn scored_row<K: Kernel>(&self, kernel: K, sample: &Sample) -> &[f64] {
        kernel.row(self.order.task.rows.padded(), sample.row as usize)
    }

    #[inline(always)]
    fn link(&self, scores: &mut [f64]) {
        if self.order.task.loss == Loss::Logistic {
            for score in scores {
                *score = sigmoid(*score);
            }
        }
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, kernel: K, _: &[f64], sample: &Sample, prediction: f64) -> Descent<'_> {
        self.prediction = prediction;
        Descent::Row { error: sample.target - prediction, direction: self.scored_row(kernel, sample) }
    }

    #[inline(always)]
    fn size(&self, sample: &Sample) -> f64 {
        self.order.task.sizes[sample.row as usize]
    }

    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, kernel: K, _: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        let row = self.scored_row(kernel, sample);
        let curvature =
            if self.order.task.loss == Loss::Squared { 1.0 } else { self.prediction * (1.0 - self.prediction) };
        for (sums, x) in jacobian.padded_mut().chunks_exact_mut(kernel.stride()).zip(row) {
            kernel.add_scaled(sums, curvature * x, row);
        }
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.order.save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.order.restore(saved)
    }
}

/// Logistic regression on more than two classes.
pub(crate) struct Softmax {
    order: RowOrder,
    /// For the last sample, each class's indicator less its probability.
    errors: Vec<f64>,
}

impl Softmax {
    pub fn new(task: &RegressionTask, classes: usize) -> Self {
        Self { order: RowOrder::new(task), errors: vec![0.0; classes] }
    }
}

impl Operator for Softmax {
    const PENALISED: bool = true;

    fn draws(&self) -> Draws {
        self.order.draws()
    }

    #[inline(always)]
    fn sample(&mut self, dice: Dice, _: &[f64]) -> Sample {
        self.order.step(dice)
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, kernel: K, theta: &[f64], sample: &Sample, _: f64) -> Descent<'_> {
        let row = kernel.row(self.order.task.rows.padded(), sample.row as usize);
        for (class, score) in self.errors.iter_mut().enumerate() {
            *score = kernel.dot(row, kernel.row(theta, class));
        }
        softmax(&mut self.errors);
        self.errors.iter_mut().for_each(|probability| *probability = -*probability);
        self.errors[sample.target as usize] += 1.0;
        Descent::Rows { errors: &self.errors, direction: row }
    }

    #[inline(always)]
    fn size(&self, sample: &Sample) -> f64 {
        self.order.task.sizes[sample.row as usize]
    }

    /// (diag(p) − ppᵀ) ⊗ xxᵀ.
    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, kernel: K, _: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        let (row, width) =
            (kernel.row(self.order.task.rows.padded(), sample.row as usize), self.order.task.rows.width());
        let probability = |class: usize| f64::from(class == sample.target as usize) - self.errors[class];
        for coordinate in 0..jacobian.rows() {
            let (class, x, sums) = (coordinate / width, row[coordinate % width], jacobian.padded_row_mut(coordinate));
            for other in 0..self.errors.len() {
                let curvature = probability(class) * (f64::from(class == other) - probability(other));
                kernel.add_scaled(kernel.row_mut(sums, other), curvature * x, row);
            }
        }
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.order.save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.order.restore(saved)
    }
}
