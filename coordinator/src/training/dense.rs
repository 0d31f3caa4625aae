//! Averaging dense changes, and the drift corrections of `corrected`.

use fedsa_common::{BLOCK, Plan, all_finite};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Iterate, Overflow, Progress, Returns, norm};

/// The caller's thread pool averages a longer θ in parts of this length: one core cannot read as fast as memory allows.
const PART: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub(super) struct DenseRule {
    /// Each agent's c_i, end to end; empty under `local-sa`. Kept here rather than at the agents, so that
    /// Σ w_i·c_i stays 0 whoever misses a round or loses its disk.
    corrections: Vec<f64>,
    #[serde(skip)]
    change: Vec<f64>,
}

impl DenseRule {
    pub fn new(plan: &Plan) -> Self {
        let corrected = if plan.routine.corrects_drift() { plan.agents.len() } else { 0 };
        Self { corrections: vec![0.0; corrected * plan.routine.shape.dim()], change: Vec::new() }
    }

    pub fn corrections(&self) -> &[f64] {
        &self.corrections
    }

    pub fn update_size(&self) -> f64 {
        norm(self.change.iter().copied())
    }

    /// Δ = Σ w_i·D_i;  θ̄ += Δ;  c_i += (Δ − D_i)/(αH).
    #[inline(always)]
    pub fn close(
        &mut self,
        plan: &Plan,
        returns: Returns,
        step: f64,
        iterate: &mut Iterate,
    ) -> Result<Progress, Overflow> {
        self.change.resize(iterate.theta.len(), 0.0);
        // The corrections already stand in for absent agents, so `corrected` must not renormalise.
        let factor = if self.corrections.is_empty() { returns.renormaliser() } else { 1.0 };
        // Outside a pool, rayon would start its global one, whose threads a forked process lacks.
        let peak = if self.change.len() > PART && rayon::current_thread_index().is_some() {
            self.add_in_parts(returns, factor, iterate)?
        } else {
            weighted_sum(returns, factor, &mut self.change, 0);
            iterate.add(&self.change)?
        };

        let rate = 1.0 / (step * f64::from(plan.routine.local_steps));
        let agents = self.corrections.chunks_exact_mut(self.change.len()).zip(returns.uploads).zip(returns.counted);
        for ((correction, upload), &counted) in agents {
            let coordinates = correction.iter_mut().zip(&self.change);
            if counted {
                coordinates.zip(&upload.values).for_each(|((c, mean), own)| *c += (mean - own) * rate);
            } else {
                coordinates.for_each(|(c, mean)| *c += mean * rate);
            }
        }
        Ok(Progress { pace: step, peak })
    }

    #[inline(never)]
    fn add_in_parts(&mut self, returns: Returns, factor: f64, iterate: &mut Iterate) -> Result<f64, Overflow> {
        self.change.par_chunks_mut(PART).enumerate().try_for_each(|(number, part)| {
            weighted_sum(returns, factor, part, number * PART);
            all_finite(part).then_some(()).ok_or(Overflow)
        })?;
        let (rounds, lags) = (iterate.tail.rounds, iterate.tail.lag.par_chunks_mut(PART));
        let parts = iterate.theta.par_chunks_mut(PART).zip(lags).zip(self.change.par_chunks(PART));
        Ok(parts.map(|((theta, lag), change)| advance(theta, lag, change, rounds)).reduce(|| 0.0, f64::max))
    }
}

impl Iterate {
    /// θ̄ += change, giving the largest |θ̄_j|.
    #[inline(always)]
    pub(super) fn add(&mut self, change: &[f64]) -> Result<f64, Overflow> {
        all_finite(change).then_some(()).ok_or(Overflow)?;
        Ok(advance(&mut self.theta, &mut self.tail.lag, change, self.tail.rounds))
    }
}

/// Moves θ̄ and the tail's lag by a finite change, and gives the largest |θ̄_j|.
#[inline(always)]
fn advance(theta: &mut [f64], lag: &mut [f64], change: &[f64], rounds: f64) -> f64 {
    // Magnitudes order as their bits do, and an integer maximum vectorises.
    let mut peak = 0;
    for ((theta, lag), change) in theta.iter_mut().zip(lag).zip(change) {
        *theta += change;
        *lag += change * rounds;
        peak = theta.abs().to_bits().max(peak);
    }
    f64::from_bits(peak)
}

/// total = factor · Σ w_i·values_i from coordinate `first` on, in name order. A few coordinates at a time, so that
/// their sums stay in registers.
#[inline(always)]
fn weighted_sum(returns: Returns, factor: f64, total: &mut [f64], first: usize) {
    /// Gives what is left of `total`, and its first coordinate.
    #[inline(always)]
    fn sum_chunks<'a, const N: usize>(
        returns: Returns,
        factor: f64,
        (total, first): (&'a mut [f64], usize),
    ) -> (&'a mut [f64], usize) {
        let (chunks, rest) = total.as_chunks_mut::<N>();
        for (number, chunk) in chunks.iter_mut().enumerate() {
            let mut sums = [0.0; N];
            for (weight, upload) in returns.iter() {
                let values = &upload.values[first + number * N..][..N];
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
            }
            chunk.iter_mut().zip(sums).for_each(|(total, sum)| *total = sum * factor);
        }
        (rest, first + chunks.len() * N)
    }
    let rest = sum_chunks::<{ 4 * BLOCK }>(returns, factor, (total, first));
    let rest = sum_chunks::<{ 2 * BLOCK }>(returns, factor, rest);
    let rest = sum_chunks::<4>(returns, factor, rest);
    sum_chunks::<1>(returns, factor, rest);
}
