//! Tells divergence while θ̄ is still finite.

use fedsa_common::Plan;
use serde::{Deserialize, Serialize};

/// No return exceeds U·h, so an iterate this many times larger is not on its way to an answer.
const MARGIN: f64 = 100.0;
/// Where nothing is known of the problem's scale, this keeps squares finite.
const LARGEST: f64 = 1e100;

#[derive(Serialize, Deserialize)]
pub(super) struct Guard {
    initial_norm: f64,
    /// The norm of a vector of ones.
    unit_norm: f64,
    /// No |θ̄_j| exceeds this.
    peak: f64,
}

impl Guard {
    pub fn new(plan: &Plan, theta: &[f64]) -> Self {
        Self {
            initial_norm: scaled_norm(plan, theta.iter().copied()),
            unit_norm: scaled_norm(plan, std::iter::repeat_n(1.0, theta.len())),
            peak: theta.iter().fold(0.0, |peak, value| value.abs().max(peak)),
        }
    }

    /// Whether ‖θ̄‖ exceeds 100·(‖θ_initial‖ + U·h). `peak` is the largest |θ̄_j| that changed in this round.
    pub fn is_breached(&mut self, plan: &Plan, theta: &[f64], peak: f64, rounds: u64) -> bool {
        let horizon = match plan.geometry.discount {
            Some(discount) if discount < 1.0 => 1.0 / (1.0 - discount),
            _ => rounds as f64 * f64::from(plan.routine.local_steps),
        };
        let bound = (MARGIN * (self.initial_norm + plan.geometry.magnitude * horizon)).min(LARGEST);
        self.peak = self.peak.max(peak);
        // The first test spares healthy rounds a pass over every coordinate.
        self.peak * self.unit_norm > bound && scaled_norm(plan, theta.iter().copied()) > bound
    }
}

/// sqrt(Σ G_j·θ_j²): the size of the predictions, whatever the features' units.
fn scaled_norm(plan: &Plan, theta: impl Iterator<Item = f64>) -> f64 {
    theta.zip(scales(plan)).map(|(theta, scale)| scale * theta * theta).sum::<f64>().sqrt()
}

/// G_j for each coordinate in turn, without end.
pub(super) fn scales(plan: &Plan) -> impl Iterator<Item = f64> {
    let uniform = 1.0 / plan.geometry.active.max(1) as f64;
    plan.routine.scale.iter().copied().cycle().chain(std::iter::repeat(uniform))
}
