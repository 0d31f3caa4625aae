//! The mean of θ̄ over a window of rounds, kept at the cost of the coordinates that change.

use serde::{Deserialize, Serialize};

/// The mean of the window's n iterates is θ̄ − Σ_t t·Δ_t / n, with t counted from 0.
#[derive(Serialize, Deserialize)]
pub(super) struct Tail {
    /// Σ_t t·Δ_t.
    pub lag: Vec<f64>,
    /// The rounds in the window so far, which is the next round's t.
    pub rounds: f64,
    /// The steps taken since the run began.
    elapsed: f64,
    /// The sum of `elapsed` over the window.
    elapsed_sum: f64,
}

impl Tail {
    pub fn new(dim: usize) -> Self {
        Self { lag: vec![0.0; dim], rounds: 0.0, elapsed: 0.0, elapsed_sum: 0.0 }
    }

    pub fn close_round(&mut self, pace: f64) {
        self.rounds += 1.0;
        self.elapsed += pace;
        self.elapsed_sum += self.elapsed;
    }

    pub fn restart(&mut self) {
        self.lag.fill(0.0);
        (self.rounds, self.elapsed_sum) = (0.0, 0.0);
    }

    /// The window's mean of every `stride`th coordinate.
    pub fn mean(&self, theta: &[f64], stride: usize) -> Vec<f64> {
        theta.iter().zip(&self.lag).step_by(stride).map(|(theta, lag)| theta - lag / self.rounds.max(1.0)).collect()
    }

    /// The window's middle, measured in steps taken.
    pub fn time(&self) -> f64 {
        self.elapsed_sum / self.rounds.max(1.0)
    }
}
