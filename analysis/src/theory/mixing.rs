//! τ(α) of equation (5): the steps after which a chain is within α of its stationary law, from any state.

use std::f64::consts::PI;

use fedsa_problems::Task;
use fedsa_problems::decision::Experience;
use fedsa_problems::markov::Chain;
use fedsa_problems::sparse::{Budget, Sparse};
use fedsa_spec::{Order, Sampling};

use super::{Known, Missing};
use crate::dense::{Dense, add_scaled, cubic};

/// τ is found at these distances besides those that the bounds ask for, and interpolated between them.
const LANDMARKS: [f64; 3] = [0.25, 1e-4, 1e-16];
/// About the matrix products that finding all of them takes.
const USUAL_PRODUCTS: f64 = 60.0;
/// A chain that needs more than 2 to this power steps does not mix in practice.
const MOST_DOUBLINGS: usize = 48;

/// How an agent's samples follow one another, as far as Assumption 1 cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recurrence {
    /// An irreducible, aperiodic chain.
    Ergodic,
    Independent,
    /// Rows in a fresh order on each pass, which are taken as independent.
    Shuffled,
    /// A chain that returns only at multiples of so many steps.
    Periodic(u64),
    /// A log or a table, in the same order on each pass.
    Replayed,
}

/// τ as a function of the distance. It is at least 1.
#[derive(Clone, Debug, Default)]
pub struct MixingTimes {
    /// (distance, τ), by falling distance.
    known: Vec<(f64, f64)>,
    /// Whether they come from a few start states or from the slowest mode, and so may be too short.
    pub is_estimate: bool,
}

impl MixingTimes {
    /// τ(`distance`). Between the distances that were worked out, it follows the geometric decay.
    pub fn at(&self, distance: f64) -> f64 {
        let after = self.known.partition_point(|known| known.0 > distance);
        match (self.known.get(after), self.known.len()) {
            (Some(known), _) if after == 0 || known.0 == distance => known.1,
            (_, 0) => 1.0,
            (_, count) => {
                // Past the last, the line runs through the first, as close neighbours would give a rough slope.
                let (from, to) = if after < count { (after - 1, after) } else { (0, count - 1) };
                let (from, to) = (self.known[from], self.known[to]);
                let share = if count > 1 { (distance / from.0).ln() / (to.0 / from.0).ln() } else { 0.0 };
                (from.1 + share * (to.1 - from.1)).ceil().max(1.0)
            }
        }
    }

    fn through(mut known: Vec<(f64, f64)>, is_estimate: bool) -> Self {
        known.sort_by(|a, b| b.0.total_cmp(&a.0));
        known.dedup_by_key(|known| known.0);
        Self { known, is_estimate }
    }
}

/// The largest of the agents' τ(`distance`).
pub fn slowest(times: &[MixingTimes], distance: f64) -> f64 {
    times.iter().map(|times| times.at(distance)).fold(1.0, f64::max)
}

/// How quickly one agent's samples forget where they began.
#[derive(Clone, Debug)]
pub struct Mixing {
    pub recurrence: Recurrence,
    pub times: Known<MixingTimes>,
}

impl Mixing {
    /// τ is exact at `accuracy`, and at the largest α with α·τ(α) ≤ `allowance`.
    pub(super) fn new(task: &Task, accuracy: f64, allowance: Option<f64>, budget: &Budget) -> Self {
        let at_once = |recurrence| Self { recurrence, times: Ok(MixingTimes::default()) };
        let never = |recurrence, cause| Self { recurrence, times: Err(Missing::because(cause)) };
        let replayed = || never(Recurrence::Replayed, "rows that are replayed in order never mix");
        let (chain, sampling) = match task {
            Task::Decision(task) => match &task.experience {
                Experience::Model(model) => (&model.chain, model.sampling),
                Experience::Log(_) => return replayed(),
            },
            Task::Linear(task) => (&task.problem.chain, task.problem.sampling),
            Task::Regression(task) => {
                return match task.order {
                    Order::Shuffled => at_once(Recurrence::Shuffled),
                    Order::Sequential => replayed(),
                    Order::RandomWalk => {
                        Self { recurrence: Recurrence::Ergodic, times: Ok(on_a_ring(task.training.len(), accuracy)) }
                    }
                };
            }
        };
        if sampling == Sampling::Iid {
            return at_once(Recurrence::Independent);
        }
        let walk = Walk { steps: chain.restarting_steps(), states: chain.visited().count() };
        match walk.period() {
            1 => Self { recurrence: Recurrence::Ergodic, times: walk.times(chain, accuracy, allowance, budget) },
            period => never(Recurrence::Periodic(period), "a periodic chain never mixes"),
        }
    }
}

/// A lazy walk on a ring is at about (2/π)·cos²(π/n)^k from uniform, by its slowest mode.
fn on_a_ring(rows: usize, accuracy: f64) -> MixingTimes {
    let rate = if rows > 2 { (-(PI / rows as f64).sin().powi(2)).ln_1p() } else { f64::NEG_INFINITY };
    let time = |distance: f64| (distance, ((distance * PI / 2.0).ln() / rate).ceil().max(1.0));
    MixingTimes::through(LANDMARKS.into_iter().chain([accuracy]).map(time).collect(), true)
}

/// A chain on its visited states. A row past them, if there is one, is the restart, which takes no step.
struct Walk {
    steps: Sparse,
    states: usize,
}

impl Walk {
    /// The greatest common divisor of its cycles' lengths.
    fn period(&self) -> u64 {
        let (mut depths, mut queue, mut done, mut period) = (vec![None; self.steps.rows()], vec![0], 0, 0);
        depths[0] = Some(0u64);
        while let Some(&state) = queue.get(done).filter(|_| period != 1) {
            let arrival = depths[state].unwrap_or(0) + u64::from(state < self.states);
            for (next, _) in self.steps.row(state) {
                let depth = depths[next as usize].get_or_insert_with(|| {
                    queue.push(next as usize);
                    arrival
                });
                let mut other = arrival.abs_diff(*depth);
                while other > 0 {
                    (period, other) = (other, period % other);
                }
            }
            done += 1;
        }
        period
    }

    /// Moves a difference from the stationary `law` on by one step.
    fn advance(&self, difference: &[f64], law: &[f64]) -> Vec<f64> {
        let mut next = vec![0.0; self.steps.rows()];
        difference.iter().enumerate().for_each(|(state, &mass)| self.steps.add_row_to(&mut next, mass, state));
        if let Some(&ended) = next.get(self.states) {
            self.steps.add_row_to(&mut next, ended, self.states);
        }
        next.truncate(self.states);
        // Rounding along the law itself would never decay.
        let excess: f64 = next.iter().sum();
        add_scaled(&mut next, -excess, law);
        next
    }

    fn times(&self, chain: &Chain, accuracy: f64, allowance: Option<f64>, budget: &Budget) -> Known<MixingTimes> {
        let shares = chain.stationary(budget)?;
        let law: Vec<f64> = chain.visited().map(|state| shares[state as usize]).collect();
        let after_one_step = |state: usize| {
            let mut unit = vec![0.0; self.states];
            unit[state] = 1.0;
            self.advance(&unit, &law)
        };
        let is_small = budget.afford(USUAL_PRODUCTS * cubic(self.states)).is_ok();
        let mut curve = if is_small {
            Curve::Powers(vec![Dense::from_rows((0..self.states).flat_map(after_one_step).collect(), self.states)])
        } else {
            let rarest = (0..self.states).min_by(|&a, &b| law[a].total_cmp(&law[b])).unwrap_or(0);
            let probes = [0, self.states / 2, self.states - 1, rarest].map(after_one_step).to_vec();
            Curve::Probes { distances: vec![distance(probes.iter().map(Vec::as_slice))], probes, walk: self, law: &law }
        };
        let mut at = |wanted: f64| curve.first(&|_, distance| distance <= wanted, budget).map(|steps| (wanted, steps));
        let mut known = vec![at(accuracy)?, at(LANDMARKS[0])?, at(LANDMARKS[1])?];
        known.extend(at(LANDMARKS[2]));
        if let Some(allowance) = allowance {
            let steps = curve.first(&|steps, distance| steps * distance <= allowance, budget);
            known.extend(steps.map(|steps| (allowance / steps, steps)));
        }
        Ok(MixingTimes::through(known, !is_small))
    }
}

/// The largest total variation among some differences of laws.
fn distance<'a>(differences: impl Iterator<Item = &'a [f64]>) -> f64 {
    differences.map(|row| row.iter().map(|mass| mass.abs()).sum::<f64>() / 2.0).fold(0.0, f64::max)
}

/// The distance from the stationary law as a function of the steps taken.
enum Curve<'a> {
    /// P^k − 1πᵀ for k = 1, 2, 4, …, which keeps its accuracy as it shrinks.
    Powers(Vec<Dense>),
    /// A few of its rows, one step at a time.
    Probes { probes: Vec<Vec<f64>>, distances: Vec<f64>, walk: &'a Walk, law: &'a [f64] },
}

impl Curve<'_> {
    /// The first number of steps at which `is_near(steps, distance)` holds.
    fn first(&mut self, is_near: &dyn Fn(f64, f64) -> bool, budget: &Budget) -> Known<f64> {
        match self {
            Self::Probes { probes, distances, walk, law } => {
                let mut steps = 1;
                while !is_near(steps as f64, distances[steps - 1]) {
                    if steps == distances.len() {
                        budget.spend(probes.len() as f64 * walk.steps.work())?;
                        probes.iter_mut().for_each(|probe| *probe = walk.advance(probe, law));
                        distances.push(distance(probes.iter().map(Vec::as_slice)));
                    }
                    steps += 1;
                }
                Ok(steps as f64)
            }
            Self::Powers(powers) => {
                let product = |a: &Dense, b: &Dense| budget.spend(cubic(a.rows())).map(|()| a.times(b));
                let (span, mut enough) = (|power: usize| (1u64 << power) as f64, 0);
                while !is_near(span(enough), distance(powers[enough].iter())) {
                    if enough == MOST_DOUBLINGS {
                        return Err(Missing::because("the chain takes over 10¹⁴ steps to mix"));
                    } else if enough + 1 == powers.len() {
                        powers.push(product(&powers[enough], &powers[enough])?);
                    }
                    enough += 1;
                }
                let Some(short) = enough.checked_sub(1) else { return Ok(1.0) };
                let (mut steps, mut reached) = (span(short), powers[short].clone());
                for power in (0..short).rev() {
                    let further = product(&reached, &powers[power])?;
                    if !is_near(steps + span(power), distance(further.iter())) {
                        (steps, reached) = (steps + span(power), further);
                    }
                }
                Ok(steps + 1.0)
            }
        }
    }
}
