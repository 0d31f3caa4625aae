//! The paper's condition (10) and its bounds (18) and (31) on E‖θ̄ − θ*‖².
//!
//! The initial error stands in for the error at round τ or K*. Each C·log(1/α) is written as the τ(α) that it bounds.

use std::f64::consts::LN_2;

use super::mixing::slowest;
use super::{Known, Missing, MixingTimes};

/// The numbers that the theorems are stated in.
#[derive(Clone, Copy, Debug)]
pub struct Constants {
    /// N.
    pub agents: f64,
    /// H.
    pub local_steps: f64,
    pub mu: f64,
    /// L.
    pub lipschitz: f64,
    /// B.
    pub noise_bound: f64,
}

impl Constants {
    pub(super) fn new(agents: f64, local_steps: f64, mu: f64, lipschitz: f64, noise_bound: f64) -> Known<Self> {
        let constants = Self { agents, local_steps, mu, lipschitz, noise_bound };
        if mu <= 0.0 {
            Err(Missing::because("they need μ > 0"))
        } else if constants.allowance() < 1e-200 {
            Err(Missing::because("(10) allows no step that can be written down"))
        } else {
            Ok(constants)
        }
    }

    /// M = 19·B²·H + 9 + 57·L·B·H.
    pub fn m(&self) -> f64 {
        let (b, h) = (self.noise_bound, self.local_steps);
        19.0 * b * b * h + 9.0 + 57.0 * self.lipschitz * b * h
    }

    /// The right-hand side of (10): the most that α·τ(α) may be.
    pub fn allowance(&self) -> f64 {
        let (n, h, mu) = (self.agents, self.local_steps, self.mu);
        (LN_2 / (2.0 * self.noise_bound * h)).min(mu / (8.0 * n * self.m())).min(n / (2.0 * h * mu))
    }
}

/// The theorems, for one problem and one H.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub constants: Constants,
    /// ‖θ̄_0 − θ*‖². A bound that is no smaller says nothing.
    pub initial_error: f64,
    times: Vec<MixingTimes>,
    /// (‖θ*‖ + 1)².
    reach: f64,
}

impl Bounds {
    pub(super) fn new(constants: Constants, times: Vec<MixingTimes>, root_length: f64, initial_distance: f64) -> Self {
        Self { constants, initial_error: initial_distance.powi(2), times, reach: (root_length + 1.0).powi(2) }
    }

    /// The same problem's bounds for another H.
    #[must_use]
    pub fn for_local_steps(&self, local_steps: u32) -> Self {
        Self { constants: Constants { local_steps: local_steps.into(), ..self.constants }, ..self.clone() }
    }

    /// τ(α), of the slowest agent.
    pub fn mixing_time(&self, alpha: f64) -> f64 {
        slowest(&self.times, alpha)
    }

    /// The least τ with τ(allowance/τ) ≤ τ, which (10) and (22) both turn on.
    fn binding_time(&self) -> f64 {
        let mut steps = 1.0;
        loop {
            let needed = self.mixing_time(self.constants.allowance() / steps);
            if needed <= steps {
                return steps;
            }
            steps = needed;
        }
    }

    /// The largest constant step that (10) allows.
    pub fn largest_step(&self) -> f64 {
        self.constants.allowance() / self.binding_time()
    }

    /// The second term of (18): the ball that the squared error shrinks into.
    pub fn ball(&self, alpha: f64) -> f64 {
        let Constants { agents, mu, .. } = self.constants;
        8.0 * agents * self.constants.m() * self.reach * alpha * self.mixing_time(alpha) / mu
    }

    /// (18) after so many rounds. It is proved only for steps up to [`Self::largest_step`].
    pub fn constant_step(&self, alpha: f64, rounds: u64) -> f64 {
        let Constants { agents, local_steps, mu, .. } = self.constants;
        let rate = (local_steps * mu * alpha / agents).min(1.0 - f64::EPSILON);
        let shrinking = (rounds as f64 - self.mixing_time(alpha)).max(0.0);
        ((-rate).ln_1p() * shrinking).exp() * self.initial_error + self.ball(alpha)
    }

    /// Theorem 2's α = 2N/(Hμ), whose steps are α/(k + 1).
    pub fn harmonic_step(&self) -> f64 {
        2.0 * self.constants.agents / (self.constants.local_steps * self.constants.mu)
    }

    /// K*: the first round at which τ of those steps sum to no more than (22) allows.
    pub fn first_round(&self) -> f64 {
        let steps = self.binding_time();
        (self.harmonic_step() * steps / self.constants.allowance()).ceil() + steps - 1.0
    }

    /// (31) after so many rounds, which may be more than any run has. It says nothing until they pass K*.
    pub fn decaying_step(&self, rounds: f64) -> Option<f64> {
        let (alpha, first) = (self.harmonic_step(), self.first_round());
        let noise = 16.0 * alpha * alpha * self.constants.local_steps * self.constants.m() * self.reach;
        (rounds > first)
            .then(|| (first / rounds).powi(2) * self.initial_error + noise * self.mixing_time(alpha / rounds) / rounds)
    }
}
