//! The shortest minimiser of the pooled loss, by Newton's method from zero.

use fedsa_problems::regression::{Loss, RegressionTask};
use fedsa_problems::sparse::{Budget, Unsolved, dot, norm};
use rayon::prelude::*;

use super::fit::{outputs, pass_work};
use super::{Depth, Fit};
use crate::dense::{Dense, Factored, add_scaled, cubic, spectral};
use crate::flat::Flat;
use crate::mean::weighted_sum;
use crate::{NoRoot, Root};

const MOST_STEPS: usize = 100;
/// About the fewest Hessians that a logistic fit needs.
const USUAL_HESSIANS: f64 = 5.0;
/// A step this small beside θ is the last.
const LAST_STEP: f64 = 1e-8;
/// After a step this short, the old Hessian is as good as a new one.
const SHORT_STEP: f64 = 0.01;
/// The most that a root's gradient may be, beside θ and the targets.
const RESIDUAL: f64 = 1e-10;
/// Classes that overlap by less than this share of their widest margin count as separable.
const OVERLAP: f64 = 1e-7;
/// A fit that exists seldom needs more steps than this, so only later ones are tested for separation.
const STEPS_BEFORE_DOUBT: usize = 7;

/// `magnitude` is the size of a target.
pub fn root(tasks: &[&RegressionTask], weights: &[f64], magnitude: f64, budget: &Budget) -> Result<Root, NoRoot> {
    let (first, width) = (tasks[0], tasks[0].rows.width());
    let (dim, is_logistic) = (outputs(first) * width, first.loss != Loss::Squared);
    if is_logistic && lacks_a_class(tasks) {
        return Err(NoRoot::because("some class has no rows, so its intercept falls for ever"));
    }
    let hessian_work = tasks.iter().map(|task| pass_work(task, Depth::Hessian)).sum::<f64>() + cubic(dim);
    budget.afford(spectral(width) + hessian_work * if is_logistic { USUAL_HESSIANS } else { 1.0 })?;
    let fit_at =
        |theta: &[f64], depth| weighted_sum(weights, &|agent| Fit::penalised(tasks[agent], theta, depth, budget));

    let mut theta = vec![0.0; dim];
    let mut fit = fit_at(&theta, Depth::Hessian)?;
    // At zero every row has the same curvature, so the Hessian's first block is the rows' Gram matrix, plus l2.
    let gram = fit.hessian.iter().take(width).flat_map(|row| &row[..width]).copied().collect();
    let flat = Flat::of_gram(Dense::from_rows(gram, width), outputs(first), budget)?;
    let projector = (!flat.is_empty()).then(|| flat.projector(dim));
    let factor = |mut hessian: Dense| -> Result<Factored, Unsolved> {
        budget.spend(cubic(dim))?;
        projector.iter().for_each(|projector| hessian.add_scaled(1.0, projector));
        Ok(hessian.factor())
    };
    let (mut factored, mut was_last) = (factor(std::mem::take(&mut fit.hessian))?, false);
    for count in 0..MOST_STEPS {
        flat.remove_from(&mut fit.gradient);
        let reference = norm(&theta) + 1e-4 * magnitude;
        if was_last && norm(&fit.gradient) <= RESIDUAL * (reference + magnitude) {
            return Ok(Root::new(theta, Vec::new(), flat, magnitude));
        }
        let mut step: Vec<f64> = factored.solve(&fit.gradient).iter().map(|uphill| -uphill).collect();
        flat.remove_from(&mut step);
        if !norm(&step).is_finite() {
            break;
        }
        let doubtful = is_logistic && first.l2 == 0.0 && count >= STEPS_BEFORE_DOUBT;
        if doubtful && (separates(tasks, &step) || separates(tasks, &theta)) {
            return Err(NoRoot::Separable);
        }
        was_last = norm(&step) <= LAST_STEP * reference;
        let depth = if is_logistic && norm(&step) > SHORT_STEP { Depth::Hessian } else { Depth::Gradient };
        let loss = fit.loss;
        add_scaled(&mut theta, 1.0, &step);
        fit = fit_at(&theta, depth)?;
        // Far from the minimum a full step can overshoot.
        while depth == Depth::Hessian && fit.loss > loss * (1.0 + 1e-12) && norm(&step) > LAST_STEP {
            step.iter_mut().for_each(|step| *step /= 2.0);
            add_scaled(&mut theta, -1.0, &step);
            fit = fit_at(&theta, depth)?;
        }
        if depth == Depth::Hessian {
            factored = factor(std::mem::take(&mut fit.hessian))?;
        }
    }
    Err(NoRoot::because("the loss is too flat for its minimum to be found; raise `l2`, or drop near-copies of columns"))
}

/// Only a single site can, as the classes are those that the sites have.
fn lacks_a_class(tasks: &[&RegressionTask]) -> bool {
    let mut seen = vec![false; outputs(tasks[0]).max(2)];
    for task in tasks {
        task.training.iter().for_each(|&row| seen[task.targets[row as usize] as usize] = true);
    }
    seen.contains(&false)
}

/// Whether going along `direction` favours some row's own class and disfavours none, so that the loss falls for ever.
fn separates(tasks: &[&RegressionTask], direction: &[f64]) -> bool {
    let margins = |task: &RegressionTask, number: usize| {
        let (row, class) = (task.rows.row(number), task.targets[number] as usize);
        let scores = direction.chunks_exact(row.len()).map(|weights| dot(row, weights));
        // With two classes, the first always scores zero.
        let scores = (task.loss == Loss::Logistic).then_some(0.0).into_iter().chain(scores);
        let own = scores.clone().nth(class).unwrap_or(0.0);
        scores.map(|score| (own - score, own - score)).fold((0.0, 0.0), widen)
    };
    let rows = tasks.par_iter().flat_map(|task| task.training.par_iter().map(|&row| margins(task, row as usize)));
    let (least, most) = rows.reduce(|| (0.0, 0.0), widen);
    most > 0.0 && least >= -OVERLAP * most
}

fn widen(range: (f64, f64), other: (f64, f64)) -> (f64, f64) {
    (range.0.min(other.0), range.1.max(other.1))
}
