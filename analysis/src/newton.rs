//! Newton's method for TD and Q-learning with features, and for `linear`.

use fedsa_problems::Task;
use fedsa_problems::sparse::{Budget, Unsolved, norm};

use crate::dense::{Dense, Factored, add_scaled, cubic, largest, spectral};
use crate::flat::Flat;
use crate::mean::{Mean, is_linear, weighted_sum};
use crate::{NoRoot, Pooled, Root, decision};

/// A step this small beside θ is the last.
const LAST_STEP: f64 = 1e-7;
/// The most that a root's residual may be, beside the terms that cancel in it.
const RESIDUAL: f64 = 1e-10;
/// A linear operator needs one step, and a few more to mend rounding.
const LINEAR_STEPS: usize = 5;
/// Under Q-learning a full step is a round of policy iteration, which may cycle. Later steps are shortened.
const FULL_STEPS: usize = 12;
const MOST_STEPS: usize = 120;

/// The root nearest to the initial θ.
pub fn root(pooled: &Pooled, tasks: &[Task], weights: &[f64], budget: &Budget) -> Result<Root, NoRoot> {
    let mut theta = pooled.start();
    let work = |task: &Task| if let Task::Decision(task) = task { decision::feature_work(task) } else { 0.0 };
    budget.afford(tasks.iter().map(work).sum::<f64>() + spectral(theta.len()))?;
    let means = Mean::all(tasks, budget)?;
    let value_at = |theta: &[f64]| weighted_sum(weights, &|agent| means[agent].value(theta, budget));
    let jacobian_at = |theta: &[f64]| weighted_sum(weights, &|agent| means[agent].jacobian(theta, budget));

    // Sizes are taken in each feature's own unit.
    let units: Vec<f64> = pooled.agreement.scale().iter().map(|scale| scale.sqrt()).collect();
    let size = |vector: &[f64]| norm(&vector.iter().zip(&units).map(|(value, unit)| value * unit).collect::<Vec<_>>());
    let magnitude = pooled.agreement.geometry().magnitude + size(&theta);
    let cancels = |value: &[f64], jacobian: &Dense, size: f64| {
        let reach = |row: &[f64]| row.iter().zip(&units).map(|(entry, unit)| entry.abs() / unit).sum::<f64>();
        let floor = 1e-6 * jacobian.iter().zip(&units).map(|(row, unit)| reach(row) / unit).fold(0.0, f64::max);
        let allowed = jacobian.iter().zip(&units).map(|(row, unit)| RESIDUAL * size * reach(row).max(floor * unit));
        value.iter().zip(allowed).all(|(value, allowed)| value.abs() <= allowed)
    };

    let (is_linear, mut jacobian, mut value) = (is_linear(&tasks[0]), jacobian_at(&theta)?, value_at(&theta)?);
    let (unreached, flat) = null_spaces(&means, weights, &jacobian, budget)?;
    let mut factored = bordered(&jacobian, &unreached, &flat, budget)?;
    for count in 0..if is_linear { LINEAR_STEPS } else { MOST_STEPS } {
        let (step, reference) = (factored.solve(&value), size(&theta) + 1e-4 * magnitude);
        if !size(&step).is_finite() {
            break;
        }
        let is_last = size(&step) <= LAST_STEP * reference;
        let is_full = is_last || count < FULL_STEPS || count.is_multiple_of(FULL_STEPS);
        add_scaled(&mut theta, if is_full { -1.0 } else { -0.3 }, &step);
        value = value_at(&theta)?;
        if is_last && cancels(&value, &jacobian, reference) {
            return Ok(Root::new(theta, Vec::new(), flat, magnitude / largest(&units)));
        }
        if !is_linear {
            jacobian = jacobian_at(&theta)?;
            factored = bordered(&jacobian, &unreached, &flat, budget)?;
        }
    }
    Err(NoRoot::because(if is_linear {
        "the mean operator is singular, and is zero nowhere"
    } else {
        "Q-learning with linear features need not have one, and here the greedy actions never settle"
    }))
}

/// The directions in which F never points, and those along which it does not change.
fn null_spaces(means: &[Mean], weights: &[f64], jacobian: &Dense, budget: &Budget) -> Result<(Flat, Flat), Unsolved> {
    let of_rows = |mut matrix: Dense| {
        for row in matrix.iter_mut() {
            let size = largest(row).max(f64::MIN_POSITIVE);
            row.iter_mut().for_each(|value| *value /= size);
        }
        Flat::of_gram(matrix.transposed().times(&matrix), 1, budget)
    };
    if let Mean::Linear { .. } = means[0] {
        return Ok((of_rows(jacobian.transposed())?, of_rows(jacobian.clone())?));
    }
    let gram = weighted_sum(weights, &|agent| match &means[agent] {
        Mean::Decision(mean) => mean.visited_gram(budget),
        _ => unreachable!("tasks of one layout are of one kind"),
    })?;
    let flat = Flat::of_gram(gram, 1, budget)?;
    Ok((flat.clone(), flat))
}

/// The Jacobian with a border that makes it regular, and keeps every step square to the flat directions.
fn bordered(jacobian: &Dense, unreached: &Flat, flat: &Flat, budget: &Budget) -> Result<Factored, Unsolved> {
    let (dim, border) = (jacobian.rows(), flat.directions.rows().min(unreached.directions.rows()));
    budget.spend(cubic(dim + border))?;
    let mut matrix = Dense::zeros(dim + border, dim + border);
    let rows = jacobian.iter().chain(flat.directions.iter());
    matrix.iter_mut().zip(rows).for_each(|(row, values)| row[..dim].copy_from_slice(values));
    for (column, direction) in (dim..dim + border).zip(unreached.directions.iter()) {
        matrix.iter_mut().zip(direction).for_each(|(row, &value)| row[column] = value);
    }
    Ok(matrix.factor())
}
