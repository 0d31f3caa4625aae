//! An agent's exact mean operator F_i, and weighted sums over agents.

use std::ops::Range;

use fedsa_problems::Task;
use fedsa_problems::linear::LinearProblem;
use fedsa_problems::regression::{Loss, RegressionTask};
use fedsa_problems::sparse::{Budget, Unsolved};
use rayon::prelude::*;

use crate::decision::DecisionMean;
use crate::dense::{Dense, add_scaled};
use crate::regression::{Depth, Fit};

/// F_i, with its l2 term.
pub enum Mean<'a> {
    Decision(DecisionMean<'a>),
    Regression(&'a RegressionTask),
    /// F(θ) = aθ − b.
    Linear {
        a: Dense,
        b: Vec<f64>,
    },
}

/// Whether a task's Jacobian is the same everywhere.
pub fn is_linear(task: &Task) -> bool {
    match task {
        Task::Decision(task) => task.menu.is_none(),
        Task::Regression(task) => task.loss == Loss::Squared,
        Task::Linear(_) => true,
    }
}

impl<'a> Mean<'a> {
    pub fn new(task: &'a Task, budget: &Budget) -> Result<Self, Unsolved> {
        match task {
            Task::Decision(task) => DecisionMean::new(task, budget).map(Self::Decision),
            Task::Regression(task) => Ok(Self::Regression(task)),
            Task::Linear(task) => Self::linear(&task.problem, budget),
        }
    }

    pub fn all(tasks: &'a [Task], budget: &Budget) -> Result<Vec<Self>, Unsolved> {
        tasks.par_iter().map(|task| Self::new(task, budget)).collect()
    }

    fn linear(problem: &LinearProblem, budget: &Budget) -> Result<Self, Unsolved> {
        let dim = problem.b.width();
        let (mut a, mut b) = (Dense::zeros(dim, dim), vec![0.0; dim]);
        for (state, &share) in problem.chain.stationary(budget)?.iter().enumerate() {
            a.iter_mut().zip(problem.a[state].iter()).for_each(|(sum, row)| add_scaled(sum, share, row));
            add_scaled(&mut b, share, problem.b.row(state));
        }
        Ok(Self::Linear { a, b })
    }

    pub fn value(&self, theta: &[f64], budget: &Budget) -> Result<Vec<f64>, Unsolved> {
        match self {
            Self::Decision(mean) => mean.value(theta, budget),
            Self::Regression(task) => Ok(Fit::penalised(task, theta, Depth::Gradient, budget)?.gradient),
            Self::Linear { a, b } => Ok(a.apply(theta).iter().zip(b).map(|(pull, b)| pull - b).collect()),
        }
    }

    /// ∂F/∂θ; under Q-learning, with the greedy actions held fixed. Not for a table.
    pub fn jacobian(&self, theta: &[f64], budget: &Budget) -> Result<Dense, Unsolved> {
        match self {
            Self::Decision(mean) => mean.feature_jacobian(theta, budget),
            Self::Regression(task) => Ok(Fit::penalised(task, theta, Depth::Hessian, budget)?.hessian),
            Self::Linear { a, .. } => Ok(a.clone()),
        }
    }
}

/// What can be scaled and added.
pub trait Sum: Send {
    fn parts(&mut self) -> impl Iterator<Item = &mut [f64]>;
}

impl Sum for Vec<f64> {
    fn parts(&mut self) -> impl Iterator<Item = &mut [f64]> {
        [&mut self[..]].into_iter()
    }
}

impl Sum for Dense {
    fn parts(&mut self) -> impl Iterator<Item = &mut [f64]> {
        [self.values_mut()].into_iter()
    }
}

/// Σ weights\[i\]·term(i), on all cores, but in an order that does not depend on them. There must be a term.
pub fn weighted_sum<T: Sum>(
    weights: &[f64],
    term: &(dyn Fn(usize) -> Result<T, Unsolved> + Sync),
) -> Result<T, Unsolved> {
    fn over<T: Sum>(
        range: Range<usize>,
        weights: &[f64],
        term: &(dyn Fn(usize) -> Result<T, Unsolved> + Sync),
    ) -> Result<T, Unsolved> {
        if range.len() == 1 {
            let mut only = term(range.start)?;
            only.parts().flatten().for_each(|value| *value *= weights[range.start]);
            return Ok(only);
        }
        let middle = range.start.midpoint(range.end);
        let halves =
            rayon::join(|| over(range.start..middle, weights, term), || over(middle..range.end, weights, term));
        let (mut first, mut second) = (halves.0?, halves.1?);
        first.parts().zip(second.parts()).for_each(|(sum, part)| add_scaled(sum, 1.0, part));
        Ok(first)
    }
    over(0..weights.len(), weights, term)
}
