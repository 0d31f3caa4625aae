//! Combining sparse changes to a table, at a cost in proportion to the coordinates touched.

use std::hint::select_unpredictable;
use std::sync::LazyLock;

use fedsa_common::{Family, Plan, Routine, Shape, Upload};
use serde::{Deserialize, Serialize};

use super::{Iterate, Overflow, Progress, Returns};

/// With fewer visits than this a coordinate says little about its root.
const FEW_VISITS: f64 = 3.0;
/// Short episodes are never taken to mean a horizon under 100 steps.
const SHORTEST_HORIZON_RATE: f64 = 0.01;
/// However rare a state, its step shrinks no faster than at this rate, or it would never leave its initial value.
const RARE_STATE_RATE: f64 = 0.04;

/// Pooled counts, each agent's weighted by N·w_i.
#[derive(Serialize, Deserialize)]
pub(super) struct Visits {
    by_coordinate: Vec<f64>,
    samples: f64,
    terminals: f64,
}

impl Visits {
    pub fn new(shape: Shape) -> Self {
        Self { by_coordinate: vec![0.0; if shape.tabular { shape.dim() } else { 0 }], samples: 0.0, terminals: 0.0 }
    }

    #[inline(always)]
    pub fn count(&mut self, share: f64, upload: &Upload, local_steps: u32) {
        for (&index, &visits) in upload.indices.iter().zip(&upload.visits) {
            self.by_coordinate[index as usize] += share * f64::from(visits);
        }
        self.samples += share * f64::from(local_steps);
        self.terminals += share * f64::from(upload.terminals);
    }

    pub fn unvisited(&self) -> Vec<u32> {
        (0..).zip(&self.by_coordinate).filter(|(_, visits)| **visits == 0.0).map(|(index, _)| index).collect()
    }

    pub fn unexplored_share(&self, reachable: &[u32]) -> f64 {
        self.count_below(FEW_VISITS, reachable) as f64 / reachable.len().max(1) as f64
    }

    pub fn count_below(&self, visits: f64, among: &[u32]) -> usize {
        among.iter().filter(|&&index| self.by_coordinate[index as usize] < visits).count()
    }

    /// The step of a coordinate, as a function of its visits.
    fn steps(&self, plan: &Plan) -> impl Fn(f64) -> f64 + use<> {
        // The inverse of the horizon, which near γ = 1 is the episodes' length.
        let by_episodes = ((1.0 + self.terminals) / (1.0 + self.samples)).min(SHORTEST_HORIZON_RATE);
        let by_discount = 1.0 - plan.geometry.discount.unwrap_or(0.0);
        let (trace_length, powers) = (plan.routine.trace_length, &*POWERS);
        let (rate, floor) = if plan.geometry.family == Family::Td {
            // TD affords larger steps because no maximum turns noise into bias. A trace shortens the horizon.
            let rate = by_discount.max(by_episodes) * trace_length / 4.0;
            // Its slow mode is held back by Σ 1/a_j, to which rare states add little. So they can have smaller steps
            // than their own visits call for, and are spared the bias of large ones.
            (rate, rate * self.samples / (2 * plan.geometry.reachable.len().max(1)) as f64)
        } else {
            // What counts is the greedy policy's horizon, which is unknown but usually shorter than the behaviour's.
            // That policy may live in the rare states, so they get no floor.
            (by_discount.max((by_episodes * SHORTEST_HORIZON_RATE).sqrt()), 0.0)
        };
        move |visits| {
            let (own, early) = (rate * visits, RARE_STATE_RATE * visits);
            let shared = select_unpredictable(early < floor, early, floor);
            1.0 / (trace_length + powers.of(select_unpredictable(own > shared, own, shared)))
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct TableRule {
    /// a_j under `corrected`, else empty.
    steps: Vec<f64>,
    #[serde(skip)]
    round: Tally,
}

/// One round's sums. Every entry is zero again when the round closes.
#[derive(Default)]
struct Tally {
    change: Vec<f64>,
    /// Σ v_i·u_ij, how far the agents' steps went towards their own targets.
    saturation: Vec<f64>,
    listed: Vec<bool>,
    /// The first `touched` entries are the coordinates listed.
    changed: Vec<u32>,
    touched: usize,
    squared_update: f64,
}

impl TableRule {
    pub fn new(routine: &Routine) -> Self {
        let stepped = if routine.steps_by_coordinate() { routine.shape.dim() } else { 0 };
        Self { steps: vec![1.0 / routine.trace_length; stepped], round: Tally::default() }
    }

    pub fn steps(&self) -> &[f64] {
        &self.steps
    }

    /// `None` until a round has closed in this process.
    pub fn changed(&self) -> Option<&[u32]> {
        (!self.round.changed.is_empty()).then(|| &self.round.changed[..self.round.touched])
    }

    pub fn update_size(&self) -> f64 {
        self.round.squared_update.sqrt()
    }

    /// `local-sa`: θ̄_j += Σ w_i·D_ij.
    ///
    /// `corrected`: θ̄_j += Σ v_i·D_ij / (Σ v_i·u_ij + 1 − a_j), with v_i = N·w_i and u_ij = 1 − (1 − a_j)^n_ij. The
    /// quotient sums small changes and averages saturated ones.
    pub fn close(
        &mut self,
        plan: &Plan,
        returns: Returns,
        step: f64,
        iterate: &mut Iterate,
    ) -> Result<Progress, Overflow> {
        if !returns.iter().all(|(_, upload)| upload.is_finite()) {
            return Err(Overflow);
        }
        let (tally, steps) = (&mut self.round, &mut self.steps[..]);
        let (agents, corrected) = (plan.agents.len() as f64, !steps.is_empty());
        let factor = if corrected { agents } else { returns.renormaliser() };
        tally.open(iterate.theta.len(), steps.len());
        for (weight, upload) in returns.iter() {
            tally.add(weight * factor, upload);
            iterate.visits.count(weight * agents, upload, plan.routine.local_steps);
            if corrected {
                tally.saturate(weight * agents, upload, steps);
            }
        }

        let mut pace = step;
        if corrected {
            let step_after = iterate.visits.steps(plan);
            for &index in &tally.changed[..tally.touched] {
                let j = index as usize;
                let denominator = std::mem::take(&mut tally.saturation[j]) + (1.0 - steps[j]);
                tally.change[j] = if denominator > 0.0 { tally.change[j] / denominator } else { 0.0 };
                steps[j] = step_after(iterate.visits.by_coordinate[j]);
            }
            pace = step_after(iterate.visits.samples / plan.geometry.active as f64);
        }
        Ok(Progress { pace, peak: tally.apply(iterate) })
    }
}

impl Tally {
    fn open(&mut self, dim: usize, stepped: usize) {
        self.change.resize(dim, 0.0);
        self.saturation.resize(stepped, 0.0);
        self.listed.resize(dim, false);
        self.changed.resize(dim + 1, 0);
        self.touched = 0;
    }

    fn add(&mut self, weight: f64, upload: &Upload) {
        let (change, changed, mut touched) = (&mut self.change[..], &mut self.changed[..], self.touched);
        let listed = &mut self.listed[..change.len()];
        for (&index, &value) in upload.indices.iter().zip(&upload.values) {
            change[index as usize] += weight * value;
            // Listing without a branch: whether an entry is new cannot be predicted.
            changed[touched] = index;
            touched += usize::from(!std::mem::replace(&mut listed[index as usize], true));
        }
        self.touched = touched;
    }

    fn saturate(&mut self, share: f64, upload: &Upload, steps: &[f64]) {
        for (&index, &visits) in upload.indices.iter().zip(&upload.visits) {
            let step = steps[index as usize];
            self.saturation[index as usize] += share * if visits == 1 { step } else { 1.0 - power(1.0 - step, visits) };
        }
    }

    /// Adds the changes to θ̄, giving the largest |θ̄_j| among them.
    fn apply(&mut self, iterate: &mut Iterate) -> f64 {
        let (theta, rounds) = (&mut iterate.theta[..], iterate.tail.rounds);
        let dim = theta.len();
        let (lag, change, listed) = (&mut iterate.tail.lag[..dim], &mut self.change[..dim], &mut self.listed[..dim]);
        let (mut peak, mut squared_update) = (0, 0.0);
        for &index in &self.changed[..self.touched] {
            let j = index as usize;
            let change = std::mem::take(&mut change[j]);
            listed[j] = false;
            theta[j] += change;
            lag[j] += change * rounds;
            squared_update += change * change;
            peak = theta[j].abs().to_bits().max(peak);
        }
        self.squared_update = squared_update;
        f64::from_bits(peak)
    }
}

/// By squaring, since `powi` may round differently from one platform to the next.
fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        result *= if exponent & 1 == 1 { base } else { 1.0 };
        (base, exponent) = (base * base, exponent >> 1);
    }
    result
}

static POWERS: LazyLock<Powers> = LazyLock::new(Powers::new);

/// x^0.8 looked up by x's leading bits, to within 5%. A true power would cost more than the local step itself.
struct Powers([f64; Self::ENTRIES]);

impl Powers {
    const ENTRIES: usize = 512;
    /// Eight entries per doubling ...
    const SHIFT: u32 = f64::MANTISSA_DIGITS - 4;
    /// ... from 2⁻¹⁶ up.
    const FIRST: u64 = (1.0f64 / 65536.0).to_bits() >> Self::SHIFT;

    fn new() -> Self {
        let middle = |entry: usize| f64::from_bits((2 * (Self::FIRST + entry as u64) + 1) << (Self::SHIFT - 1));
        Self(std::array::from_fn(|entry| libm::pow(middle(entry), 0.8)))
    }

    #[inline(always)]
    fn of(&self, x: f64) -> f64 {
        self.0[((x.to_bits() >> Self::SHIFT).saturating_sub(Self::FIRST) as usize).min(Self::ENTRIES - 1)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looked_up_powers_are_within_five_percent() {
        for x in (-100..300).map(|n| 1.1f64.powi(n)) {
            assert!((POWERS.of(x) / x.powf(0.8) - 1.0).abs() < 0.05, "{x}");
        }
    }

    #[test]
    fn whole_powers_are_exact_where_they_can_be() {
        assert_eq!([power(0.5, 0), power(0.5, 1), power(0.5, 10)], [1.0, 0.5, 1.0 / 1024.0]);
    }
}
