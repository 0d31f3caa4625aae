//! How well θ predicts one site's rows.

use fedsa_common::Evaluation;
use fedsa_problems::regression::{Loss, RegressionTask};
use fedsa_problems::sparse::Unsolved;

use super::{Depth, Fit};

/// The mean gradient, and the scores on the training rows and on any held-out ones. A loss is without its l2 term.
pub fn evaluate(task: &RegressionTask, theta: &[f64]) -> Result<Evaluation, Unsolved> {
    let mut evaluation = Evaluation::default();
    for (prefix, rows) in [("", &task.training), ("holdout_", &task.held_out)] {
        // A class that no site trains on is always missed, and has no loss.
        let known: Vec<u32> = rows.iter().copied().filter(|&row| !task.targets[row as usize].is_nan()).collect();
        if known.is_empty() {
            continue;
        }
        let mut fit = Fit::on(task, &known, theta, Depth::Gradient)?;
        let quality = match task.loss {
            Loss::Squared => ("r2", 1.0 - 2.0 * fit.loss / variance(task, rows)),
            _ => ("accuracy", (fit.accuracy * known.len() as f64).round() / rows.len() as f64),
        };
        let scores = [("rows", rows.len() as f64), ("loss", fit.loss), quality];
        evaluation.scores.extend(scores.map(|(name, score)| ([prefix, name].concat(), score)));
        if prefix.is_empty() {
            fit.penalise(task, theta);
            evaluation.mean_operator = fit.gradient;
        }
    }
    Ok(evaluation)
}

/// Exactly zero for a constant target, which has no R².
fn variance(task: &RegressionTask, rows: &[u32]) -> f64 {
    let offsets = || rows.iter().map(|&row| task.targets[row as usize] - task.targets[rows[0] as usize]);
    let mean = offsets().sum::<f64>() / rows.len() as f64;
    offsets().map(|offset| (offset - mean).powi(2)).sum::<f64>() / rows.len() as f64
}
