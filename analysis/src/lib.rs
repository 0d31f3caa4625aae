//! Exact answers to fedsa's problems. They are for display, and never affect training.

use fedsa_common::{Evaluation, Verdict};
use fedsa_problems::{Agreement, Task};

/// All agents' problems in one place.
#[derive(Clone, Copy)]
pub struct Pooled<'a> {
    pub agreement: &'a Agreement,
    pub tasks: &'a [Task],
    /// θ̄_0 in training coordinates. Empty means zeros.
    pub initial: &'a [f64],
}

/// θ*, in training coordinates.
#[derive(Clone, Debug)]
pub struct Root {
    pub theta: Vec<f64>,
    /// The tabular coordinates that no agent ever visits, in order.
    pub unvisited: Vec<u32>,
}

impl Root {
    /// ‖θ − θ*‖/‖θ*‖.
    pub fn relative_error(&self, theta: &[f64]) -> f64 {
        let distance: f64 = theta.iter().zip(&self.theta).map(|(a, b)| (a - b) * (a - b)).sum();
        (distance / self.theta.iter().map(|a| a * a).sum::<f64>()).sqrt()
    }
}

/// Why there is no θ* to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoRoot {
    #[error("too costly")]
    TooCostly,
    #[error("separable")]
    Separable,
    #[error("{0}")]
    NotFound(String),
}

/// θ*, within about `budget` multiply-adds.
pub fn exact_root(_: &Pooled, _budget: Option<u64>) -> Result<Root, NoRoot> {
    Err(NoRoot::TooCostly)
}

/// How an answer does on one agent's own problem.
pub fn evaluate(_: &Task, _: &Verdict) -> Evaluation {
    Evaluation::default()
}
