//! Combining sparse changes to a table, at a cost in proportion to the coordinates touched.

use std::hint::select_unpredictable;
use std::sync::LazyLock;

use fedsa_common::{Family, Plan, Routine, Shape, Upload};
use serde::{Deserialize, Serialize};

use super::{Iterate, Overflow, Progress, Returns, norm};

/// With fewer visits than this a coordinate says little about its root.
const FEW_VISITS: f64 = 3.0;
/// A sweep over a whole table costs about as much as listing this part of it.
const SWEEP_ADVANTAGE: usize = 4;
/// Sweeps update the steps each time that the samples have grown by this factor.
const REFRESH_GROWTH: f64 = 1.02;
/// Short episodes are never taken to mean a horizon under 100 steps.
const SHORTEST_HORIZON_RATE: f64 = 0.01;
/// Past a horizon of 200 steps, a typical step above the second figure counts as error.
const LONG_HORIZON_RATE: f64 = 0.005;
const HARMLESS_STEP: f64 = 0.01;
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

    pub fn count(&mut self, share: f64, upload: &Upload, local_steps: u32) {
        for (&index, &visits) in upload.indices.iter().zip(&upload.visits) {
            self.by_coordinate[index as usize] += share * f64::from(visits);
        }
        self.count_totals(share, upload, local_steps);
    }

    fn count_totals(&mut self, share: f64, upload: &Upload, local_steps: u32) {
        self.samples += share * f64::from(local_steps);
        self.terminals += share * f64::from(upload.terminals);
    }

    pub fn unvisited(&self) -> Vec<u32> {
        (0..).zip(&self.by_coordinate).filter(|(_, visits)| **visits == 0.0).map(|(index, _)| index).collect()
    }

    /// The least error that the visits so far leave possible, however well the stages agree.
    pub fn error_floor(&self, plan: &Plan) -> f64 {
        let reachable = &plan.geometry.reachable;
        let unexplored = self.count_below(FEW_VISITS, reachable) as f64 / reachable.len().max(1) as f64;
        // Over a long horizon, the fading start and the bias of large steps can cancel for several stages.
        let ending_rate = self.terminals / self.samples + 1.0 - plan.geometry.discount.unwrap_or(0.0);
        let is_long = plan.routine.steps_by_coordinate() && ending_rate < LONG_HORIZON_RATE;
        let step = if is_long { self.steps(plan)(self.samples / plan.geometry.active as f64) } else { 0.0 };
        unexplored.sqrt().max(if step > HARMLESS_STEP { step } else { 0.0 })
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
    /// The pooled samples at which a sweep next brings every step up to date.
    next_refresh: f64,
    #[serde(skip)]
    round: Tally,
}

/// The sums of the last round.
#[derive(Default)]
struct Tally {
    change: Vec<f64>,
    /// Σ v_i·u_ij, how far the agents' steps went towards their own targets.
    saturation: Vec<f64>,
    is_listed: Vec<bool>,
    listed: Vec<u32>,
    /// How many of `listed` changed, unless the round touched so much that it swept the whole table.
    touched: Option<usize>,
}

impl TableRule {
    pub fn new(routine: &Routine) -> Self {
        let stepped = if routine.steps_by_coordinate() { routine.shape.dim() } else { 0 };
        Self { steps: vec![1.0 / routine.trace_length; stepped], next_refresh: 0.0, round: Tally::default() }
    }

    pub fn steps(&self) -> &[f64] {
        &self.steps
    }

    pub fn changed(&self) -> Option<&[u32]> {
        self.round.touched.map(|touched| &self.round.listed[..touched])
    }

    pub fn update_size(&self) -> f64 {
        norm(self.round.change.iter().copied())
    }

    /// `local-sa`: θ̄_j += Σ w_i·D_ij.
    ///
    /// `corrected`: θ̄_j += Σ v_i·D_ij / (Σ v_i·u_ij + 1 − a_j), with v_i = N·w_i and u_ij = 1 − (1 − a_j)^n_ij. The
    /// quotient sums small changes and averages saturated ones.
    #[inline(always)]
    pub fn close(
        &mut self,
        plan: &Plan,
        returns: Returns,
        step: f64,
        iterate: &mut Iterate,
    ) -> Result<Progress, Overflow> {
        let mut entries = 0;
        for (_, upload) in returns.iter() {
            upload.is_finite().then_some(()).ok_or(Overflow)?;
            entries += upload.indices.len();
        }
        self.round.open(iterate.theta.len(), self.steps.len());
        Ok(match (entries * SWEEP_ADVANTAGE < iterate.theta.len(), self.steps.is_empty()) {
            (true, true) => self.combine::<true, false>(plan, returns, step, iterate),
            (true, false) => self.combine::<true, true>(plan, returns, step, iterate),
            (false, true) => self.combine::<false, false>(plan, returns, step, iterate),
            (false, false) => self.combine::<false, true>(plan, returns, step, iterate),
        })
    }

    #[inline(always)]
    fn combine<const LISTS: bool, const CORRECTED: bool>(
        &mut self,
        plan: &Plan,
        returns: Returns,
        step: f64,
        iterate: &mut Iterate,
    ) -> Progress {
        let (dim, agents, tally) = (iterate.theta.len(), plan.agents.len() as f64, &mut self.round);
        let stepped = if CORRECTED { dim } else { 0 };
        let (change, is_listed, listed) =
            (&mut tally.change[..dim], &mut tally.is_listed[..dim], &mut tally.listed[..]);
        let (saturation, steps) = (&mut tally.saturation[..stepped], &mut self.steps[..stepped]);
        let (factor, mut touched) = (if CORRECTED { agents } else { returns.renormaliser() }, 0);
        for (weight, upload) in returns.iter() {
            let (share, weight) = (weight * agents, weight * factor);
            iterate.visits.count_totals(share, upload, plan.routine.local_steps);
            let pooled_visits = &mut iterate.visits.by_coordinate[..dim];
            for ((&index, &value), &visits) in upload.indices.iter().zip(&upload.values).zip(&upload.visits) {
                let j = index as usize;
                change[j] += weight * value;
                pooled_visits[j] += share * f64::from(visits);
                if CORRECTED {
                    saturation[j] += share * if visits == 1 { steps[j] } else { 1.0 - power(1.0 - steps[j], visits) };
                }
                if LISTS {
                    // Without a branch: whether an entry is new cannot be predicted.
                    listed[touched] = index;
                    touched += usize::from(!std::mem::replace(&mut is_listed[j], true));
                }
            }
        }
        tally.touched = LISTS.then_some(touched);
        let changed = || (0..if LISTS { touched } else { dim }).map(|n| if LISTS { listed[n] as usize } else { n });

        let (theta, lag, rounds) = (&mut iterate.theta[..dim], &mut iterate.tail.lag[..dim], iterate.tail.rounds);
        let mut peak = 0;
        for j in changed() {
            if CORRECTED {
                // Only a coordinate with no change can have no denominator.
                change[j] /= (std::mem::take(&mut saturation[j]) + (1.0 - steps[j])).max(f64::MIN_POSITIVE);
            }
            theta[j] += change[j];
            lag[j] += change[j] * rounds;
            peak = theta[j].abs().to_bits().max(peak);
        }
        let (mut pace, visits) = (step, &iterate.visits);
        if CORRECTED {
            let step_after = visits.steps(plan);
            pace = step_after(visits.samples / plan.geometry.active as f64);
            if LISTS || visits.samples >= self.next_refresh {
                changed().for_each(|j| steps[j] = step_after(visits.by_coordinate[j]));
                self.next_refresh = if LISTS { self.next_refresh } else { visits.samples * REFRESH_GROWTH };
            }
        }
        Progress { pace, peak: f64::from_bits(peak) }
    }
}

impl Tally {
    /// Clears what the last round left.
    #[inline(always)]
    fn open(&mut self, dim: usize, stepped: usize) {
        match self.touched {
            Some(touched) => self.listed[..touched].iter().for_each(|&index| {
                (self.change[index as usize], self.is_listed[index as usize]) = (0.0, false);
            }),
            None => self.change.fill(0.0),
        }
        self.change.resize(dim, 0.0);
        self.saturation.resize(stepped, 0.0);
        self.is_listed.resize(dim, false);
        self.listed.resize(dim + 1, 0);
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
