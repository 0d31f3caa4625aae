//! The largest that any one sample's operator gets: L of Assumption 2, and ‖F(0; X)‖ of Lemma 2.

use fedsa_problems::Task;
use fedsa_problems::decision::{DecisionTask, Experience};
use fedsa_problems::linear::LinearProblem;
use fedsa_problems::regression::{Loss, RegressionTask};
use fedsa_problems::sparse::{Budget, norm};
use rayon::prelude::*;

use super::{Known, Missing};
use crate::decision::{DecisionMean, pass_work};
use crate::dense::{Dense, spectral};

/// Maxima over samples.
#[derive(Clone, Copy, Default)]
pub struct SampleBounds {
    /// ‖∂F/∂θ‖, at any θ.
    pub slope: f64,
    /// ‖F(0; X)‖.
    pub at_zero: f64,
}

impl SampleBounds {
    fn max(self, other: Self) -> Self {
        Self { slope: self.slope.max(other.slope), at_zero: self.at_zero.max(other.at_zero) }
    }
}

pub fn sample_bounds(tasks: &[Task], budget: &Budget) -> Known<SampleBounds> {
    let own = tasks.par_iter().map(|task| match task {
        Task::Decision(task) => of_decisions(task, budget),
        Task::Regression(task) => Ok(of_rows(task)),
        Task::Linear(task) => of_matrices(&task.problem, budget),
    });
    own.collect::<Vec<_>>().into_iter().try_fold(SampleBounds::default(), |all, own| Ok(all.max(own?)))
}

/// A sample's Jacobian is z·(φ − γφ′)ᵀ. With a trace, ‖z‖ is taken at its upper bound.
fn of_decisions(task: &DecisionTask, budget: &Budget) -> Known<SampleBounds> {
    let (features, discount) = (task.features.as_ref().map(|features| &features.matrix), task.discount);
    let actions = task.menu.as_ref().map_or(1.0, |menu| f64::from(task.rows) / f64::from(menu.end()));
    budget.spend(pass_work(task) * actions * features.map_or(1.0, |features| features.width() as f64 / 3.0))?;
    let lengths: Vec<f64> = features.map_or(Vec::new(), |features| features.iter().map(norm).collect());
    let gap = |here: u32, next: u32| match features {
        Some(features) => {
            let pairs = features.row(here as usize).iter().zip(features.row(next as usize));
            pairs.map(|(here, next)| (here - discount * next).powi(2)).sum::<f64>().sqrt()
        }
        None if next == task.rows => 1.0,
        None if next == here => 1.0 - discount,
        None => (1.0 + discount * discount).sqrt(),
    };
    let (mut one_step, mut per_trace, mut longest) = (SampleBounds::default(), SampleBounds::default(), 0.0f64);
    DecisionMean::unweighted(task).for_each(|_, sample| {
        let slope = match &task.menu {
            Some(menu) => menu.best(sample.next, |next| gap(sample.row, next)).1,
            None => gap(sample.row, sample.next),
        };
        let (at_zero, length) = (sample.target.abs(), lengths.get(sample.row as usize).copied().unwrap_or(1.0));
        one_step = one_step.max(SampleBounds { slope: length * slope, at_zero: length * at_zero });
        (per_trace, longest) = (per_trace.max(SampleBounds { slope, at_zero }), longest.max(length));
    });
    let unbroken = match &task.experience {
        Experience::Log(samples) => samples.split_inclusive(|sample| sample.ends_trace).map(<[_]>::len).max(),
        Experience::Model(_) => None,
    };
    let trace =
        longest * (1.0 - discount * task.lambda).recip().min(unbroken.map_or(f64::INFINITY, |steps| steps as f64));
    match task.lambda {
        0.0 => Ok(one_step),
        _ if trace.is_finite() => {
            Ok(SampleBounds { slope: trace * per_trace.slope, at_zero: trace * per_trace.at_zero })
        }
        _ => Err(Missing::because("with discount = lambda = 1 the trace never fades")),
    }
}

fn of_rows(task: &RegressionTask) -> SampleBounds {
    let of_row = |&row: &u32| {
        let (curvature, error) = match task.loss {
            Loss::Squared => (1.0, task.targets[row as usize].abs()),
            Loss::Logistic => (0.25, 0.5),
            Loss::Softmax { classes } => (0.5, (1.0 - 1.0 / classes as f64).sqrt()),
        };
        let length = norm(task.rows.row(row as usize));
        SampleBounds { slope: curvature * length * length + task.l2, at_zero: error * length }
    };
    task.training.iter().map(of_row).fold(SampleBounds::default(), SampleBounds::max)
}

fn of_matrices(problem: &LinearProblem, budget: &Budget) -> Known<SampleBounds> {
    let rows: Vec<u32> = (0..problem.b.width() as u32).collect();
    problem.chain.visited().try_fold(SampleBounds::default(), |all, state| {
        budget.spend(spectral(rows.len()))?;
        let a = Dense::gather(&problem.a[state as usize], &rows);
        let slope = a.times_transposed(&a).eigenvalues()?[rows.len() - 1].sqrt();
        Ok(all.max(SampleBounds { slope, at_zero: norm(problem.b.row(state as usize)) }))
    })
}
