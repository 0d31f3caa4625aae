//! One blocked, parallel pass over a site's rows: the loss and its derivatives.

use fedsa_problems::regression::{Loss, RegressionTask};
use fedsa_problems::sparse::{Budget, Unsolved, dot};

use crate::dense::{Dense, add_scaled, blocked};
use crate::mean::{Sum, weighted_sum};

/// Rows whose products are taken together, in cache.
const BLOCK_ROWS: usize = 256;
/// Rows that one thread takes at a time.
const SHARE_ROWS: usize = 16 * BLOCK_ROWS;
/// What a class's exponential takes from a budget.
const LINK_WORK: f64 = 15.0;

/// How many derivatives are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Gradient,
    Hessian,
}

/// Means over some rows.
pub struct Fit {
    pub loss: f64,
    /// The share of rows whose class is the likeliest.
    pub accuracy: f64,
    pub gradient: Vec<f64>,
    /// Empty unless it was wanted.
    pub hessian: Dense,
}

impl Sum for Fit {
    fn parts(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let numbers = [&mut self.loss, &mut self.accuracy].map(std::slice::from_mut);
        numbers.into_iter().chain([&mut self.gradient[..], self.hessian.values_mut()])
    }
}

/// The rows of θ.
pub fn outputs(task: &RegressionTask) -> usize {
    if let Loss::Softmax { classes } = task.loss { classes } else { 1 }
}

/// What one pass over the training rows takes from a budget.
pub fn pass_work(task: &RegressionTask, depth: Depth) -> f64 {
    let dim = (outputs(task) * task.rows.width()) as f64;
    let products = if depth == Depth::Hessian { dim + blocked(dim * dim / 2.0) } else { 0.0 };
    task.training.len() as f64 * (dim / 2.0 + LINK_WORK * outputs(task) as f64 + products)
}

impl Fit {
    /// The objective on the training rows, with its l2 term.
    pub fn penalised(task: &RegressionTask, theta: &[f64], depth: Depth, budget: &Budget) -> Result<Self, Unsolved> {
        budget.spend(pass_work(task, depth))?;
        let mut fit = Self::on(task, &task.training, theta, depth)?;
        fit.penalise(task, theta);
        Ok(fit)
    }

    /// Adds the l2 term, which spares the intercepts.
    pub fn penalise(&mut self, task: &RegressionTask, theta: &[f64]) {
        for j in (0..theta.len()).filter(|j| (j + 1) % task.rows.width() != 0) {
            self.loss += 0.5 * task.l2 * theta[j] * theta[j];
            self.gradient[j] += task.l2 * theta[j];
            if self.hessian.rows() > 0 {
                self.hessian.row_mut(j)[j] += task.l2;
            }
        }
    }

    /// The plain loss on `rows`, which must be some.
    pub fn on(task: &RegressionTask, rows: &[u32], theta: &[f64], depth: Depth) -> Result<Self, Unsolved> {
        let (dim, side) = (theta.len(), if depth == Depth::Hessian { theta.len() } else { 0 });
        let shares: Vec<&[u32]> = rows.chunks(SHARE_ROWS).collect();
        let mut fit = weighted_sum(&vec![1.0 / rows.len() as f64; shares.len()], &|share| {
            let mut fit =
                Self { loss: 0.0, accuracy: 0.0, gradient: vec![0.0; dim], hessian: Dense::zeros(side, side) };
            shares[share].chunks(BLOCK_ROWS).for_each(|rows| fit.add_block(task, rows, theta));
            Ok(fit)
        })?;
        fit.hessian.mirror();
        Ok(fit)
    }

    fn add_block(&mut self, task: &RegressionTask, rows: &[u32], theta: &[f64]) {
        let width = task.rows.width();
        let mut predictions = Dense::zeros(rows.len(), outputs(task));
        let examples = || rows.iter().map(|&number| (task.rows.row(number as usize), task.targets[number as usize]));
        // Three passes, as each of a row's stages waits for the one before, and rows can only overlap within a stage.
        for ((row, _), scores) in examples().zip(predictions.iter_mut()) {
            scores.iter_mut().zip(theta.chunks_exact(width)).for_each(|(score, weights)| *score = dot(row, weights));
        }
        for ((_, target), prediction) in examples().zip(predictions.iter_mut()) {
            let (loss, is_right) = predict(task.loss, prediction, target);
            self.loss += loss;
            self.accuracy += f64::from(is_right);
        }
        for ((row, target), prediction) in examples().zip(predictions.iter()) {
            for (class, (sum, prediction)) in self.gradient.chunks_exact_mut(width).zip(prediction).enumerate() {
                let wanted =
                    if let Loss::Softmax { .. } = task.loss { f64::from(class == target as usize) } else { target };
                add_scaled(sum, prediction - wanted, row);
            }
        }
        if self.hessian.rows() > 0 {
            self.add_curvature(task, rows, &predictions);
        }
    }

    /// Softmax has (diag(p) − ppᵀ) ⊗ xxᵀ: a block for each class, less one product of long rows.
    fn add_curvature(&mut self, task: &RegressionTask, rows: &[u32], predictions: &Dense) {
        let scaled = |class: usize, factor: fn(f64) -> f64| {
            let mut block = Dense::gather(&task.rows, rows);
            for (row, prediction) in block.iter_mut().zip(predictions.iter()) {
                let factor = factor(prediction[class]);
                row.iter_mut().for_each(|value| *value *= factor);
            }
            block
        };
        match task.loss {
            Loss::Squared => self.hessian.add_gram(0, 1.0, &Dense::gather(&task.rows, rows)),
            Loss::Logistic => self.hessian.add_gram(0, 1.0, &scaled(0, |p| (p * (1.0 - p)).sqrt())),
            Loss::Softmax { classes } => {
                let (width, mut long) = (task.rows.width(), Dense::zeros(rows.len(), self.hessian.rows()));
                (0..classes).for_each(|class| self.hessian.add_gram(class * width, 1.0, &scaled(class, f64::sqrt)));
                for ((long, prediction), &row) in long.iter_mut().zip(predictions.iter()).zip(rows) {
                    let parts = long.chunks_exact_mut(width).zip(prediction);
                    parts.for_each(|(part, &p)| add_scaled(part, p, task.rows.row(row as usize)));
                }
                self.hessian.add_gram(0, -1.0, &long);
            }
        }
    }
}

/// Turns a row's scores into its prediction or probabilities. Gives its loss, and whether its class is the likeliest.
#[inline]
fn predict(loss: Loss, scores: &mut [f64], target: f64) -> (f64, bool) {
    match loss {
        Loss::Squared => (0.5 * (scores[0] - target).powi(2), false),
        Loss::Logistic => {
            let (score, odds) = (scores[0], libm::exp(-scores[0].abs()));
            let is_right = (score > 0.0) == (target == 1.0);
            scores[0] = if score > 0.0 { 1.0 } else { odds } / (1.0 + odds);
            (libm::log1p(odds) + if is_right { 0.0 } else { score.abs() }, is_right)
        }
        Loss::Softmax { .. } => {
            let top = (0..scores.len()).fold(0, |top, class| if scores[class] > scores[top] { class } else { top });
            let gap = scores[top] - scores[target as usize];
            fedsa_problems::regression::softmax(scores);
            (gap - libm::log(scores[top]), top == target as usize)
        }
    }
}
