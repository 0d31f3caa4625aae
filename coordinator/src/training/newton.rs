//! `newton`: agents hold θ̄ and send mean operators and Jacobians; the coordinator takes a damped Newton step.

use fedsa_common::{Family, Plan, Upload};
use serde::{Deserialize, Serialize};

use super::factor::Factors;
use super::guard::scales;
use super::interval::{BatchSums, Batches};
use super::{Iterate, Overflow, Progress, Returns, norm};

/// Used earlier than this, the memory of absent agents overshoots.
const ROUNDS_BEFORE_MEMORY: f64 = 20.0;
/// Up to this many coordinates a Jacobian costs little more than the round that carries it.
const CHEAP_JACOBIAN: usize = 32;
/// Larger ones are thinned out once M rests on this many samples per coordinate ...
const SAMPLES_PER_COORDINATE: f64 = 50.0;
/// ... to one each time that the run has grown by this part.
const THINNING: u64 = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct NewtonRule {
    /// W: early rounds that are forgotten, because a nonlinear operator's Jacobian is still changing.
    warm_up: u64,
    /// M, the running mean Jacobian.
    jacobian: Vec<f64>,
    /// The rounds and samples behind M.
    jacobian_rounds: f64,
    jacobian_samples: f64,
    next_jacobian: u64,
    /// The samples behind g since the warm-up, now and when M last changed.
    samples: f64,
    damping_samples: f64,
    /// h_i: each agent's last counted mean operator, end to end.
    memory: Vec<f64>,
    batches: BatchSums,
    #[serde(skip)]
    factors: Factors,
    #[serde(skip)]
    change: Vec<f64>,
}

fn is_nonlinear(plan: &Plan) -> bool {
    matches!(plan.geometry.family, Family::Logistic | Family::QLearning)
}

impl NewtonRule {
    pub fn new(plan: &Plan) -> Self {
        let dim = plan.routine.shape.dim();
        Self {
            warm_up: if is_nonlinear(plan) { plan.rounds.map_or(10, |rounds| (rounds / 3).min(10)) } else { 0 },
            jacobian: vec![0.0; dim * dim],
            jacobian_rounds: 0.0,
            jacobian_samples: 0.0,
            next_jacobian: 0,
            samples: 0.0,
            damping_samples: 0.0,
            memory: vec![0.0; plan.agents.len() * dim],
            batches: BatchSums::default(),
            factors: Factors::default(),
            change: Vec::new(),
        }
    }

    pub fn wants_jacobian(&self, round: u64) -> bool {
        round >= self.next_jacobian
    }

    pub fn update_size(&self) -> f64 {
        norm(self.change.iter().copied())
    }

    pub fn begin_stage(&mut self) {
        self.batches.merge();
    }

    pub fn batches(&self, answer: &[f64]) -> Option<Batches> {
        self.batches.around(answer)
    }

    /// s = (M + ρG)⁻¹g;  y_j = θ̄ − s;  θ̄ −= 2s/(j + 1), which makes θ̄ the mean of the y_j with weights j.
    pub fn close(
        &mut self,
        plan: &Plan,
        returns: Returns,
        round: u64,
        last_round: u64,
        iterate: &mut Iterate,
    ) -> Result<Progress, Overflow> {
        if !returns.iter().all(|(_, upload)| upload.is_finite()) {
            return Err(Overflow);
        }
        for (weight, upload) in returns.iter() {
            iterate.visits.count(weight * plan.agents.len() as f64, upload, plan.routine.local_steps);
        }
        if round <= self.warm_up {
            (self.samples, self.jacobian_rounds, self.jacobian_samples) = (0.0, 0.0, 0.0);
        }
        let samples = returns.iter().count() as f64 * f64::from(plan.routine.local_steps);
        self.samples += samples;
        if self.wants_jacobian(round) {
            self.jacobian_samples += samples;
            self.absorb_jacobians(plan, returns, round);
        }
        if self.factors.is_empty() {
            self.factors = self.damped_factors(plan);
        }
        let j = (round + 1).saturating_sub(self.warm_up).max(1) as f64;
        let mut step = self.pooled_operator(plan, returns, j);
        self.factors.solve(&mut step);
        if round >= self.warm_up {
            let estimate = iterate.theta.iter().zip(&step).map(|(theta, step)| theta - step);
            self.batches.add(j, (last_round - self.warm_up) as f64, estimate);
        }
        let pace = 2.0 / (j + 1.0);
        step.iter_mut().for_each(|step| *step *= -pace);
        self.change = step;
        Ok(Progress { pace, peak: iterate.add(&self.change)? })
    }

    fn absorb_jacobians(&mut self, plan: &Plan, returns: Returns, round: u64) {
        self.jacobian_rounds += 1.0;
        self.damping_samples = self.samples;
        let forgetting = if is_nonlinear(plan) { 4.0 } else { 2.0 };
        let gain = forgetting / (self.jacobian_rounds + forgetting - 1.0);
        self.jacobian.iter_mut().for_each(|mean| *mean *= 1.0 - gain);
        let factor = gain * returns.renormaliser();
        for (weight, upload) in returns.iter() {
            self.jacobian.iter_mut().zip(&upload.jacobian).for_each(|(mean, new)| *mean += factor * weight * new);
        }
        self.factors = Factors::default();

        // A table's rare rows must enter M in the round in which they enter g, so tables are never thinned.
        let shape = plan.routine.shape;
        let known = self.jacobian_samples >= SAMPLES_PER_COORDINATE * shape.dim() as f64;
        let thinned = known && !shape.tabular && shape.dim() > CHEAP_JACOBIAN;
        self.next_jacobian = round + 1 + if thinned { round / THINNING } else { 0 };
    }

    /// M + ρG, with ρ = d/samples doubled until the step leads towards a stable root.
    fn damped_factors(&self, plan: &Plan) -> Factors {
        let (shape, dim) = (plan.routine.shape, plan.routine.shape.dim());
        let damped = |own: f64, transposed: f64, damping: f64| {
            let entry =
                |index: usize| own * self.jacobian[index] + transposed * self.jacobian[index % dim * dim + index / dim];
            let mut square: Vec<f64> = if transposed == 0.0 {
                self.jacobian.iter().map(|entry| own * entry).collect()
            } else {
                (0..dim * dim).map(entry).collect()
            };
            square.iter_mut().step_by(dim + 1).zip(scales(plan)).for_each(|(entry, scale)| *entry += damping * scale);
            square
        };
        let is_safe = |damping: f64| match (plan.geometry.family, shape.tabular) {
            (Family::Td, false) => Factors::is_positive_definite(damped(1.0, 1.0, damping), dim),
            (Family::Td, true) if plan.routine.trace_length == 1.0 => true,
            // Definiteness would stall Q-learning; this weaker test lets a problem without a stable root diverge.
            (Family::Td, true) | (Family::QLearning | Family::Linear, false) => {
                Factors::of(damped(2.0, 0.0, damping), dim).has_positive_determinant()
            }
            _ => true,
        };
        let coordinates = if shape.tabular { plan.geometry.active } else { dim };
        let mut damping = coordinates as f64 / self.damping_samples;
        while damping < 1e30 && !is_safe(damping) {
            damping *= 2.0;
        }
        Factors::of(damped(1.0, 0.0, damping), dim)
    }

    /// g. In a partial round, Σ_all w_i·h_i + (N/n)·Σ_counted w_i·(g_i − h_i) removes the noise of who answered.
    fn pooled_operator(&mut self, plan: &Plan, returns: Returns, j: f64) -> Vec<f64> {
        let (dim, counted) = (plan.routine.shape.dim(), returns.iter().count());
        let remembers = counted < plan.agents.len() && j > ROUNDS_BEFORE_MEMORY;
        let factor = if remembers { plan.agents.len() as f64 / counted as f64 } else { returns.renormaliser() };
        let mut pooled = vec![0.0; dim];
        let mut add = |factor: f64, operator: &[f64]| {
            pooled.iter_mut().zip(operator).for_each(|(pooled, value)| *pooled += factor * value);
        };
        for (agent, memory) in self.memory.chunks_exact_mut(dim).enumerate() {
            let (weight, counted) = (returns.weights[agent], returns.counted[agent]);
            if remembers {
                add(if counted { weight * (1.0 - factor) } else { weight }, memory);
            }
            if counted {
                unpack(&returns.uploads[agent], plan.routine.shape.tabular, memory);
                add(weight * factor, memory);
            }
        }
        pooled
    }
}

fn unpack(upload: &Upload, tabular: bool, dense: &mut [f64]) {
    if tabular {
        dense.fill(0.0);
        upload.indices.iter().zip(&upload.values).for_each(|(&index, value)| dense[index as usize] += value);
    } else {
        dense.copy_from_slice(&upload.values);
    }
}
